"""One view of the files in a folder or a zip archive."""

import json
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

from roomsense.formats.guards import check_complete, check_count, reading
from roomsense.support.errors import InputError
from roomsense.support.terminal import megabytes

MAX_FILE_BYTES = 256 << 20  # for what is read whole; video is streamed
# A zip member is refused if it is over this size and also packed by more than this ratio.
_BOMB_BYTES, _BOMB_RATIO = 8 << 20, 100
_PARSED_BYTES = 100  # for each JSON value or line, once Python holds it
_DIRECTORY_GROWTH, _MOST_END_BYTES = 12, 66_000
_MAX_DEPTH = 4  # This allows two wrapping folders, and two of the layout's own.


@dataclass(frozen=True)
class Files:
    path: Path
    names: frozenset[str]  # relative to `root`, with forward slashes
    opener: Callable[[str], IO[bytes]]
    sizer: Callable[[str], int]
    root: str = ""

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def roots(self, pattern: str) -> set[str]:
        """The folders, each ending in a slash or empty, that hold a file matching `pattern`."""
        return set(self.matching(rf"((?:[^/]+/)*?)(?:{pattern})"))

    def matching(self, pattern: str) -> dict[str, str]:
        """The names that match, by the text of the pattern's first group."""
        matches = filter(None, map(re.compile(pattern).fullmatch, self.names))
        return {match[1]: match[0] for match in sorted(matches, key=itemgetter(0))}

    def under(self, root: str) -> Files:
        if not root:
            return self
        names = frozenset(name.removeprefix(root) for name in self.names if name.startswith(root))
        return Files(self.path, names, self.opener, self.sizer, self.root + root)

    def open(self, name: str) -> IO[bytes]:
        if name not in self:
            raise InputError(f"{name} is missing")
        return self.opener(self.root + name)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            if (size := self.sizer(self.root + name)) > MAX_FILE_BYTES:
                raise InputError(
                    f"{name} has {megabytes(size)}, over the limit of {megabytes(MAX_FILE_BYTES)}",
                    "too_large",
                )
            return file.read(size)

    def lines(self, name: str) -> list[str]:
        """The lines that are neither empty nor comments."""
        content = self.read(name)
        check_count(_PARSED_BYTES * sum(map(content.count, b",\n\r")), "unpacked bytes")
        lines = re.split("[\r\n]", content.decode("utf-8-sig", "replace"))
        return [line for line in lines if line.strip() and not line.startswith("#")]

    def json(self, name: str) -> Any:
        content = self.read(name)
        with reading(self.path / self.root / name):
            return parse_json(content)


def open_files(path: Path) -> Files:
    if path.is_dir():
        return Files(
            path,
            _folder_names(path),
            lambda name: (path / name).open("rb"),
            lambda name: (path / name).stat().st_size,
        )
    if not path.stat().st_size:
        raise InputError("it is empty")
    check_count(_DIRECTORY_GROWTH * _directory_bytes(path), "unpacked bytes")
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError("it is neither a folder nor a complete zip archive") from error
    # Some Windows tools write backslashes.
    members = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
    return Files(
        path,
        frozenset(name for name in members if not any(map(_is_hidden, name.split("/")))),
        lambda name: _open_member(archive, members[name]),
        lambda name: members[name].file_size,
    )


def parse_json(content: bytes) -> Any:
    check_count(_PARSED_BYTES * sum(map(content.count, b",[{")), "unpacked bytes")
    return json.loads(content)


def _directory_bytes(path: Path) -> int:
    """The size of an archive's list of members, from its last records. zipfile loads it whole."""
    with path.open("rb") as file:
        file.seek(max((size := path.stat().st_size) - _MOST_END_BYTES, 0))
        tail, most = file.read(), 0
    for signature, start, width in (b"PK\6\6", 40, 8), (b"PK\5\6", 12, 4):
        if (found := tail.rfind(signature)) >= 0:
            most = max(most, int.from_bytes(tail[found + start :][:width], "little"))
    return min(most, size)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile unpacks the other methods without a bound, whatever size the member declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{member.filename} is not packed with deflate: unzip the archive first")
    check_complete(Path(str(archive.filename)).stat().st_size, member.compress_size, "bytes")
    if member.file_size > max(_BOMB_BYTES, _BOMB_RATIO * member.compress_size):
        raise InputError(
            f"{member.filename} would unpack from {megabytes(member.compress_size)} to "
            f"{megabytes(member.file_size)}: if that is right, unzip the archive first",
            "too_large",
        )
    return archive.open(member)


def _folder_names(path: Path) -> frozenset[str]:
    names: list[str] = []
    for folder, folders, files in os.walk(path, followlinks=True):
        parts = Path(folder).relative_to(path).parts
        folders[:] = [name for name in folders if len(parts) < _MAX_DEPTH and not _is_hidden(name)]
        start = "".join(f"{part}/" for part in parts)
        names += [start + name for name in files if not _is_hidden(name)]
    return frozenset(names)


def _is_hidden(part: str) -> bool:
    return part == "__MACOSX" or (part.startswith(".") and part != ".")
