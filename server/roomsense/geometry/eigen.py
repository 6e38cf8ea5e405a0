"""Eigenvalues and eigenvectors of a symmetric 3 x 3 matrix, in closed form, for use in kernels."""

import numpy as np

from roomsense.geometry.jit import inlined

Symmetric = tuple[float, float, float, float, float, float]  # xx, xy, xz, yy, yz, zz
Vector = tuple[float, float, float]


@inlined
def eigenvalues(matrix: Symmetric) -> Vector:
    """The three eigenvalues, the largest first (Smith 1961)."""
    xx, xy, xz, yy, yz, zz = matrix
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    cos = np.cos(np.arccos(min(max(determinant / (2 * spread**3 + 1e-300), -1.0), 1.0)) / 3)
    largest = mean + 2 * spread * cos
    smallest = mean - spread * (cos + np.sqrt(3 * max(1 - cos * cos, 0.0)))
    return largest, 3 * mean - largest - smallest, smallest


@inlined
def eigenvector(matrix: Symmetric, value: float) -> Vector:
    """The unit vector for `value`, of either sign; zero where the value is repeated."""
    xx, xy, xz, yy, yz, zz = matrix
    xx, yy, zz = xx - value, yy - value, zz - value
    # Every row of the adjugate is a multiple of the eigenvector. The row with the largest diagonal
    # entry is the most exact.
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    x, y, z = (a, b, c) if a >= d and a >= f else (b, d, e) if d >= f else (c, e, f)
    scale = 1 / (np.sqrt(x * x + y * y + z * z) + 1e-300)
    return x * scale, y * scale, z * scale


@inlined
def with_point(moments: Symmetric, x: float, y: float, z: float) -> Symmetric:
    """The sums of products of coordinates, with one more point added."""
    xx, xy, xz, yy, yz, zz = moments
    return xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z


@inlined
def covariance(moments: Symmetric, mean: Vector, count: int) -> Symmetric:
    xx, xy, xz, yy, yz, zz = moments
    (x, y, z), w = mean, 1 / count
    return (
        xx * w - x * x, xy * w - x * y, xz * w - x * z,
        yy * w - y * y, yz * w - y * z, zz * w - z * z,
    )  # fmt: skip
