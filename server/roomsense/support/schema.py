"""Checked JSON documents, with errors that name the field."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from roomsense.support.errors import RoomsenseError


class Strict(BaseModel):
    """A misspelt field is an error, since ignoring it would change results silently."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class WireFields(BaseModel):
    """Unknown fields are ignored, so that a newer client works with an older server."""

    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)


def describe(error: ValidationError) -> str:
    problems = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors(include_url=False)[:3]
    ]
    return "; ".join(problems)


def parse_file[Document](
    path: Path, adapter: TypeAdapter[Document], failure: type[RoomsenseError]
) -> Document:
    try:
        return adapter.validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise failure(f"{path}: {describe(error)}") from error
    except (OSError, ValueError) as error:
        raise failure(f"cannot read {path}: {error}") from error
