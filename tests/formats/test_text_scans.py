import numpy as np
import pytest
from clouds import COLORS, POINTS, assert_sample

from roomsense.formats.scans import read_scan
from roomsense.support.errors import InputError

NORMALS = np.array([[0, 0, 1], [0.6, 0.8, 0], [1, 0, 0], [0, 0.6, 0.8]])
INTENSITY = np.array([[90], [200], [20], [250]])


def table(*parts, separator=" "):
    return "".join(separator.join(f"{v:g}" for v in row) + "\n" for row in np.hstack(parts))


SPACED, COMMAS = table(POINTS, COLORS), table(POINTS, COLORS, separator=",")


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".txt", encoding="utf-8"):
        (path := tmp_path / f"scan{suffix}").write_bytes(text.encode(encoding))
        return read_scan(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        SPACED.replace(" ", "\t").replace("\n", "\r\n"),
        SPACED.replace(".", ","),
        SPACED.replace(" ", ";").replace(".", ","),
        '"' + SPACED.replace(".", ",").replace(" ", '","').replace("\n", '"\n"')[:-1],
        "\ufeffX,Y,Z,R,G,B\n" + COMMAS.replace("\n", ",\n"),
        "Scan of x, y and z, 2024\n\nx (m),y (m),z (m),red,green,blue\n,,,,,\n" + COMMAS + "\n\n",
        "//X Y Z R G B\n4\n" + SPACED + "# the end\n",
        "0,1,2,3,4,5\n" + COMMAS,
        "b,g,r,z,y,x\n" + table(COLORS[:, ::-1], POINTS[:, ::-1], separator=","),
        "x,y,z,r,g,b,note\n" + COMMAS.replace("\n", ',"a, b"\n'),
        table(np.arange(4)[:, None], POINTS, COLORS),
        table(POINTS, COLORS / 255),
        table(POINTS, NORMALS, COLORS),
        table(POINTS, COLORS / 255, NORMALS),
        table(POINTS, INTENSITY, COLORS),
        table(POINTS, COLORS, INTENSITY // 80),
        table(POINTS, COLORS, np.full((4, 1), 255)),
    ],
)
def test_spellings_of_one_cloud(read, text):
    assert_sample(read(text))


@pytest.mark.parametrize("extra", [NORMALS, INTENSITY, np.hstack([INTENSITY, NORMALS])])
def test_normals_and_intensity_are_not_colours(read, extra):
    assert_sample(read(table(POINTS, extra)), None)


def test_pts_with_several_scans(read):
    rows = table(POINTS, COLORS[:, :1], COLORS).splitlines(keepends=True)
    assert_sample(read("".join(["3\n", *rows[:3], "1\n", rows[3]]), ".pts"))
    with pytest.raises(InputError, match="truncated: it holds 4 of its 5 points"):
        read("".join(["5\n", *rows]), ".pts")


def test_missing_values_keep_their_rows(read):
    scan = read("x,y,z\n1,,3\nnan,nan,nan\n#N/A,5,6\n7,8,9\n")
    assert np.isnan(scan.points).sum(axis=1).tolist() == [1, 3, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPACED + "1 2\n", "line 5 has 2 values where 6"),
        (SPACED * 200 + "1 two 3 4 5 6\n", "line 801 has 'two' for y"),
        ("one 2 3\n4 5 6\n", "line 1 has 'one' for x"),
        ("x,y,z\n#DIV/0!,2,3\n4,5,6\n", "line 2 has '#DIV/0!' for x"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 has 6 values where 3"),
        ("1.5;2.5;3.5\n1,234.5;2;3\n", "line 2 has '1,234.5' for x"),
        ("998;5;6\n1,002;2;3\n", "line 2 has '1,002', whose comma"),
        ("a,b,c,d,e,f\n" + COMMAS, "line 1 names the columns, but not x, y and z"),
        (table(POINTS, COLORS[:, :1], COLORS), "colours could start in column 4 or 5"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unclear_is_refused_by_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_utf16_is_refused_with_the_fix(read):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(SPACED, encoding="utf-16")
