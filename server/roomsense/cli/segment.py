"""Label a scan file or a whole recording, and write its points, its scene or its plan."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from roomsense.cli import options
from roomsense.formats.export_forms import SUFFIXES, form_of
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.startup import loading_quickly
from roomsense.support.terminal import format_table

if TYPE_CHECKING:
    from roomsense.formats.labelled_cloud import LabelledCloud
    from roomsense.frames.orientation import Orientation
    from roomsense.room.room import Room


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN", help="a point cloud, mesh or recording")
    parser.add_argument(
        "-o", "--output", type=options.output_path, required=True, metavar="FILE", help=SUFFIXES
    )
    options.add_model(parser)
    options.add_up(parser)
    parser.add_argument(
        "--unit", type=str.lower, choices=("auto", "m", "cm", "mm", "ft", "in"), default="auto"
    )
    parser.add_argument("--class-colors", action="store_true", help="instead of the scan's own")
    parser.add_argument("--picture", type=options.output_path, metavar="PNG", help="draw a preview")
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    form = form_of(args.output) if args.output.suffix else "ply"
    if any(out and out.exists() and out.samefile(args.scan) for out in (args.output, args.picture)):
        raise InputError(f"writing to {args.scan} would replace the scan: choose another name")
    with loading_quickly():
        from roomsense.pipeline.slimmer import Slimmer
        from roomsense.pipeline.sources import open_source
        from roomsense.segmenters.models import load_model
        from roomsense.support.progress import showing_progress

        slimmer = Slimmer().overridden(options.slimmer_options(args))
        source = open_source(args.scan, args.up, args.unit)
        model = load_model(source.model_name(args.model), args.provider)
        model.label_set(args.labels)  # A wrong name is refused before the long work.
    with showing_progress("labelling", source.counted_in):
        if form == "ply":
            cloud = source.label(model, args.labels, slimmer)
        else:
            room = source.room(model, slimmer)
    if form == "ply":
        _save(args, cloud.in_class_colors() if args.class_colors else cloud)
    else:
        _export(args, form, room, source.orientation)


def _save(args: Namespace, cloud: LabelledCloud) -> None:
    import numpy as np

    cloud.save(args.output, args.picture)
    labels = cloud.shown.labels
    shares = np.bincount(labels, minlength=256)[: len(cloud.classes)] / len(labels)
    common = [label for label in np.argsort(-shares) if shares[label] >= 0.001]
    print(format_table((cloud.classes[label], f"{shares[label]:.1%}") for label in common))
    faces = "" if cloud.faces is None else f" and {len(cloud.faces):,} faces"
    print(f"\nThe scan has {cloud.orientation}.")
    print(f"Wrote {len(cloud.labels):,} points{faces} to {args.output}")


def _export(args: Namespace, form: str, room: Room, orientation: Orientation) -> None:
    from roomsense.labels import find_label_set
    from roomsense.scene.describe import describe_room
    from roomsense.scene.export import export_room, labelled_voxels

    content = export_room(room, form, args.labels, None, orientation)
    with replacing(args.output) as file:
        file.write(content)
    label_set = find_label_set(room.classes, args.labels, "the model")
    if args.picture:
        labelled_voxels(room, label_set).save(None, args.picture)
    scene = describe_room(room, label_set)
    names = [each["kind"] for each in scene["surfaces"]] + [
        each["name"] for each in scene["objects"]
    ]
    print(format_table(Counter(names).items()) or "No surface or object was found.")
    print(f"\nThe scan has {orientation}.\nWrote {args.output}, in metres")
