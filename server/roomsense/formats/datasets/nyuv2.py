"""NYU Depth v2 as frames.csv, meta.json, and depth/, color/ and label/ images."""

import csv
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.formats.dataset import Dataset, Example
from roomsense.formats.images import read_image
from roomsense.frames.frame import Camera, Frame


def nyuv2_splits(folder: Path) -> dict[str, Dataset]:
    meta = json.loads((folder / "meta.json").read_bytes())
    with (folder / "frames.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return {
        split: Dataset(
            tuple(meta["classes40"][1:]),
            [partial(_read, folder, meta, row) for row in rows if row["split"] == split],
        )
        for split in dict.fromkeys(row["split"] for row in rows)
    }


def _read(folder: Path, meta: dict[str, Any], row: dict[str, str]) -> Example:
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
    return Example(frame, read_image(folder / "label" / f"{row['id']}.png") - np.uint8(1))
