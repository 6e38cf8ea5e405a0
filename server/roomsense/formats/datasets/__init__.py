"""Labelled datasets, recognised by their layout."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from roomsense.formats.dataset import Dataset
from roomsense.formats.datasets.nyuv2 import nyuv2_splits
from roomsense.formats.datasets.ply_folder import WHOLE, ply_splits
from roomsense.formats.datasets.s3dis import DEFAULT_FOLD, s3dis_folds, s3dis_rooms
from roomsense.formats.datasets.scannet import scannet_meshes, scannet_splits
from roomsense.formats.guards import reading
from roomsense.support.errors import InputError

Purpose = Literal["train", "test"]

_USUAL_SPLITS = {
    "train": ("train", DEFAULT_FOLD, WHOLE),
    "test": ("test", "val", DEFAULT_FOLD, WHOLE),
}


def open_dataset(folder: Path, split: str | None, purpose: Purpose) -> Dataset:
    """`split` is a name, several joined by "+", or None for the usual one for the purpose."""
    with reading(folder):
        if not folder.is_dir():
            raise InputError("it is not a folder")
        if rooms := s3dis_rooms(folder):
            folds = _chosen(split, purpose, list(rooms))
            dataset = s3dis_folds(rooms, folds, held_out=purpose == "test")
        else:
            splits = _layout(folder)(folder)
            parts = [splits[name] for name in _chosen(split, purpose, list(splits))]
            dataset = Dataset(parts[0].classes, [read for part in parts for read in part.readers])
        if not len(dataset):
            raise InputError(f"that split leaves nothing to {purpose} on")
        return dataset


def _layout(folder: Path) -> Callable[[Path], dict[str, Dataset]]:
    if (folder / "frames.csv").is_file():
        return nyuv2_splits
    if scannet_meshes(folder):
        return scannet_splits
    if (folder / "classes.txt").is_file():
        return ply_splits
    raise InputError(
        "it is not a dataset: expected classes.txt with labelled PLY files, NYUv2's frames.csv, "
        "S3DIS's Area_N folders or ScanNet's scans folder"
    )


def _chosen(split: str | None, purpose: Purpose, there: list[str]) -> list[str]:
    by_lower = {name.lower(): name for name in there}
    if split is None:
        split = next((name for name in _USUAL_SPLITS[purpose] if name in by_lower), purpose)
    names = list(dict.fromkeys(name.strip().lower() for name in split.split("+")))
    if unknown := [name for name in names if name not in by_lower]:
        raise InputError(f"it has no split {unknown[0]!r}; its splits are {', '.join(there)}")
    return [by_lower[name] for name in names]
