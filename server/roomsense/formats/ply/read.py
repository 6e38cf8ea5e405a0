"""The vertices and faces of a PLY file, text or binary."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from roomsense.formats.columns import narrowed, scan_from_records
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.mesh import MeshPart, fan, with_surface
from roomsense.formats.ply.header import Element, read_header
from roomsense.formats.records import bytes_left, read_records, short_lines, text_records
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_CORNER_LISTS = ("vertex_indices", "vertex_index")


def read_ply(path: Path, with_faces: bool = True) -> Scan:
    with path.open("rb") as file:
        binary, elements = read_header(file)
        vertex = next((element for element in elements if element.name == "vertex"), None)
        if vertex is None:
            raise InputError("it has no vertex element")
        wanted = {"vertex", "face"} if with_faces else {"vertex"}
        last = max(i for i, element in enumerate(elements) if element.name in wanted)
        if binary:
            found = {e.name: _binary_blocks(file, e) for e in elements[: last + 1]}
        else:
            with io.TextIOWrapper(file, "ascii", "replace") as text:
                lines = filter(str.strip, short_lines(text))
                found = {e.name: _text_blocks(lines, e) for e in elements[: last + 1]}
    if len(found["vertex"]) > 1:
        raise InputError("its vertices have list properties of varying length")
    scan = scan_from_records(found.pop("vertex")[0])
    if not binary and all(p.kind == "f4" for p in vertex.properties if p.name in "xyz"):
        scan = replace(scan, points=narrowed(scan.points))
    polygons = [
        block[name]
        for block in found.get("face", [])
        for name in _CORNER_LISTS
        if with_faces and len(block) and name in (block.dtype.names or ())
    ]
    check_count(sum(len(p) * max(p.shape[1] - 2, 0) for p in polygons), "faces")
    parts = [MeshPart(fan(corners.astype(np.int64))) for corners in polygons]
    return with_surface(scan, parts) if parts else scan


def _row_type(element: Element, length_at: Callable[[np.dtype, str], int], text: bool) -> np.dtype:
    """A row's layout. `length_at` reads the length of the list that follows the fields so far."""
    fields: list[tuple[str, str] | tuple[str, str, tuple[int]]] = []
    for name, kind, length_kind in element.properties:
        kind = "f8" if text else kind
        if length_kind is None:
            fields.append((name, kind))
        else:
            length = length_at(np.dtype(fields), length_kind) if element.count else 0
            fields += [(f"{name} length", "f8" if text else length_kind), (name, kind, (length,))]
    return np.dtype(fields)


def _binary_blocks(file: BinaryIO, element: Element) -> list[Array]:
    """The rows, in one array for each layout."""

    def next_type() -> np.dtype:
        start = file.tell()

        def length_at(before: np.dtype, kind: str) -> int:
            file.seek(start + before.itemsize)
            if bytes_left(file) < np.dtype(kind).itemsize:
                raise InputError(f"it is truncated in its {element.name} rows")
            return int(np.frombuffer(file.read(np.dtype(kind).itemsize), kind)[0])

        row_type = _row_type(element, length_at, text=False)
        file.seek(start)
        return row_type

    what, start, row_type = _plural(element), file.tell(), next_type()
    lengths = [f"{p.name} length" for p in element.properties if p.length_kind]
    if not lengths or bytes_left(file) >= element.count * row_type.itemsize:
        rows = read_records(file, row_type, element.count, what)
        if all((rows[name] == rows[name][:1]).all() for name in lengths):
            return [rows]
    file.seek(start)
    groups: dict[np.dtype, bytearray] = defaultdict(bytearray)
    for done in range(element.count):
        row_type = next_type()
        if bytes_left(file) < row_type.itemsize:
            check_complete(done, element.count, what)
        groups[row_type] += file.read(row_type.itemsize)
    return [np.frombuffer(content, row_type) for row_type, content in groups.items()]


def _text_blocks(lines: Iterator[str], element: Element) -> list[Array]:
    what = _plural(element)
    if not element.count or not any(p.length_kind for p in element.properties):
        return [text_records(lines, _row_type(element, lambda *_: 0, True), element.count, what)]
    groups = defaultdict(list)
    for line in islice(lines, element.count):
        groups[len(line.split())].append(line)
    check_complete(sum(map(len, groups.values())), element.count, what)
    return [
        text_records(iter(group), _text_type(element, group[0].split()), len(group), what)
        for group in groups.values()
    ]


def _text_type(element: Element, words: list[str]) -> np.dtype:
    return _row_type(element, lambda before, _: int(words[before.itemsize // 8]), text=True)


def _plural(element: Element) -> str:
    return "points" if element.name == "vertex" else f"{element.name} rows"
