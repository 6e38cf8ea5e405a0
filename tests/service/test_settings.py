import pytest

from roomsense.service.settings import Settings
from roomsense.support.errors import InputError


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
