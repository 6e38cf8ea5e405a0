"""Ours beside the baseline and the peers, on the same inputs in the same run."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.decode import decode
from roomsense.evaluation import stock
from roomsense.frame import Frame
from roomsense.geometry.cloud import Cloud
from roomsense.geometry.hierarchy import MAX_VARIATION, hierarchy_subset
from roomsense.geometry.propagate import nearest_in_grid
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.pipeline import Pipeline
from roomsense.segmenters.gsip.segmenter import GsipSegmenter
from roomsense.segmenters.models import load_model, model_folder
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables, voxelize
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.service.protocol import frame_template
from roomsense.threads import frame_threads

_CELL, _CLUSTER_SIZE = 0.04, 10
_ROUNDS = 3

Calls = Sequence[Callable[[], object]]


@dataclass(frozen=True)
class Row:
    inputs: str
    task: str
    ours_ms: float
    peer: str
    peer_ms: float | None  # None where the peer is not installed


def bench(frames: Sequence[Frame], rooms: Sequence[Frame]) -> Iterator[Row]:
    yield from _end_to_end("frames", frames, through_socket=True)
    yield from _end_to_end("rooms", rooms, through_socket=False)
    yield _network([decode(frame).cloud for frame in frames])
    for name, inputs in ("frames", frames), ("rooms", rooms):
        yield from _geometry(name, [decode(frame).cloud.points for frame in inputs])


def _medians(contestants: Mapping[str, Calls]) -> dict[str, float]:
    """Median milliseconds a call. Contestants take turns, to share the machine's load."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(_ROUNDS):
        for name, calls in contestants.items():
            time.sleep(0.1)  # Lets the last contestant's spinning threads go to sleep.
            calls[0]()
            for call in calls:
                started = time.perf_counter()
                call()
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: float(np.median(each)) for name, each in times.items()}


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except (ImportError, OSError):
        return None


def _end_to_end(name: str, frames: Sequence[Frame], through_socket: bool) -> Iterator[Row]:
    paper, has_open3d = load_model("gsip-paper"), _optional("open3d") is not None
    assert isinstance(paper.without_image, GsipSegmenter)
    baseline = stock.StockPipeline(
        paper.without_image, stock.open3d_thin if has_open3d else stock.numpy_thin
    )
    # The baseline is spared decoding and the socket. A cloud without colours gets black ones.
    clouds = [decode(frame).cloud.colored() for frame in frames]
    contestants: dict[str, Calls] = {"stock": [partial(baseline.label, cloud) for cloud in clouds]}
    models = ["sparse", "gsip", *["gsip-paper"] * all(cloud.colors is not None for cloud in clouds)]
    with ExitStack() as stack:
        if through_socket:
            url = stack.enter_context(local_server("--model", "sparse")).url
            has_vision = is_cached() and all(frame.image is not None for frame in frames)
            templates = [frame_template(frame) for frame in frames]
            for model in models + ["vision-small", "vision"] * has_vision:
                client = stack.enter_context(Client(url, model=model, budget_ms=0, up=frames[0].up))
                contestants[f"{model}, round trip"] = [
                    partial(_round_trip, client, t) for t in templates
                ]
        else:
            for model in models:
                contestants[f"{model}, library"] = [
                    partial(Pipeline(model).label, f) for f in frames
                ]
        medians = _medians(contestants)
    peer, peer_ms = "stock pipeline" + ("" if has_open3d else " (NumPy grid)"), medians.pop("stock")
    return (Row(name, task, ms, peer, peer_ms) for task, ms in medians.items())


def _round_trip(client: Client, template: bytes) -> None:
    client.send(template)
    client.result(client.receive() or {}, (-1,))


def _network(clouds: Sequence[Cloud]) -> Row:
    sparse = load_model("sparse").without_image
    assert isinstance(sparse, SparseSegmenter)
    inputs = [voxelize(cloud.colored(), sparse.cell) for cloud in clouds]

    def ours(points: Any, features: Any) -> None:
        levels = build_levels(number_cells(cell_keys(points, sparse.cell))[1], LEVELS)
        sparse.graph.run("probabilities", {"features": features, **index_tables(levels)})

    contestants: dict[str, Calls] = {"ours": [partial(ours, v.points, v.features) for v in inputs]}
    if peers := _optional("roomsense.training.spconv_peer"):
        peer = peers.SpconvPeer.load(model_folder("sparse"), frame_threads())
        contestants["peer"] = [
            partial(peer, v.features, peer.coordinates(v.points, sparse.cell)) for v in inputs
        ]
    medians = _medians(contestants)
    return Row("frames", "index tables and network", medians["ours"], "spconv", medians.get("peer"))


def _geometry(name: str, clouds: Sequence[Any]) -> Iterator[Row]:
    """Peers get their inputs in their own types beforehand, outside the timing."""
    grids = [grid_subset(points, _CELL) for points in clouds]
    contestants: dict[str, Calls] = {
        "grid": [partial(lambda p: p.take(grid_subset(p, _CELL).kept, axis=0), p) for p in clouds],
        "1-NN": [partial(nearest_in_grid, p, grid) for p, grid in zip(clouds, grids, strict=True)],
        "hierarchy": [partial(hierarchy_subset, points, _CLUSTER_SIZE) for points in clouds],
        "pykdtree": [
            partial(stock.nearest, p[g.kept], p, 1) for p, g in zip(clouds, grids, strict=True)
        ],
    }
    if open3d := _optional("open3d"):
        vectors = [open3d.utility.Vector3dVector(points.astype(np.float64)) for points in clouds]
        contestants["Open3D"] = [
            partial(open3d.geometry.PointCloud(each).voxel_down_sample, _CELL) for each in vectors
        ]
    medians = _medians(contestants)
    if _optional("CGAL.CGAL_Point_set_processing_3"):
        medians["CGAL"] = float(np.median([_cgal_ms(points) for points in clouds]))
    for task, peer in ("grid", "Open3D"), ("1-NN", "pykdtree"), ("hierarchy", "CGAL"):
        yield Row(name, task, medians[task], peer, medians.get(peer))


def _cgal_ms(points: Any) -> float:
    """CGAL thins in place, so each run needs a fresh copy."""
    from CGAL.CGAL_Kernel import Point_3
    from CGAL.CGAL_Point_set_3 import Point_set_3
    from CGAL.CGAL_Point_set_processing_3 import hierarchy_simplify_point_set

    point_set = Point_set_3()
    for point in points.tolist():
        point_set.insert(Point_3(*point))
    started = time.perf_counter()
    hierarchy_simplify_point_set(point_set, _CLUSTER_SIZE, MAX_VARIATION)
    return 1000 * (time.perf_counter() - started)
