"""A scan inside a zip archive, as apps share a mesh with its materials."""

import shutil
from pathlib import Path, PurePosixPath, PureWindowsPath

from roomsense.formats.files import open_files
from roomsense.formats.guards import check_count
from roomsense.support.errors import InputError

_COMPANIONS = (".mtl", ".bin", ".png", ".jpg", ".jpeg", ".webp")
_MAY_BE_NOTES = (".txt", ".csv")
_MOST_NAMED = 8


def unpack_scan(archive: Path, suffixes: set[str], folder: Path) -> Path:
    """Unpack the archive's one scan into `folder`, with the files that it may name."""
    files = open_files(archive)
    paths = {name: PurePosixPath(name) for name in sorted(files.names)}
    scans = [name for name, path in paths.items() if path.suffix.lower() in suffixes]
    scans = [name for name in scans if paths[name].suffix.lower() not in _MAY_BE_NOTES] or scans
    if not scans:
        raise InputError("it holds neither a scan nor a recording in a known layout")
    if len(scans) > 1:
        named = ", ".join(scans[:_MOST_NAMED])
        raise InputError(f"it holds several scans ({named}): unzip it, and give one of them")
    home = paths[scans[0]].parent
    wanted = scans + [
        name
        for name, path in paths.items()
        if path.suffix.lower() in _COMPANIONS and path.is_relative_to(home)
    ]
    check_count(len(wanted), "parts")
    check_count(sum(map(files.sizer, wanted)), "unpacked bytes")
    for name in wanted:
        inner = paths[name].relative_to(home)
        if ".." in inner.parts or any(PureWindowsPath(part).anchor for part in inner.parts):
            raise InputError(f"{name} would unpack outside its folder")
        (folder / inner).parent.mkdir(parents=True, exist_ok=True)
        with files.open(name) as member, (folder / inner).open("wb") as file:
            shutil.copyfileobj(member, file)
    return folder / paths[scans[0]].name
