"""The server's settings: flags over environment variables over one TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from roomsense.protocol import DEFAULT_PORT
from roomsense.room.room import DEFAULT_VOXELS, MAX_VOXELS
from roomsense.support.errors import InputError
from roomsense.support.schema import Strict, describe


def _listed(given: object) -> object:
    """A variable has commas between its names, and a program may give paths."""
    if isinstance(given, str):
        return given.replace(", ", ",").split(",")
    items = [given] if isinstance(given, os.PathLike) else given
    if isinstance(items, list | tuple):
        return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in items]
    return given


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
_OF_THE_PROCESS = {
    **dict.fromkeys(("host", "port", "cert", "key"), "give it to your ASGI server"),
    **dict.fromkeys(("lan", "state_dir"), "only `roomsense serve` pairs phones"),
    "threads": "set ROOMSENSE_THREADS before the process starts",
}


class Settings(Strict):
    host: str | None = None
    port: Annotated[int, Field(ge=0, le=65535)] = DEFAULT_PORT
    lan: bool = False
    token: Annotated[str | None, Field(repr=False)] = None
    allow_origin: Names = ()
    cert: Path | None = None
    key: Path | None = None
    state_dir: Path | None = None
    data_dir: Path | None = None
    save_rooms: bool = True
    record: Path | None = None
    latency_log: Path | None = None
    model: Names = ()
    provider: str = "cpu"
    profile: Path | None = None
    threads: Annotated[int, Field(ge=1)] | None = None
    max_sessions: Annotated[int, Field(ge=1)] = 32
    max_rooms: Annotated[int, Field(ge=1)] = 64
    room_voxels: Annotated[int, Field(ge=10_000, le=MAX_VOXELS)] = DEFAULT_VOXELS
    memory_mb: Annotated[int, Field(ge=1)] | None = None
    idle_seconds: Annotated[float, Field(gt=0)] = 300
    simplify: str | None = None
    cell: float | None = None
    ratio: float | None = None
    cluster_size: float | None = None
    k: int | None = None

    @classmethod
    def gather(cls, flags: Mapping[str, Any]) -> Settings:
        """`flags` has None for what was not given, and may name the file as `config`."""
        file = flags.get("config") or os.environ.get("ROOMSENSE_CONFIG")
        variables = {name: os.environ.get(f"ROOMSENSE_{name.upper()}") for name in cls.model_fields}
        layers = {
            f"in {file}": _read(Path(file)) if file else {},
            "in the ROOMSENSE_ variables": variables,
            "in the options": {name: flags.get(name) for name in cls.model_fields},
        }
        settings, values = cls(), dict[str, Any]()
        for place, layer in layers.items():
            values |= {name: value for name, value in layer.items() if value not in (None, "")}
            try:
                settings = cls.model_validate(values)
            except ValidationError as error:
                raise InputError(f"{place}, {describe(error)}") from None
        if flags.get("data_dir") and not settings.save_rooms:
            raise InputError("data_dir is given, but save_rooms is off: drop one of them")
        return settings

    @classmethod
    def for_app(cls, keywords: Mapping[str, Any]) -> Settings:
        """The keywords of `create_app` take the place of flags."""
        for name in keywords:
            if name in _OF_THE_PROCESS:
                raise InputError(f"{name} is not a setting of the app: {_OF_THE_PROCESS[name]}")
            if name != "config" and name not in cls.model_fields:
                raise InputError(f"there is no setting {name!r}")
        return cls.gather(keywords)


def _read(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from None
    named = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(named) < len(table):
        raise InputError(f"{path} gives a setting twice, under two spellings")
    return named
