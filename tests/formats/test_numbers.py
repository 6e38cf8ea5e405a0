import numpy as np
import pytest

from roomsense.formats.numbers import read_numbers

ODD = ["", "-", ".", "1e3", "+1", "1.2.3", "nan", "1-2", "é", "1 2", "#", "-0", "5.", "\t1", "1 "]


@pytest.mark.filterwarnings("ignore:.*no data")
@pytest.mark.parametrize("separator", [None, ",", "\t", ";"])
def test_it_gives_what_numpy_gives_or_fails_as_it_does(separator):
    rng = np.random.default_rng(0)
    for trial in range(1500):
        values = rng.normal(size=rng.integers(1, 5, 2)) * 10.0 ** rng.integers(-3, 9)
        cells = [[f"{value:.{rng.integers(0, 10)}f}" for value in row] for row in values]
        if trial % 2:
            cells[rng.integers(len(cells))][rng.integers(len(cells[0]))] = str(rng.choice(ODD))
        lines = [(separator or rng.choice([" ", "  ", "\t"])).join(row) for row in cells]
        try:
            expected = np.loadtxt(lines, delimiter=separator, ndmin=2)
        except ValueError:
            with pytest.raises(ValueError, match=r"."):
                read_numbers(lines, separator)
        else:
            table = read_numbers(lines, separator)
            assert (table.shape, table.tobytes()) == (expected.shape, expected.tobytes())
