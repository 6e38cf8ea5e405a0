"""PLY files with a `label` property, beside a classes.txt. Sub-folders are splits."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from roomsense.formats.dataset import Dataset, Example
from roomsense.formats.guards import reading
from roomsense.formats.orientation import orient
from roomsense.formats.ply.read import read_ply
from roomsense.formats.scan import Scan
from roomsense.frames.frame import Frame
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

WHOLE = "all"  # the split of a dataset that has no others

_LABEL_PROPERTIES = ("label", "scalar_label", "class", "classification")
_FILES_FOR_UP = 5


def ply_splits(folder: Path) -> dict[str, Dataset]:
    classes = _classes(folder / "classes.txt")
    files = {child.name: _ply_files(child, "**/*") for child in sorted(folder.glob("[!._]*/"))}
    files = {name: paths for name, paths in files.items() if paths}
    if not files and (loose := _ply_files(folder, "*")):
        files = {WHOLE: loose}
    if not files:
        raise InputError("it has classes.txt but no PLY files")
    up = _up([path for paths in files.values() for path in paths])
    return {
        name: Dataset(classes, [partial(_read, path, len(classes), up) for path in paths])
        for name, paths in files.items()
    }


def label_column(scan: Scan) -> Array:
    for name in _LABEL_PROPERTIES:
        if name in scan.properties:
            return scan.properties[name]
    raise InputError("its points have no property named label")


def _classes(path: Path) -> tuple[str, ...]:
    with reading(path):
        classes = tuple(line.strip() for line in path.read_text("utf-8-sig").rstrip().splitlines())
        if not 0 < len(classes) <= NO_LABEL:
            raise InputError(f"it lists {len(classes)} classes; there must be 1 to {NO_LABEL}")
        for index, name in enumerate(classes):
            if not name or name in classes[:index]:
                fault = f"repeats {name!r}" if name else "is empty"
                raise InputError(f"line {index + 1} {fault}; each line names one label, from 0")
        return classes


def _ply_files(folder: Path, stems: str) -> list[Path]:
    return sorted(path for path in folder.glob(f"{stems}.[pP][lL][yY]") if path.name[0] != ".")


def _up(paths: list[Path]) -> str:
    """One axis for the whole dataset, by a vote of a few of its files."""
    votes = []
    for path in paths[:: -(-len(paths) // _FILES_FOR_UP)]:
        with suppress(InputError), reading(path):  # A damaged file is reported when it is used.
            votes.append(orient(read_ply(path, with_faces=False).points, unit="m").up)
        if max(votes.count("y"), votes.count("z")) == 2:
            break
    if not {"y", "z"} & {*votes}:
        logging.getLogger("roomsense").warning("the dataset's up axis is unclear: taking z")
    return "y" if votes.count("y") > votes.count("z") else "z"


def _read(path: Path, class_count: int, up: str) -> Example:
    with reading(path):
        scan = read_ply(path, with_faces=False)
        labels = label_column(scan)
        unlabelled = np.isin(labels, (-1, NO_LABEL))
        wrong = labels[~unlabelled & ~np.isin(labels, np.arange(class_count))]
        if len(wrong):
            raise InputError(
                f"it has the label {wrong[0]:g}, but classes.txt names 0 to {class_count - 1}; "
                f"-1 or {NO_LABEL} marks unlabelled points"
            )
        labels = np.where(unlabelled, np.uint8(NO_LABEL), labels).astype(np.uint8)
        return Example(Frame(points=scan.points, colors=scan.colors, up=up), labels)
