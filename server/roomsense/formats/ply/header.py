"""A PLY file's header."""

from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from roomsense.formats.guards import check_count
from roomsense.formats.records import check_width, header_lines
from roomsense.support.errors import InputError

_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# fmt: off
_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2",
    "int32": "i4", "uint32": "u4", "int64": "i8", "uint64": "u8", "float32": "f4", "float64": "f8",
}
# fmt: on
_MAX_LISTS = 16  # in one row; each takes 8 bytes a row for its lengths


class Property(NamedTuple):
    name: str
    kind: str  # a NumPy type
    length_kind: str | None = None  # only for lists


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


class Header(NamedTuple):
    is_binary: bool
    elements: list[Element]
    texture_names: list[str]


def read_header(file: BinaryIO) -> Header:
    """Reading stops at the start of the body."""
    lines = header_lines(file)
    if next(lines).lower() != "ply":
        raise InputError("it does not start with 'ply'")
    order, texture_names = "", []
    elements: list[Element] = []
    while (line := next(lines)) != "end_header":
        match line.split():
            case ["format", name, _] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["comment", word, _, *_] if word.lower() == "texturefile":
                texture_names.append(line.split(maxsplit=2)[2])
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                listed = Property(name, order + _TYPES[kind], order + _TYPES[length])
                elements[-1].properties.append(listed)
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(Property(name, order + _TYPES[kind]))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has the invalid line {line[:80]!r}")
    _check_sizes(elements)
    check_count(len(texture_names), "parts")
    return Header(bool(order), elements, texture_names)


def _check_sizes(elements: list[Element]) -> None:
    check_count(len(elements), "parts")
    check_count(sum(element.count for element in elements if element.name == "vertex"))
    check_count(sum(element.count for element in elements if element.name != "vertex"), "faces")
    for element in elements:
        check_width(len(element.properties))
        if sum(p.length_kind is not None for p in element.properties) > _MAX_LISTS:
            raise InputError(f"its {element.name} rows have over {_MAX_LISTS} lists", "too_large")
