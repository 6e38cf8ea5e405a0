"""Wavefront OBJ. Mesh libraries split and reorder vertices by material, so it is read here."""

import logging
from array import array
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path, PureWindowsPath

import numpy as np

from roomsense.formats.columns import color_bytes
from roomsense.formats.guards import check_count, reading
from roomsense.formats.mesh import MeshPart, fan, with_surface
from roomsense.formats.numbers import read_numbers
from roomsense.formats.records import short_lines
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError

_LEAST_ALIKE, _LINES_AT_ONCE = 16, 2048


class _Parser:
    def __init__(self) -> None:
        self.points, self.colors, self.uv = array("d"), array("f"), array("f")
        # For each material, the vertex and texture numbers of each triangle's corners.
        self.corners: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self.material, self.triangles = "", 0
        self.libraries: list[str] = []

    def feed(self, line: str) -> None:
        match line.partition("#")[0].split():
            case ["v", x, y, z, *rest]:
                self.points.extend((float(x), float(y), float(z)))
                self.colors.extend(map(float, rest[:3] if len(rest) >= 3 else ()))
            case ["vt", u, *rest]:
                self.uv.extend((float(u), float(rest[0]) if rest else 0))
            case ["f", *words] if len(words) >= 3:
                first, *others = map(self._corner, words)
                self.triangles += len(others) - 1
                for second, third in pairwise(others):
                    self.corners[self.material].extend((*first, *second, *third))
            case ["usemtl", *words]:
                self.material = " ".join(words)
            case ["mtllib", *words]:
                self.libraries.append(" ".join(words))
            case ["v" | "f", *_]:
                raise ValueError

    def feed_alike(self, lines: list[str]) -> None:
        """Read lines of one kind at once. On ValueError nothing has changed, so `feed` can try."""
        if lines[0].startswith("v "):
            table = read_numbers([line[2:] for line in lines])
            if len(table) != len(lines) or table.shape[1] < 3:
                raise ValueError
            self.points.frombytes(table[:, :3].tobytes())
            self.colors.frombytes(table[:, 3 : 6 * (table.shape[1] >= 6)].astype("f").tobytes())
        elif lines[0].startswith("vt "):
            self.uv.frombytes(np.loadtxt(lines, "f", usecols=(1, 2), ndmin=2).tobytes())
        elif lines[0].startswith("f "):
            corners = lines[0].split()[1:]
            text = "\n".join(lines).replace("//", "/0/")
            numbers = np.loadtxt(text.replace("/", " ").replace("f", "").split("\n"), "q", ndmin=2)
            each = corners[0].count("/") + 1 if corners else 0
            slashes = (each - 1) * len(corners) * len(lines)
            if len(corners) < 3 or numbers.min() < 0 or text.count("/") != slashes:
                raise ValueError
            numbers = numbers.reshape(len(lines), len(corners), each)
            pairs = np.stack([numbers[..., 0], numbers[..., min(1, each - 1)] * (each > 1)], axis=2)
            self.corners[self.material].frombytes(fan(pairs - 1).tobytes())
            self.triangles += len(lines) * (len(corners) - 2)
        else:
            raise ValueError

    def check_size(self) -> None:
        check_count(len(self.points) // 3)
        check_count(self.triangles, "faces")
        check_count(len(self.uv) // 2, "texture coordinates")
        check_count(len(self.corners) + len(self.libraries), "parts")

    def _corner(self, word: str) -> tuple[int, int]:
        """A corner's vertex and texture indices, from 0. A missing texture index is -1.

        In the file, numbers count from 1, or back from the latest if they are negative.
        """
        vertex, uv = (int(number or 0) for number in f"{word}/".split("/")[:2])
        return (
            vertex + (len(self.points) // 3 if vertex < 0 else -1),
            uv + (len(self.uv) // 2 if uv < 0 else -1),
        )


def read_obj(path: Path) -> Scan:
    parser = _Parser()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        done = 0
        for _, alike in groupby(short_lines(file), itemgetter(slice(2))):
            while lines := list(islice(alike, _LINES_AT_ONCE)):
                _feed(parser, lines, done + 1)
                done += len(lines)
                parser.check_size()
    points, uv = np.array(parser.points).reshape(-1, 3), np.array(parser.uv).reshape(-1, 2)
    colored = len(parser.colors) == len(parser.points)
    colors = color_bytes(np.array(parser.colors).reshape(-1, 3)) if colored else None
    textures = _textures(path.parent, parser.libraries) if len(uv) else {}
    parts = []
    for material, numbers in parser.corners.items():
        faces, places = np.array(numbers).reshape(-1, 3, 2).transpose(2, 0, 1)
        mapped = material in textures and places.min() >= 0 and places.max() < len(uv)
        parts.append(MeshPart(faces, textures[material], uv[places]) if mapped else MeshPart(faces))
    return with_surface(Scan(points, colors), parts)


def _feed(parser: _Parser, lines: list[str], first_number: int) -> None:
    if len(lines) >= _LEAST_ALIKE:
        with suppress(ValueError):
            return parser.feed_alike(lines)
    for number, line in enumerate(lines, first_number):
        try:
            parser.feed(line)
        except ValueError as error:
            raise InputError(f"line {number} is invalid: {line.strip()[:80]!r}") from error


def _textures(folder: Path, libraries: list[str]) -> dict[str, Bytes]:
    """Each material's diffuse map. A failure only warns, as the geometry is of use without them."""
    from roomsense.formats.images import decode_texture

    textures, seen = {}, set()
    # The cache goes by resolved path, because one file can be named in many ways.
    load = cache(lambda path: decode_texture(path.read_bytes()))
    try:
        for library in libraries:
            with reading(library):
                path = _inside(folder, library)
                maps = {} if path in seen else _diffuse_maps(path)
                seen.add(path)
            for material, name in maps.items():
                with reading(name):
                    textures[material] = load(_inside(folder, name))
    except InputError as error:
        logging.getLogger("roomsense").warning("the mesh's textures are left out: %s", error)
        return {}
    return textures


def _diffuse_maps(library: Path) -> dict[str, str]:
    maps, material = {}, ""
    with library.open(encoding="utf-8-sig", errors="replace") as file:
        for words in map(str.split, short_lines(file)):
            if words[:1] == ["newmtl"]:
                material = " ".join(words[1:])
            elif words[:1] == ["map_Kd"] and len(words) > 1:
                maps[material] = words[-1] if words[1].startswith("-") else " ".join(words[1:])
                check_count(len(maps), "parts")
    return maps


def _inside(folder: Path, name: str) -> Path:
    # The name is judged before the disk is touched: on Windows it could name another machine.
    given = PureWindowsPath(name)
    if not given.anchor and ".." not in given.parts:
        path = folder.joinpath(*given.parts).resolve()
        if path.is_relative_to(folder.resolve()):
            if not path.is_file():
                raise InputError("it is missing")
            return path
    raise InputError("it is outside the mesh's folder")
