"""Label a scan file or a whole recording, and write it as PLY."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from roomsense.cli import options
from roomsense.support.errors import InputError
from roomsense.support.startup import loading_quickly

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud
    from roomsense.pipeline.slimmer import Slimmer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN", help="a point cloud, mesh or recording")
    parser.add_argument(
        "-o", "--output", type=options.output_path, required=True, metavar="OUT.ply"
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

    if args.output.suffix.lower() not in (".ply", ""):
        raise InputError(f"the output is PLY, so {args.output} should end in .ply")
    if any(out and out.exists() and out.samefile(args.scan) for out in (args.output, args.picture)):
        raise InputError(f"writing to {args.scan} would replace the scan: choose another name")
    slimmer = Slimmer().overridden(options.slimmer_options(args))
    label = _label_recording if args.scan.is_dir() or is_recording(args.scan) else _label_file
    cloud = label(args, slimmer)
    cloud.save(args.output, args.picture)
    shares = np.bincount(cloud.labels, minlength=256)[: len(cloud.classes)] / len(cloud.labels)
    common = [label for label in np.argsort(-shares) if shares[label] >= 0.001]
    print(format_table((cloud.classes[label], f"{shares[label]:.1%}") for label in common))
    print(f"\nWrote {len(cloud.labels):,} points, {cloud.up} up, to {args.output}")


def _label_file(args: Namespace, slimmer: "Slimmer") -> "LabelledCloud":
    with loading_quickly():
        from roomsense.formats.labelled_cloud import LabelledCloud
        from roomsense.formats.scans import read_scan
        from roomsense.pipeline.scans import for_scans, label_scan
        from roomsense.segmenters.models import load_model
        from roomsense.support.progress import showing_progress

        scan = read_scan(args.scan)
        model = load_model(for_scans(args.model, scan.colors is not None), args.provider)
        with showing_progress("labelling"):
            result, up = label_scan(scan, args.up, args.unit, model, args.labels, slimmer)
    colors = None if args.class_colors else scan.colors
    return LabelledCloud(scan.points, result.labels, result.confidence, result.classes, up, colors)


def _label_recording(args: Namespace, slimmer: "Slimmer") -> "LabelledCloud":
    from tqdm import tqdm

    from roomsense.formats.recordings import open_recording
    from roomsense.frames.motion import new_views
    from roomsense.pipeline.gather import gather
    from roomsense.pipeline.pipeline import Pipeline
    from roomsense.segmenters.models import load_model

    recording = open_recording(args.scan)
    if args.up not in ("auto", recording.up) or args.unit != "m":
        raise InputError(
            f"a {recording.kind} recording is in metres, {recording.up} up: drop --up and --unit"
        )
    pipeline = Pipeline(load_model(args.model, args.provider), args.labels, slimmer)
    timed = tqdm(
        recording.frames(True), "labelling", total=recording.length, delay=2, mininterval=1
    )
    labelled = ((frame, pipeline.label(frame).labels) for frame in new_views(f for _, f in timed))
    return gather(labelled, pipeline.label_set.classes, recording.up)
