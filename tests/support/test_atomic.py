import errno
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from roomsense.support.atomic import replacing
from roomsense.support.errors import RoomsenseError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")
either_way = pytest.mark.parametrize("has_draft", [False, True])
as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="needs to change user")
NOBODY = 65534

# Each of these defines `write`. The size limit makes the kernel refuse, as a full disk does.
WRITERS = {
    "flushed at the end": """
def write(path):
    with replacing(path) as file:
        file.write(bytes(100))
""",
    "with a draft": """
def write(path):
    with replacing(path, path.with_suffix(".partial")) as file:
        file.write(bytes(100_000))
""",
    "ply": """
from roomsense.formats.ply.write import labelled_columns, write_ply
write = lambda path: write_ply(path, {"vertex": labelled_columns(points, None, labels, labels)})
""",
    "picture": """
from roomsense.formats.picture import draw_cloud
from roomsense.frames.orientation import Orientation
write = lambda path: draw_cloud(path, points, labels, ["wall"], Orientation.level("z"))
""",
    "profile": """
from roomsense.pipeline.profile import Profile, Slimmer
write = Profile(model="sparse", slimmer=Slimmer(cell=0.05)).save
""",
    "trees": """
from roomsense.segmenters.gsip.forest import Forest
write = Forest(np.zeros((1, 2, 63)), np.zeros((1, 2, 63)), np.zeros((1, 2, 64))).save
""",
    "curves": """
from roomsense.evaluation.qoe import Measurement, Outcome, Slimmer
from roomsense.evaluation.tune_report import draw_curves
full, half = (Measurement(Slimmer(ratio=r), r, 9 * r, 9 * r, 50) for r in (1, 0.5))
write = lambda path: draw_curves(path, [Outcome(full, full), Outcome(half, full)], "title", 0.2)
""",
}
START = """
import os, resource, sys
from pathlib import Path
import numpy as np
from roomsense.support.atomic import replacing
from roomsense.support.errors import RoomsenseError
points, labels = np.random.default_rng(0).random((200, 3)), np.zeros(200, np.uint8)
path = Path(sys.argv[1])
"""
FILL_THE_DISK = """
write(path.with_name("whole"))
resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
"""
BECOME_NOBODY = f"os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})"
TRY = """
try:
    write(path)
except RoomsenseError as error:
    print(error)
"""


def error_in_subprocess(path, writer, preparation):
    script = START + WRITERS[writer] + preparation + TRY
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(path, has_draft=False):
    with replacing(path, path.with_suffix(".partial") if has_draft else None) as file:
        file.write(b"new")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out.npz").write_bytes(b"earlier")
    return tmp_path / "out.npz"


@pytest.fixture
def public_path():
    """Only their owner can enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "out").write_bytes(b"earlier")
        yield Path(folder, "out")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_leaves_the_earlier_file(path, writer):
    error = error_in_subprocess(path, writer, FILL_THE_DISK)
    assert error == f"cannot write {path}: {os.strerror(errno.EFBIG)}"
    assert path.read_bytes() == b"earlier"
    assert sorted(each.name for each in path.parent.iterdir()) == [path.name, "whole"]


@either_way
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EINVAL])
def test_a_failed_sync_is_an_error_unless_the_disk_has_no_sync(path, monkeypatch, has_draft, code):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    if code == errno.ENOSPC:
        with pytest.raises(RoomsenseError, match=r"out\.npz: No space"):
            write(path, has_draft)
    else:
        write(path, has_draft)
    assert path.read_bytes() == (b"earlier" if code == errno.ENOSPC else b"new")
    assert list(path.parent.iterdir()) == [path]


@either_way
def test_data_is_synced_before_the_rename_and_a_drafts_folder_after(path, monkeypatch, has_draft):
    synced = []

    def note(descriptor):
        status = os.fstat(descriptor)
        is_folder = os.path.samestat(status, path.parent.stat())
        synced.append(("folder" if is_folder else status.st_size, path.read_bytes()))

    monkeypatch.setattr(os, "fsync", note)
    write(path, has_draft)
    assert synced == [(3, b"earlier"), ("folder", b"new")][: 1 + has_draft]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError("no errno")])
def test_an_interrupted_write_leaves_nothing_behind(path, error):
    with pytest.raises((KeyboardInterrupt, RoomsenseError)) as raised, replacing(path) as file:
        file.write(b"new")
        raise error
    assert str(raised.value) in ("", f"cannot write {path}: no errno")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"earlier")


@either_way
@pytest.mark.parametrize("earlier", [0o600, 0o640, 0o666])
def test_permissions_are_kept(path, has_draft, earlier):
    path.chmod(earlier)
    with replacing(path, path.with_suffix(".partial") if has_draft else None) as file:
        assert not os.fstat(file.fileno()).st_mode & 0o777 & ~earlier
    assert (mode(path), path.read_bytes()) == (earlier, b"")


def test_a_new_file_follows_the_umask_but_is_private_with_a_draft(tmp_path):
    for name in "usual", "room.partial":  # A crash left the second.
        (tmp_path / name).write_bytes(b"longer than the new content")
    write(tmp_path / "export")
    write(tmp_path / "room", has_draft=True)
    assert mode(tmp_path / "export") == mode(tmp_path / "usual")
    assert (mode(tmp_path / "room"), (tmp_path / "room").read_bytes()) == (0o600, b"new")
    assert not (tmp_path / "room.partial").exists()


@as_root
def test_root_keeps_the_owner_and_group(path):
    os.chown(path, NOBODY, NOBODY)
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (NOBODY, NOBODY)


@as_root
def test_a_group_that_cannot_be_kept_does_not_pass_on_its_rights(public_path):
    os.chown(public_path, NOBODY, 0)
    public_path.chmod(0o660)
    assert not error_in_subprocess(public_path, "flushed at the end", BECOME_NOBODY)
    assert (mode(public_path), public_path.stat().st_size) == (0o600, 100)


def test_a_read_only_file_is_refused(public_path):
    public_path.chmod(0o444)
    preparation = "" if os.geteuid() else BECOME_NOBODY
    assert "Permission denied" in error_in_subprocess(
        public_path, "flushed at the end", preparation
    )
    assert public_path.read_bytes() == b"earlier"


@either_way
@pytest.mark.parametrize("name", ["out.npz", "not there yet"])
def test_a_symlink_stays_and_its_file_is_written_in_its_own_folder(path, has_draft, name):
    link = path.parent / "links/link"
    link.parent.mkdir()
    link.symlink_to(f"../{name}")
    with replacing(link, link.with_suffix(".partial") if has_draft else None) as file:
        file.write(b"new")
        assert list(link.parent.iterdir()) == [link]
    assert link.is_symlink()
    assert path.with_name(name).read_bytes() == b"new"


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["loop", "missing/out", "out.npz/out", "."])
def test_an_impossible_path_is_named(path, name):
    path.with_name("loop").symlink_to("loop")
    with pytest.raises(RoomsenseError) as raised:
        write(path.parent / name)
    assert str(raised.value).startswith(f"cannot write {path.parent / name}: ")
