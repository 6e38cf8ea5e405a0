"""Time roomsense, the baseline and other libraries, on the same inputs in the same run."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.evaluation.benchmarks import stock
from roomsense.evaluation.benchmarks.rows import Calls, Row, medians, optional
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.frames.packed import frame_template
from roomsense.geometry.hierarchy import MAX_VARIATION, hierarchy_subset
from roomsense.geometry.propagate import nearest_in_grid
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.pipeline.pipeline import Pipeline
from roomsense.segmenters.gsip.segmenter import GsipSegmenter
from roomsense.segmenters.models import load_model, model_folder
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables, voxelize
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.support.machine import frame_threads

_CELL, _CLUSTER_SIZE = 0.04, 10
_MOST_SESSIONS, _REPEATS = 24, 6


def against_peers(frames: Sequence[Frame], rooms: Sequence[Frame]) -> Iterator[Row]:
    yield from _end_to_end("frames", frames, through_socket=True)
    yield from _end_to_end("rooms", rooms, through_socket=False)
    yield _network([decode(frame).cloud for frame in frames])
    for name, inputs in ("frames", frames), ("rooms", rooms):
        yield from _geometry(name, [decode(frame).cloud.points for frame in inputs])


def stock_calls(frames: Sequence[Frame]) -> tuple[str, Calls]:
    """The baseline's name, and its calls. Its time leaves out decoding and the socket."""
    paper, has_open3d = load_model("gsip-paper").without_image, optional("open3d") is not None
    assert isinstance(paper, GsipSegmenter)
    baseline = stock.StockPipeline(paper, stock.open3d_thin if has_open3d else stock.numpy_thin)
    calls = [partial(baseline.label, decode(frame).cloud.colored()) for frame in frames]
    return "stock pipeline" + ("" if has_open3d else " (NumPy grid)"), calls


def round_trips(stack: ExitStack, url: str, frames: Sequence[Frame], model: str) -> Calls:
    """With the model "memory", each frame goes to a session whose room already knows it."""
    templates, connect = map(frame_template, frames), partial(Client, url, up=frames[0].up)
    if model != "memory":
        client = stack.enter_context(connect(model=model, budget_ms=0, fuse=False))
        return [partial(_round_trip, client, template) for template in templates]
    calls = []
    for template in islice(templates, _MOST_SESSIONS):
        call = partial(_round_trip, stack.enter_context(connect(model="sparse")), template)
        if "memory" in (call(), call()):
            calls += [call] * _REPEATS
    return calls


def _round_trip(client: Client, template: bytes) -> str:
    client.send(template)
    return client.result(client.receive() or {}, (-1,)).source


def _end_to_end(name: str, frames: Sequence[Frame], through_socket: bool) -> Iterator[Row]:
    peer, calls = stock_calls(frames)
    tasks: dict[str, Calls] = {peer: calls}
    has_colors = all(frame.colors is not None or frame.image is not None for frame in frames)
    models = ["sparse", "gsip", *["gsip-paper"] * has_colors]
    with ExitStack() as stack:
        if through_socket:
            url = stack.enter_context(local_server("--model", "sparse")).url
            has_vision = is_cached() and all(frame.image is not None for frame in frames)
            memory = ["memory"] * all(frame.camera is not None for frame in frames)
            for model in memory + models + ["vision-small", "vision"] * has_vision:
                tasks[f"{model}, round trip"] = round_trips(stack, url, frames, model)
        else:
            for model in models:
                label = Pipeline(model).label
                tasks[f"{model}, library"] = [partial(label, frame) for frame in frames]
        times = medians(tasks)
    peer_ms = times.pop(peer)
    return (Row(name, task, ms, peer, peer_ms) for task, ms in times.items())


def _network(clouds: Sequence[Cloud]) -> Row:
    sparse = load_model("sparse").without_image
    assert isinstance(sparse, SparseSegmenter)
    inputs = [voxelize(cloud.colored(), sparse.cell) for cloud in clouds]

    def ours(points: Any, features: Any) -> None:
        levels = build_levels(number_cells(cell_keys(points, sparse.cell))[1], LEVELS)
        sparse.graph.run("probabilities", {"features": features, **index_tables(levels)})

    tasks: dict[str, Calls] = {"ours": [partial(ours, v.points, v.features) for v in inputs]}
    if peers := optional("roomsense.training.spconv_peer"):
        peer = peers.SpconvPeer.load(model_folder("sparse"), frame_threads())
        tasks["peer"] = [
            partial(peer, v.features, peer.coordinates(v.points, sparse.cell)) for v in inputs
        ]
    times = medians(tasks)
    return Row("frames", "index tables and network", times["ours"], "spconv", times.get("peer"))


def _geometry(name: str, clouds: Sequence[Any]) -> Iterator[Row]:
    """Converting the inputs to another library's types is not counted in its time."""
    grids = [grid_subset(points, _CELL) for points in clouds]
    tasks: dict[str, Calls] = {
        "grid": [partial(lambda p: p.take(grid_subset(p, _CELL).kept, axis=0), p) for p in clouds],
        "1-NN": [partial(nearest_in_grid, p, grid) for p, grid in zip(clouds, grids, strict=True)],
        "hierarchy": [partial(hierarchy_subset, points, _CLUSTER_SIZE) for points in clouds],
        "pykdtree": [
            partial(stock.nearest, p[g.kept], p, 1) for p, g in zip(clouds, grids, strict=True)
        ],
    }
    if open3d := optional("open3d"):
        vectors = [open3d.utility.Vector3dVector(points.astype(np.float64)) for points in clouds]
        tasks["Open3D"] = [
            partial(open3d.geometry.PointCloud(each).voxel_down_sample, _CELL) for each in vectors
        ]
    times = medians(tasks)
    if optional("CGAL.CGAL_Point_set_processing_3"):
        times["CGAL"] = float(np.median([_cgal_ms(points) for points in clouds]))
    for task, peer in ("grid", "Open3D"), ("1-NN", "pykdtree"), ("hierarchy", "CGAL"):
        yield Row(name, task, times[task], peer, times.get(peer))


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
