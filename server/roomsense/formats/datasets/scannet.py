"""ScanNet as published: scans/sceneXXXX_YY/ meshes, with NYU40 labels on their vertices."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from roomsense.formats.dataset import Dataset, Example
from roomsense.formats.datasets.ply_folder import WHOLE, label_column
from roomsense.formats.guards import reading
from roomsense.formats.ply.read import read_ply
from roomsense.frames.frame import Frame
from roomsense.labels import NO_LABEL, NYU40
from roomsense.support.errors import InputError

_BENCHMARK_IDS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39)
CLASSES = tuple(NYU40[number - 1] for number in _BENCHMARK_IDS)

_LIST_FOLDERS = (".", "splits", "Tasks/Benchmark")


def scannet_meshes(folder: Path) -> dict[str, Path]:
    """Each scene's labelled mesh; empty for another layout."""
    paths = sorted(folder.glob("scans/scene*/scene*_vh_clean_2.labels.ply"))
    return {path.parent.name: path for path in paths}


def scannet_splits(folder: Path) -> dict[str, Dataset]:
    meshes = scannet_meshes(folder)
    lists = {
        split: path.read_text("utf-8-sig").split()
        for split in ("train", "val")
        for place in _LIST_FOLDERS
        if (path := folder / place / f"scannetv2_{split}.txt").is_file()
    }
    if absent := sum(scene not in meshes for scenes in lists.values() for scene in scenes):
        logging.getLogger("roomsense").warning("%s lacks %d of its listed scenes", folder, absent)
    return {
        split: Dataset(CLASSES, [partial(_read, meshes[s]) for s in scenes if s in meshes])
        for split, scenes in (lists or {WHOLE: list(meshes)}).items()
    }


def _read(path: Path) -> Example:
    with reading(path):
        ids = label_column(read_ply(path, with_faces=False))
    # The labelled mesh is painted in class colours; the true ones are in its twin.
    twin = path.with_name(path.name.replace(".labels.ply", ".ply"))
    with reading(twin):
        scan = read_ply(twin, with_faces=False)
        if len(scan.points) != len(ids):
            raise InputError(f"it has {len(scan.points):,} vertices for {len(ids):,} labels")
    labels = np.full(len(ids), NO_LABEL, np.uint8)
    for label, number in enumerate(_BENCHMARK_IDS):
        labels[ids == number] = label
    return Example(Frame(points=scan.points, colors=scan.colors, up="z"), labels)
