import math

import pytest

from roomsense.support.machine import cpu_quota, memory_quota


@pytest.mark.parametrize(
    ("files", "own", "expected"),
    [({}, "0::/", math.inf),
     ({"cpu.max": "max 100000\n"}, "0::/", math.inf),
     ({"cpu.max": "150000 100000\n"}, "0::/", 1.5),
     ({"a/cpu.max": "200000 100000\n", "a/b/cpu.max": "max 100000\n"}, "0::/a/b", 2),
     ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, "3:cpu:/x", 0.5),
     ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, "3:cpu:/x", math.inf)],
)  # fmt: skip
def test_a_containers_cpu_limit_is_found(tmp_path, files, own, expected):
    for name, text in {**files, "own": own}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path, tmp_path / "own") == expected


def test_the_lowest_memory_limit_above_the_process_counts(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/a/b")
    assert memory_quota(tmp_path, tmp_path / "own") == math.inf
    for group, text in {"": "max\n", "a": "1000\n", "a/b": "2000\n"}.items():
        (tmp_path / group / "memory.max").write_text(text)
    assert memory_quota(tmp_path, tmp_path / "own") == 1000
