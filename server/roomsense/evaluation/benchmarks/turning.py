"""How good the first second's answers are, while the camera turns across a real labelled frame.

A camera that only turns sees nothing that the frame lacks, so its views and their labels are exact.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from roomsense.client.encoded import EncodedFrames
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.evaluation.accuracy import Tally, choose_scoring
from roomsense.evaluation.benchmarks.phones import FPS, best_model
from roomsense.evaluation.benchmarks.rows import Row
from roomsense.formats.dataset import Dataset, Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.frames.jpeg import encode_jpeg
from roomsense.geometry.rotations import quaternion_rotation
from roomsense.pipeline.pipeline import Pipeline
from roomsense.segmenters.models import load_model
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_TURN = np.radians(20)
_SINGLE_VIEWS = slice(5, None, 10)  # These are labelled one by one, for comparison.


def first_second(name: str, data: Dataset) -> Iterator[Row]:
    labels = "nyu13"
    scoring = choose_scoring(load_model("sparse"), data.classes, labels)
    single = ["sparse", *["vision-small", "vision"] * is_cached()]
    tallies = {task: Tally(scoring.truth.classes) for task in ("stream", *single)}
    times: dict[str, list[float]] = {task: [] for task in tallies}
    with local_server("--model", best_model()) as server:
        for example in data:
            views = list(turning_views(example))
            frames = EncodedFrames.encode((n / FPS, view.frame) for n, view in enumerate(views))
            (log,) = replay(frames, server.url, {"labels": labels}, fps=FPS, keep_labels="all")
            times["stream"] += log.round_trips_ms
            for number, answer in log.history:
                given = np.frombuffer(answer, np.uint8)
                tallies["stream"].add(
                    scoring.truth.regroup(views[number].labels).ravel(), given, given
                )
    for example in data:  # The server is gone, so that its keyframes take no time from these.
        for view in list(turning_views(example))[_SINGLE_VIEWS]:
            for model in single:
                result = Pipeline(model, labels).label(view.frame)
                times[model].append(result.timing["total"])
                tallies[model].add(
                    scoring.truth.regroup(view.labels), result.labels, result.confidence
                )
    for task, tally in tallies.items():
        described = (
            "every answer, as it was given" if task == "stream" else f"{task}, each view alone"
        )
        details = {"mIoU": round(tally.summary()["miou"], 1)}
        yield Row(name, described, float(np.median(times[task])), details=details)


def turning_views(example: Example) -> Iterator[Example]:
    """A second of views, from a camera that is narrower by the angle that it turns."""
    frame, wide = example.frame, example.frame.camera
    if frame.depth is None or wide is None or (seen := decode(frame).cloud.view) is None:
        raise InputError("turning needs a dataset of depth frames with images, such as NYUv2")
    across = np.arctan(min(wide.cx, wide.width - 1 - wide.cx) / wide.fx) - _TURN / 2
    width = 4 * int(np.tan(across) * wide.fx / 2)
    height = 3 * width // 4
    narrow = Camera(width, height, wide.fx, wide.fy, (width - 1) / 2, (height - 1) / 2, wide.pose)
    image = Image.fromarray(seen.pixels(max(seen.size)))
    scale = image.width / wide.width
    pixels = np.vstack([np.mgrid[:height, :width][::-1].reshape(2, -1), np.ones(width * height)])
    for angle in np.linspace(_TURN / 2, -_TURN / 2, FPS):
        turn = np.eye(4)
        turn[:3, :3] = quaternion_rotation([0, np.sin(angle / 2), 0, np.cos(angle / 2)])
        to_wide = np.linalg.inv(wide.pixel_rays) @ turn[:3, :3] @ narrow.pixel_rays
        *spots, stretch = to_wide @ pixels
        columns, rows = np.rint(spots / stretch).astype(int).reshape(2, height, width)
        depth = frame.depth[rows, columns] / stretch.reshape(height, width)
        view = Frame(
            depth=np.rint(depth).astype(np.uint16) if frame.depth.dtype.kind == "u" else depth,
            camera=replace(narrow, pose=wide.pose @ turn),
            image=_warped(image, to_wide, scale, (round(scale * width), round(scale * height))),
            up=frame.up,
        )
        yield Example(view, example.labels[rows, columns])


def _warped(image: Image.Image, to_wide: Array, scale: float, size: tuple[int, int]) -> bytes:
    # Pillow puts pixel centres at halves, and the cameras put them at whole numbers.
    to_image = np.array([[scale, 0, scale / 2], [0, scale, scale / 2], [0, 0, 1]])
    mapping = to_image @ to_wide @ np.linalg.inv(to_image)
    numbers = (mapping / mapping[2, 2]).ravel()[:8].tolist()
    warped = image.transform(size, Image.Transform.PERSPECTIVE, numbers, Image.Resampling.BICUBIC)
    return encode_jpeg(np.asarray(warped))
