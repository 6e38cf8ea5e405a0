"""The server's settings: flags over environment variables over one TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from roomsense.room.room import DEFAULT_VOXELS, MAX_VOXELS
from roomsense.support.errors import InputError
from roomsense.support.schema import Strict, describe

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda given: given.replace(", ", ",").split(",") if type(given) is str else given
    ),
]


class Settings(Strict):
    host: str | None = None
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    lan: bool = False
    token: Annotated[str | None, Field(repr=False)] = None
    allow_origin: Names = ()
    cert: Path | None = None
    key: Path | None = None
    state_dir: Path | None = None
    data_dir: Path | None = None
    record: Path | None = None
    latency_log: Path | None = None
    model: Names = ()
    provider: str = "cpu"
    profile: Path | None = None
    threads: Annotated[int, Field(ge=1)] | None = None
    max_sessions: Annotated[int, Field(ge=1)] = 32
    max_rooms: Annotated[int, Field(ge=1)] = 64
    room_voxels: Annotated[int, Field(ge=10_000, le=MAX_VOXELS)] = DEFAULT_VOXELS
    idle_seconds: Annotated[float, Field(gt=0)] = 300
    simplify: str | None = None
    cell: float | None = None
    ratio: float | None = None
    cluster_size: float | None = None
    k: int | None = None

    @classmethod
    def gather(cls, flags: Mapping[str, Any]) -> "Settings":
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
        return settings


def _read(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from None
    named = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(named) < len(table):
        raise InputError(f"{path} gives a setting twice, under two spellings")
    return named
