"""Label a scan file or a whole recording, and write its points, its scene or its plan."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from roomsense.cli import options
from roomsense.formats.export_forms import SUFFIXES, form_of
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.startup import loading_quickly

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud
    from roomsense.formats.scan import Scan
    from roomsense.frames.frame import Frame
    from roomsense.pipeline.pipeline import Pipeline
    from roomsense.pipeline.slimmer import Slimmer
    from roomsense.room.room import Room
    from roomsense.segmenters.models import Model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN", help="a point cloud, mesh or recording")
    parser.add_argument(
        "-o", "--output", type=options.output_path, required=True, metavar="FILE", help=SUFFIXES
    )
    options.add_model(parser)
    parser.add_argument("--up", type=str.lower, choices=("auto", "y", "z"), default="auto")
    parser.add_argument("--unit", type=str.lower, choices=("m", "cm", "mm", "ft"), default="m")
    parser.add_argument("--class-colors", action="store_true", help="instead of the scan's own")
    parser.add_argument("--picture", type=options.output_path, metavar="PNG", help="draw a preview")
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    with loading_quickly():
        import numpy as np

        from roomsense.formats.recordings import is_recording
        from roomsense.pipeline.slimmer import Slimmer
        from roomsense.support.terminal import format_table

    form = form_of(args.output) if args.output.suffix else "ply"
    if any(out and out.exists() and out.samefile(args.scan) for out in (args.output, args.picture)):
        raise InputError(f"writing to {args.scan} would replace the scan: choose another name")
    slimmer = Slimmer().overridden(options.slimmer_options(args))
    is_walk = args.scan.is_dir() or is_recording(args.scan)
    if form != "ply":
        _export(args, form, (_room_of_recording if is_walk else _room_of_file)(args, slimmer))
        return
    cloud = (_label_recording if is_walk else _label_file)(args, slimmer)
    cloud.save(args.output, args.picture)
    shares = np.bincount(cloud.labels, minlength=256)[: len(cloud.classes)] / len(cloud.labels)
    common = [label for label in np.argsort(-shares) if shares[label] >= 0.001]
    print(format_table((cloud.classes[label], f"{shares[label]:.1%}") for label in common))
    print(f"\nWrote {len(cloud.labels):,} points, {cloud.up} up, to {args.output}")


def _export(args: Namespace, form: str, room: Room) -> None:
    from roomsense.formats.picture import draw_cloud
    from roomsense.labels import find_label_set
    from roomsense.scene.describe import describe_room
    from roomsense.scene.export import export_room, labelled_voxels
    from roomsense.support.terminal import format_table

    content = export_room(room, form, args.labels)
    with replacing(args.output) as file:
        file.write(content)
    label_set = find_label_set(room.classes, args.labels, "the model")
    if args.picture:
        cloud = labelled_voxels(room, label_set)
        draw_cloud(args.picture, cloud.points, cloud.labels, cloud.classes, cloud.up)
    scene = describe_room(room, label_set)
    names = [each["kind"] for each in scene["surfaces"]] + [
        each["name"] for each in scene["objects"]
    ]
    print(format_table(Counter(names).items()) or "No surface or object was found.")
    print(f"\nWrote {args.output}, in metres, from a scan with {room.up} up")


def _open_file(args: Namespace) -> tuple[Scan, Model]:
    from roomsense.formats.scans import read_scan
    from roomsense.pipeline.scans import for_scans
    from roomsense.segmenters.models import load_model

    scan = read_scan(args.scan)
    model = load_model(for_scans(args.model, scan.colors is not None), args.provider)
    model.label_set(args.labels)  # A wrong name is refused before the long work.
    return scan, model


def _label_file(args: Namespace, slimmer: Slimmer) -> LabelledCloud:
    with loading_quickly():
        from roomsense.formats.labelled_cloud import LabelledCloud
        from roomsense.pipeline.scans import label_scan
        from roomsense.support.progress import showing_progress

        scan, model = _open_file(args)
        with showing_progress("labelling"):
            result, up = label_scan(scan, args.up, args.unit, model, args.labels, slimmer)
    colors = None if args.class_colors else scan.colors
    return LabelledCloud(scan.points, result.labels, result.confidence, result.classes, up, colors)


def _room_of_file(args: Namespace, slimmer: Slimmer) -> Room:
    with loading_quickly():
        from roomsense.pipeline.scans import room_of_scan
        from roomsense.support.progress import showing_progress

        scan, model = _open_file(args)
        with showing_progress("labelling"):
            return room_of_scan(scan, args.up, args.unit, model, slimmer)


def _open_recording(
    args: Namespace, slimmer: Slimmer, fuse: bool
) -> tuple[Pipeline, Iterator[Frame], str]:
    from tqdm import tqdm

    from roomsense.formats.recordings import open_recording
    from roomsense.pipeline.pipeline import Pipeline
    from roomsense.segmenters.models import load_model

    recording = open_recording(args.scan)
    if args.up not in ("auto", recording.up) or args.unit != "m":
        raise InputError(
            f"a {recording.kind} recording is in metres, {recording.up} up: drop --up and --unit"
        )
    pipeline = Pipeline(load_model(args.model, args.provider), args.labels, slimmer, fuse=fuse)
    timed = tqdm(
        recording.frames(True), "labelling", total=recording.length, delay=2, mininterval=1
    )
    return pipeline, (frame for _, frame in timed), recording.up


def _label_recording(args: Namespace, slimmer: Slimmer) -> LabelledCloud:
    from roomsense.frames.motion import new_views
    from roomsense.pipeline.gather import gather

    pipeline, frames, up = _open_recording(args, slimmer, fuse=False)
    labelled = ((frame, pipeline.label(frame).labels) for frame in new_views(frames))
    return gather(labelled, pipeline.label_set.classes, up)


def _room_of_recording(args: Namespace, slimmer: Slimmer) -> Room:
    pipeline, frames, _ = _open_recording(args, slimmer, fuse=True)
    for frame in frames:
        pipeline.label(frame)
    pipeline.check_has_views(view := pipeline.memory.view())
    return view.room
