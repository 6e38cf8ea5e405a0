"""NYU Depth v2 as frames.csv, meta.json, and depth/, color/ and label/ images.

An optional fine/ folder marks the classes that NYU50 adds.
"""

import csv
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.formats.dataset import Dataset, Example
from roomsense.formats.images import read_image
from roomsense.frames.frame import Camera, Frame
from roomsense.labels import NO_LABEL, NYU40, NYU40_PARENT, NYU50, class_indices
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError

_FINE_NAMES = {"washing machine": "washer", "garbage bin": "bin"}  # NYUv2's names, and ours


def nyuv2_splits(folder: Path) -> dict[str, Dataset]:
    meta = json.loads((folder / "meta.json").read_bytes())
    with (folder / "frames.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    fine = _fine_labels(folder / "fine") if (folder / "fine").is_dir() else None
    return {
        split: Dataset(
            tuple(meta["classes40"][1:]) if fine is None else NYU50,
            [partial(_read, folder, meta, fine, row) for row in rows if row["split"] == split],
        )
        for split in dict.fromkeys(row["split"] for row in rows)
    }


def _fine_labels(folder: Path) -> Bytes:
    """The NYU50 label for each value of a fine/ image. The value 0 marks nothing."""
    listed = json.loads((folder / "classes.json").read_bytes())[1:]
    names = [_FINE_NAMES.get(name, name) for name in listed]
    if unknown := [name for name in names if name not in NYU40_PARENT]:
        raise InputError(f"fine/classes.json has the unknown class {unknown[0]!r}")
    labels = np.full(256, NO_LABEL, np.uint8)
    labels[1 : len(names) + 1] = class_indices(names, NYU50)
    return labels


def _refined(labels: Bytes, fine: Bytes) -> Bytes:
    """A fine label counts only inside its parent class, so that the 40 classes stay as they are."""
    parents = np.full(256, NO_LABEL, np.uint8)
    parents[: len(NYU50)] = class_indices(NYU50, NYU40)
    return np.where(parents[fine] == labels, fine, labels)


def _read(folder: Path, meta: dict[str, Any], fine: Bytes | None, row: dict[str, str]) -> Example:
    # The down vector has x right, y down, z ahead; ours has y and z the other way.
    up = np.array([-float(row["down_x"]), float(row["down_y"]), float(row["down_z"])])
    up /= np.linalg.norm(up)
    right = np.array([1.0, 0, 0]) - up[0] * up
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, up, np.cross(right, up)
    intrinsics = {key: meta[key] for key in ("width", "height", "fx", "fy", "cx", "cy")}
    frame = Frame(
        depth=read_image(folder / "depth" / f"{row['id']}.png"),
        camera=Camera(**intrinsics, pose=pose),
        image=(folder / "color" / f"{row['id']}.jpg").read_bytes(),
    )
    # 0 is unlabelled, and wraps round to NO_LABEL.
    labels = read_image(folder / "label" / f"{row['id']}.png") - np.uint8(1)
    if fine is not None:
        labels = _refined(labels, fine[read_image(folder / "fine" / f"{row['id']}.png")])
    return Example(frame, labels)
