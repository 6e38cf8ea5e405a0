"""Wavefront OBJ. Mesh libraries split and reorder vertices by material, so it is read here."""

import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from roomsense.formats.columns import color_bytes
from roomsense.formats.companions import Textures, beside
from roomsense.formats.guards import check_count
from roomsense.formats.mesh import Texturing, fan, with_surface
from roomsense.formats.numbers import read_numbers
from roomsense.formats.records import check_line, short_lines
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError

_LEAST_ALIKE, _LINES_AT_ONCE = 16, 2048
_MOST_LIBRARIES = 16  # on one line


class _Parser:
    def __init__(self) -> None:
        self.points, self.colors, self.uv = array("d"), array("f"), array("f")
        # Each corner's vertex and texture numbers, and each polygon's sides and material.
        self.corners, self.sides, self.material_of = array("q"), array("i"), array("i")
        self.materials, self.material, self.triangles = dict[str, int](), -1, 0
        self.libraries: list[str] = []

    def feed(self, line: str) -> None:
        match line.partition("#")[0].split():
            case ["v", x, y, z, *rest]:
                self.points.extend((float(x), float(y), float(z)))
                self.colors.extend(map(float, rest[:3] if len(rest) >= 3 else ()))
            case ["vt", u, *rest]:
                self.uv.extend((float(u), float(rest[0]) if rest else 0))
            case ["f", *words] if len(words) >= 3:
                self.corners.extend([number for word in words for number in self._corner(word)])
                self._add_polygons(1, len(words))
            case ["usemtl", *words]:
                self.material = self.materials.setdefault(" ".join(words), len(self.materials))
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
            self.corners.frombytes((pairs - 1).tobytes())
            self._add_polygons(len(lines), len(corners))
        else:
            raise ValueError

    def check_size(self) -> None:
        check_count(len(self.points) // 3)
        check_count(self.triangles, "faces")
        check_count(len(self.uv) // 2, "texture coordinates")
        check_count(len(self.materials) + len(self.libraries), "parts")

    def _add_polygons(self, count: int, sides: int) -> None:
        self.sides += array("i", [sides]) * count
        self.material_of += array("i", [self.material]) * count
        self.triangles += count * (sides - 2)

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
        for _, alike in groupby(_whole_lines(short_lines(file)), itemgetter(slice(2))):
            while lines := list(islice(alike, _LINES_AT_ONCE)):
                _feed(parser, lines, done + 1)
                done += len(lines)
                parser.check_size()
    points, uv = np.array(parser.points).reshape(-1, 3), np.array(parser.uv).reshape(-1, 2)
    colored = len(parser.colors) == len(parser.points)
    colors = color_bytes(np.array(parser.colors).reshape(-1, 3)) if colored else None
    places, polygon_of = fan(np.asarray(parser.sides))
    faces, uv_of = np.asarray(parser.corners).reshape(-1, 2)[places].transpose(2, 0, 1)
    if not len(uv):
        return with_surface(Scan(points, colors), faces)
    is_mapped = ((uv_of >= 0) & (uv_of < len(uv))).all(axis=1)
    image_of = np.where(is_mapped, np.asarray(parser.material_of)[polygon_of], -1)
    texturing = Texturing(_images(path.parent, parser), image_of, uv.take(uv_of, 0, mode="clip"))
    return with_surface(Scan(points, colors), faces, texturing)


def _whole_lines(lines: Iterator[str]) -> Iterator[str]:
    """A backslash joins a line to the next. Empty lines keep the later ones' numbers right."""
    for line in lines:
        if "\\" not in line:
            yield line
            continue
        joined, length = [line.rstrip()], len(line)
        while joined[-1].endswith("\\") and not line.startswith("#"):
            joined[-1:] = joined[-1][:-1], next(lines, "").rstrip()
            check_line(length := length + len(joined[-1]) + 1)
        yield " ".join(joined)
        yield from [""] * (len(joined) - 1)


def _feed(parser: _Parser, lines: list[str], first_number: int) -> None:
    if len(lines) >= _LEAST_ALIKE:
        with suppress(ValueError):
            return parser.feed_alike(lines)
    for number, line in enumerate(lines, first_number):
        try:
            parser.feed(line)
        except ValueError as error:
            raise InputError(f"line {number} is invalid: {line.strip()[:80]!r}") from error


def _images(folder: Path, parser: _Parser) -> list[Bytes | None]:
    """Each material's diffuse map."""
    textures, maps, seen = Textures(folder), dict[str, str](), set[Path]()
    for library in parser.libraries:
        # One line may name several files, but exporters also write a name with spaces as it is.
        for name in re.split(r"(?<=\.mtl) ", library, flags=re.IGNORECASE)[:_MOST_LIBRARIES]:
            with textures.tolerating(name):
                if (path := beside(folder, name)) not in seen:
                    seen.add(path)
                    maps |= _diffuse_maps(path)
    return [textures.named(maps[name]) if name in maps else None for name in parser.materials]


def _diffuse_maps(library: Path) -> dict[str, str]:
    maps, material = {}, ""
    with library.open(encoding="utf-8-sig", errors="replace") as file:
        for words in map(str.split, _whole_lines(short_lines(file))):
            if words[:1] == ["newmtl"]:
                material = " ".join(words[1:])
            elif words[:1] == ["map_Kd"] and len(words) > 1:
                maps[material] = words[-1] if words[1].startswith("-") else " ".join(words[1:])
                check_count(len(maps), "parts")
    return maps
