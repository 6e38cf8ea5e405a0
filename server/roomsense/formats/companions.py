"""The files that a mesh names: its textures, materials and buffers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from roomsense.formats.guards import check_count, reading
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError


def beside(folder: Path, name: str) -> Path:
    """A file in this folder or under it. As on Windows, its name may be in any letter case."""
    # The name is judged before the disk is touched: on Windows it could name another machine.
    given, path = PureWindowsPath(name), folder
    if not given.anchor and ".." not in given.parts:
        for part in given.parts:
            is_known = (path / part).exists() or not path.is_dir()
            spellings = () if is_known else sorted(path.iterdir())
            path = next((p for p in spellings if p.name.lower() == part.lower()), path / part)
        if (path := path.resolve()).is_relative_to(folder.resolve()):
            if not path.is_file():
                raise InputError("it is missing")
            return path
    raise InputError("it is outside the mesh's folder")


class Textures:
    """Decodes each of a mesh's images once, and keeps their sum within the limit."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pixels, self._has_warned = folder, 0, False
        self._by_path: dict[Path, Bytes | None] = {}

    def named(self, name: str) -> Bytes | None:
        with self.tolerating(name):
            if (path := beside(self._folder, name)) not in self._by_path:
                self._by_path[path] = None
                self._by_path[path] = self.decoded(name, path.read_bytes())
            return self._by_path[path]
        return None

    def decoded(self, name: str, content: bytes) -> Bytes | None:
        from roomsense.formats.images import decode_texture, texture_area

        with self.tolerating(name):
            self._pixels += texture_area(content)
            check_count(self._pixels, "texture pixels")
            return decode_texture(content)
        return None

    @contextmanager
    def tolerating(self, name: str) -> Iterator[None]:
        """The first failure gives a warning, as the geometry is of use without colours."""
        try:
            with reading(name):
                yield
        except InputError as error:
            if error.code == "too_large":
                raise
            if not self._has_warned:
                logging.getLogger("roomsense").warning("a texture is left out: %s", error)
            self._has_warned = True
