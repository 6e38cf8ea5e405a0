"""Recordings: folders or zip archives from scanning apps and datasets, and recorded sessions."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from roomsense.formats.guards import reading
from roomsense.formats.recording import Recording
from roomsense.formats.recordings import arkitscenes, polycam, record3d, scanner_app, stray, tum
from roomsense.formats.recordings.files import Files, open_files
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


def is_recording(path: Path) -> bool:
    """Whether to give this path to `open_recording`, which explains a bad archive."""
    if path.is_dir():
        files = open_files(path)
        return any(files.roots(layout.marker) for layout in _LAYOUTS)
    return (path.suffix.lower() in (".zip", ".r3d") and path.is_file()) or is_session(path)


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Open a folder or archive from a scanning app or dataset, or a recorded session.

    A path that is missing or is no usable recording raises an InputError that names it.
    """
    path = Path(os.fsdecode(path))
    with reading(path):
        if is_session(path):
            return open_session(path)
        files = open_files(path)
        found = [(layout, root) for layout in _LAYOUTS for root in files.roots(layout.marker)]
        if not found:
            if path.is_dir() and any(path.glob(f"*{SUFFIX}")):
                raise InputError(f"it holds recorded sessions: give one of its {SUFFIX} files")
            kinds = ", ".join(layout.kind for layout in _LAYOUTS)
            raise InputError(f"it is not a recording in a known layout ({kinds})")
        layout, root = min(found, key=lambda pair: pair[1].count("/"))
        if root and len(roots := sorted({root for _, root in found})) > 1:
            raise InputError(f"it holds several recordings ({', '.join(roots)}): give one of them")
        return playable(path, layout.kind, layout.up, layout.read(files.under(root)))
