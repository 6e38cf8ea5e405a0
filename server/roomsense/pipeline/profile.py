"""The setting that `roomsense tune` chose, as a file that `serve` loads."""

from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from roomsense.pipeline.slimmer import Slimmer
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.schema import Strict, parse_file


class Profile(Strict):
    format: Literal[1] = 1
    model: str  # a shipped name, or an absolute folder
    slimmer: Slimmer
    measured: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def load(cls, path: Path) -> Profile:
        return parse_file(path, TypeAdapter(cls), InputError)

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")
