"""The local shape of a surface."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Floats, Indices

SHAPE_SIZE = 8
FLATNESS_COLUMN = 5  # nz squared: 1 on level surfaces


@kernel
def local_shape(points: Floats, neighbours: Indices, cell: float) -> Floats:
    """For each voxel: n n^T (xx, xy, xz, yy, yz, zz), roughness, and share of neighbours present.

    n n^T is the normal without its sign. It is the normalised square of the covariance's adjugate,
    which needs no eigenvectors and fades smoothly where the normal is undefined.
    """
    shape = np.empty((len(points), SHAPE_SIZE), np.float32)
    present = np.empty(28, np.uint32)
    scale, ridge = np.float32(1 / cell), np.float32(2e-3)
    for i in range(len(points)):
        count = np.uint64(0)
        for k in range(27):
            present[count] = neighbours[i, k]
            count += np.uint64(neighbours[i, k] < len(points))
        own_x, own_y, own_z = points[i, 0], points[i, 1], points[i, 2]
        sx = sy = sz = xx = xy = xz = yy = yz = zz = np.float32(0)
        for k in range(count):
            x = (points[present[k], 0] - own_x) * scale
            y = (points[present[k], 1] - own_y) * scale
            z = (points[present[k], 2] - own_z) * scale
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
            yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        w = np.float32(1) / np.float32(count)
        sx, sy, sz = sx * w, sy * w, sz * w
        xx, yy, zz = xx * w - sx * sx + ridge, yy * w - sy * sy + ridge, zz * w - sz * sz + ridge
        xy, xz, yz = xy * w - sx * sy, xz * w - sx * sz, yz * w - sy * sz
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        aa, dd, ff = a * a + b * b + c * c, b * b + d * d + e * e, c * c + e * e + f * f
        w = np.float32(1) / (aa + dd + ff)
        shape[i, 0], shape[i, 3], shape[i, 5] = aa * w, dd * w, ff * w
        shape[i, 1] = (a * b + b * d + c * e) * w
        shape[i, 2] = (a * c + b * e + c * f) * w
        shape[i, 4] = (b * c + d * e + e * f) * w
        # Determinant over the adjugate's trace is close to the variance along the normal.
        shape[i, 6] = np.sqrt(max((xx * a + xy * b + xz * c) / (a + d + f), np.float32(0)))
        shape[i, 7] = count / 27
    return shape
