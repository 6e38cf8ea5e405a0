"""Replace a file whole, or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from roomsense.support.errors import RoomsenseError

_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)


@contextmanager
def replacing(target: Path, draft: Path | None = None) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `target` once all of it is on the disk.

    The earlier file's permissions are kept, and a symlink is followed. If anything fails, the
    earlier file stays as it was, and an OSError becomes a RoomsenseError that names `target`.

    `draft` is for the program's own stores. It is a fixed path to write to first, so that crashes
    do not pile up drafts, and it must have no other writer. With a draft, a new file is private,
    and the rename is synced to the disk as well.
    """
    try:
        earlier = _status(target)
        if earlier and not stat.S_ISREG(earlier.st_mode):  # A pipe or device must not be replaced.
            with target.open("wb") as file:
                yield file
            return
        if earlier and not draft and not os.access(target, os.W_OK):
            # A rename would replace even a file that its owner has made read-only.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        final = target.resolve()
        if draft is None:
            unfinished = final.with_name(f".{secrets.token_hex(8)}.partial")
        else:
            # A symlink may lead to another file system, which a rename cannot reach.
            unfinished = final.with_name(draft.name) if target.is_symlink() else draft
            unfinished.unlink(missing_ok=True)
        # The mode is set at creation, because a reader who opened the file earlier keeps access.
        create = partial(os.open, mode=0o600 if earlier or draft else 0o666)
        try:
            with open(unfinished, "xb", opener=create) as file:
                yield file
                file.flush()
                if earlier:
                    _copy_permissions(earlier, file.fileno())
                _sync(file.fileno())  # Some file systems report a full disk only now.
            unfinished.replace(final)
        except BaseException:
            with suppress(OSError):
                unfinished.unlink()
            raise
        if draft:
            _sync_folder(final.parent)
    except OSError as error:
        raise RoomsenseError(f"cannot write {target}: {error.strerror or error}") from error


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _copy_permissions(earlier: os.stat_result, descriptor: int) -> None:
    if os.name != "posix":
        return
    mode = earlier.st_mode & 0o777
    with suppress(OSError):  # Only root may give a file to another user.
        os.fchown(descriptor, earlier.st_uid, -1)
    with suppress(OSError):
        os.fchown(descriptor, -1, earlier.st_gid)
    if os.fstat(descriptor).st_gid != earlier.st_gid:
        # The new group's members get only what they had before, which is what everyone had.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # FAT and some network file systems have no permissions.
        os.fchmod(descriptor, mode)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def _sync_folder(folder: Path) -> None:
    with suppress(PermissionError):  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
