"""Open3D's global registration and TSDF, as its tutorials use them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from roomsense.frames.decode import MIN_CONFIDENCE
from roomsense.frames.frame import Frame
from roomsense.room.depth_map import FARTHEST
from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.support.arrays import Array

open3d: Any = import_module("open3d")  # Its type stubs lack the default arguments.

_CELL = 0.1
_BLOCK_SIDE, _TRUNCATION = 8, 4.0  # in voxels; both quicker and closer than its defaults
_registration, _Tensor = open3d.pipelines.registration, open3d.core.Tensor


def features(voxels: Snapshot) -> tuple[Any, Any]:
    """The directions to the cameras tell it which side the normals are on."""
    vectors = open3d.utility.Vector3dVector
    cloud = open3d.geometry.PointCloud(vectors(voxels.points.astype(np.float64)))
    cloud.normals = vectors(voxels.toward.astype(np.float64))
    cloud, near = cloud.voxel_down_sample(_CELL), open3d.geometry.KDTreeSearchParamHybrid
    cloud.estimate_normals(near(2 * _CELL, 30))
    return cloud, _registration.compute_fpfh_feature(cloud, near(5 * _CELL, 100))


def register(visit: Snapshot, room: tuple[Any, Any]) -> Array:
    """FPFH, RANSAC and ICP. The room's `features` are given, as a server could keep them."""
    (own, own_features), (target, target_features) = features(visit), room
    checks = [
        _registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        _registration.CorrespondenceCheckerBasedOnDistance(1.5 * _CELL),
    ]
    rough = _registration.registration_ransac_based_on_feature_matching(
        own, target, own_features, target_features, True, 1.5 * _CELL,
        _registration.TransformationEstimationPointToPoint(False), 3, checks,
        _registration.RANSACConvergenceCriteria(100_000, 0.999),
    )  # fmt: skip
    method = _registration.TransformationEstimationPointToPlane()
    fine = _registration.registration_icp(own, target, _CELL, rough.transformation, method)
    return np.asarray(fine.transformation)


class Tsdf:
    def __init__(self) -> None:
        kinds = open3d.core.float32, open3d.core.float32
        self._grid = open3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight"), kinds, (1, 1), VOXEL, _BLOCK_SIDE, 10_000
        )

    @staticmethod
    def inputs(frame: Frame) -> Sequence[Any]:
        camera, depth = frame.camera, frame.depth
        assert camera is not None and depth is not None
        if frame.confidence is not None:
            depth = depth * (frame.confidence >= MIN_CONFIDENCE)
        lens = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        view = np.linalg.inv(camera.pose @ np.diag([1, -1, -1, 1]))
        image = open3d.t.geometry.Image(_Tensor(np.ascontiguousarray(depth)))
        return image, _Tensor(lens), _Tensor(view), 1000.0, FARTHEST, _TRUNCATION

    def add(self, inputs: Sequence[Any]) -> None:
        self._grid.integrate(self._grid.compute_unique_block_coordinates(*inputs), *inputs)

    def mesh(self) -> tuple[Array, Array]:
        mesh = self._grid.extract_triangle_mesh(1.0)
        return mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy()


def distances_to_mesh(vertices: Array, triangles: Array, points: Array) -> Array:
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(_Tensor(vertices.astype(np.float32)), _Tensor(triangles.astype(np.uint32)))
    return scene.compute_distance(_Tensor(points.astype(np.float32))).numpy()
