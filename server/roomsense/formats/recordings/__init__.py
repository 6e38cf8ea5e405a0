"""Recordings: folders or zip archives from scanning apps and datasets, and recorded sessions."""

import os
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from roomsense.formats.files import Files, open_files
from roomsense.formats.guards import reading
from roomsense.formats.recording import Recording
from roomsense.formats.recordings import arkitscenes, polycam, record3d, scanner_app, stray, tum
from roomsense.formats.recordings.playback import FrameListing, playable
from roomsense.formats.recordings.session import open_session
from roomsense.formats.recordings.session_file import SUFFIX, is_session
from roomsense.support.errors import InputError


class _Layout(NamedTuple):
    kind: str
    up: str
    marker: str  # a pattern for a file that only this layout has
    read: Callable[[Files], FrameListing]


_LAYOUTS = (
    _Layout("Stray Scanner", "y", r"odometry\.csv|camera_matrix\.csv", stray.read),
    _Layout("Record3D", "y", r"rgbd/\d+\.depth|depth/\d+\.exr", record3d.read),
    _Layout("3D Scanner App", "y", r"frame_\d+\.json", scanner_app.read),
    _Layout("Polycam", "y", r"keyframes/(corrected_)?cameras/\d+\.json", polycam.read),
    _Layout("ARKitScenes", "z", r"lowres_wide\.traj|lowres_depth/[^/]+\.png", arkitscenes.read),
    _Layout("TUM RGB-D", "z", r"groundtruth\.txt|depth\.txt", tum.read),
)
_NO_DIGITS = str.maketrans("0123456789", "0" * 10)


def is_recording(path: Path) -> bool:
    """Whether to give this path to `open_recording`. Any other archive may hold a scan."""
    if path.suffix.lower() == ".r3d" or is_session(path):
        return True
    if not (path.is_dir() or zipfile.is_zipfile(path)):
        return False
    with reading(path):
        return bool(_layouts_in(open_files(path)))


def _layouts_in(files: Files) -> list[tuple[_Layout, str]]:
    """Each with its folder. Names that differ only in their numbers are tried once."""
    unlike = {
        (folder, last.translate(_NO_DIGITS)): name
        for name in files.names
        for folder, _, last in [name.rpartition("/")]
    }
    few = replace(files, names=frozenset(unlike.values()))
    return [(layout, root) for layout in _LAYOUTS for root in few.roots(layout.marker)]


def open_recording(path: str | os.PathLike[str], up: str = "auto") -> Recording:
    """Open a folder or archive from a scanning app or dataset, or a recorded session.

    `up` is for poses whose up axis is not the usual one of their app: x, y, z or a negative of one.
    A path that is missing or is no usable recording raises an InputError that names it.
    """
    path = Path(os.fsdecode(path))
    with reading(path):
        if is_session(path):
            return open_session(path, up)
        files = open_files(path)
        if not (found := _layouts_in(files)):
            if path.is_dir() and any(path.glob(f"*{SUFFIX}")):
                raise InputError(f"it holds recorded sessions: give one of its {SUFFIX} files")
            kinds = ", ".join(layout.kind for layout in _LAYOUTS)
            raise InputError(f"it is not a recording in a known layout ({kinds})")
        layout, root = min(found, key=lambda pair: pair[1].count("/"))
        if root and len(roots := sorted({root for _, root in found})) > 1:
            raise InputError(f"it holds several recordings ({', '.join(roots)}): give one of them")
        return playable(path, layout.kind, layout.up, up, layout.read(files.under(root)))
