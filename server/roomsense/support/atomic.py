"""Replace a file whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from roomsense.support.errors import RoomsenseError


@contextmanager
def replacing(target: Path, draft: Path | None = None) -> Iterator[BinaryIO]:
    """With a `draft`, which must have no other writer, the file is private and synced to disk."""
    try:
        if target.exists() and not target.is_file():  # A pipe or device must not be replaced.
            with target.open("wb") as file:
                yield file
            return
        final = target.resolve()
        partial = draft or final.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            with partial.open("wb" if draft else "xb") as file:
                if draft:
                    partial.chmod(0o600)
                yield file
                if draft:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RoomsenseError(f"cannot write {target}: {error.strerror}") from error
