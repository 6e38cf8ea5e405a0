import math

import pytest

from roomsense.service.settings import Settings
from roomsense.support.errors import InputError
from roomsense.support.threads import cpu_quota


def test_flags_come_before_variables_and_those_before_the_file(tmp_path, monkeypatch):
    file = tmp_path / "roomsense.toml"
    text = '# mine\r\nport = 1\r\nMax-Sessions = 2\r\nmax_rooms = 3\r\nmodel = ["gsip"]\r\n'
    file.write_bytes(text.encode("utf-8-sig"))
    for name, value in {"CONFIG": str(file), "PORT": "4", "MAX_ROOMS": "5", "TOKEN": ""}.items():
        monkeypatch.setenv(f"ROOMSENSE_{name}", value)
    settings = Settings.gather({"port": "0", "max_rooms": None})
    assert (settings.port, settings.max_sessions, settings.max_rooms) == (0, 2, 5)
    assert (settings.model, settings.token) == (("gsip",), None)
    monkeypatch.setenv("ROOMSENSE_MODEL", "sparse, gsip")
    assert Settings.gather({}).model == ("sparse", "gsip")


@pytest.mark.parametrize(
    ("text", "named"),
    [("prot = 1", "prot"), ("port = 70000", "port"), ("token = hunter2", "line 1"),
     ("max-rooms = 1\nmax_rooms = 2", "twice"), ("token = ['hunter2']", "token")],
)  # fmt: skip
def test_a_bad_file_is_named_with_its_fault_and_without_its_secrets(tmp_path, text, named):
    (file := tmp_path / "my.toml").write_text(text)
    with pytest.raises(InputError, match=named) as caught:
        Settings.gather({"config": file})
    assert "my.toml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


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
