"""PLY in the layouts that the format allows, and splats."""

import struct

import numpy as np
import pytest
from clouds import COLORS, POINTS, assert_sample, write_ply
from test_meshes import SQUARE, TEXTURE, assert_textured_square

from roomsense.formats.ply import body
from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError

CODES = {
    "char": "b",
    "uchar": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint": "I",
    "float": "f",
    "double": "d",
}
ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
XYZ = [("float", axis) for axis in "xyz"]


def write(path, encoding, elements, comments=(), between=lambda: " "):
    """Each element is its name, its properties as the header's words, and its rows."""
    header, values = [f"ply\nformat {encoding} 1.0", *comments], []
    for name, properties, rows in elements:
        header += [f"element {name} {len(rows)}", *(f"property {' '.join(p)}" for p in properties)]
        for row in rows:
            for words, value in zip(properties, row, strict=True):
                if words[0] == "list":
                    values += [(words[1], len(value)), *((words[2], each) for each in value)]
                else:
                    values.append((words[0], value))
    if order := ENCODINGS[encoding]:
        content = b"".join(struct.pack(order + CODES[kind], value) for kind, value in values)
    else:
        content = "".join(f"{value}{between()}" for _, value in values).encode()
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + content)
    return path


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_elements_and_lists(tmp_path, monkeypatch, encoding, seed):
    monkeypatch.setattr(body, "_CHARACTERS_AT_ONCE", 50)
    rng = np.random.default_rng(seed)
    points = rng.integers(-99, 99, (20, 3)) / 8
    polygons = [rng.choice(20, rng.integers(2, 7), replace=False).tolist() for _ in range(9)]

    def with_extras(name, columns, count):
        for number in range(rng.integers(1, 4)):
            length, kind = rng.choice(list(CODES)[:6]), rng.choice(list(CODES))
            columns[("list", length, kind, f"list{number}")] = [
                [7] * rng.integers(4) for _ in range(count)
            ]
            columns[(kind, f"scalar{number}")] = [3] * count
        order = [list(columns)[k] for k in rng.permutation(len(columns))]
        return name, order, list(zip(*(columns[each] for each in order), strict=True))

    elements = [
        with_extras("vertex", dict(zip(XYZ, points.T, strict=True)), 20),
        with_extras("face", {("list", "ushort", "uint", "vertex_index"): polygons}, 9),
        with_extras("edge", {}, 3),
        ("nothing", [], []),
    ]
    elements = [elements[k] for k in rng.permutation(4)]
    between = lambda: rng.choice([" ", "\n", "\t", " \r\n\n"])  # noqa: E731
    scan = read_scan(write(tmp_path / "a.ply", encoding, elements, between=between))
    np.testing.assert_array_equal(scan.points, points)
    assert scan.faces.tolist() == [
        [p[0], p[k], p[k + 1]] for p in polygons for k in range(1, len(p) - 1)
    ]


def test_text_rows_that_are_wider_than_their_header_are_refused(tmp_path):
    path = write_ply(tmp_path / "a.ply", POINTS, COLORS, "ascii")
    path.write_text(path.read_text().replace("property uchar blue\n", ""))
    with pytest.raises(InputError, match="4 more values than its header describes"):
        read_scan(path)


def test_triangle_strips(tmp_path):
    strips = "tristrips", [("list", "int", "int", "vertex_indices")], [([0, 1, 3, 2, -1, 3, 0, 1],)]
    scan = read_scan(write(tmp_path / "a.ply", "ascii", [("vertex", XYZ, SQUARE), strips]))
    assert scan.faces.tolist() == [[0, 1, 3], [1, 2, 3], [3, 0, 1]]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("on_faces", [True, False])
def test_a_texture_file(tmp_path, encoding, on_faces):
    TEXTURE.save(tmp_path / "My Atlas.png")
    corners, names = ("list", "uchar", "int", "vertex_indices"), ["my atlas.PNG"]
    vertices = "vertex", [*XYZ, ("float", "s"), ("float", "t")], SQUARE[:, [0, 1, 2, 0, 1]]
    faces = "face", [corners], [([0, 1, 2, 3],)]
    if on_faces:
        vertices, names = ("vertex", XYZ, SQUARE), ["gone.png", *names]
        columns = [corners, ("list", "uchar", "float", "texcoord"), ("int", "texnumber")]
        faces = "face", columns, [([0, 1, 2, 3], SQUARE[:, :2].ravel(), 1)]
    comments = [f"comment TextureFile {name}" for name in names]
    assert_textured_square(
        read_scan(write(tmp_path / "a.ply", encoding, [vertices, faces], comments))
    )


def write_splat(path, points, colors, opacity):
    base = np.float32((colors / 255 - 0.5) / 0.28209479)
    columns = {f"f_dc_{k}": base[:, k] for k in range(3)}
    return write_ply(path, points, opacity=np.float32(np.log(opacity / (1 - opacity))), **columns)


def write_packed_splat(path):
    """The bounds are chosen so that each of the points lies on a step."""
    names = [("float", f"{end}_{axis}") for end in ("min", "max") for axis in "xyz"]
    steps = ((POINTS + 8) * 8).astype(int) @ [1 << 21, 1 << 11, 1]
    paints = COLORS.astype(int) @ [1 << 24, 1 << 16, 1 << 8] + [255, 200, 3, 255]
    chunks = "chunk", names, [(-8, -8, -8, 2047 / 8 - 8, 1023 / 8 - 8, 2047 / 8 - 8)]
    splats = (
        "vertex",
        [("uint", "packed_position"), ("uint", "packed_color")],
        np.transpose([steps, paints]),
    )
    return write(path, "binary_little_endian", [chunks, splats])


def test_a_splat_has_colours_and_clear_points(tmp_path):
    scan = read_scan(
        write_splat(tmp_path / "a.ply", POINTS, COLORS, np.array([0.9, 0.5, 0.01, 0.99]))
    )
    assert_sample(scan)
    assert scan.is_clear.tolist() == [False, False, True, False]


def test_a_packed_splat(tmp_path):
    scan = read_scan(write_packed_splat(tmp_path / "a.ply"))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-4)
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert scan.is_clear.tolist() == [False, False, True, False]
