import os
import subprocess
import sys

import pytest

# In a process of its own, where no other test has loaded a kernel.
PROGRAM = """
import gc, tempfile
from dataclasses import replace
from pathlib import Path
import numpy as np
from numba.core.dispatcher import Dispatcher
from roomsense import Pipeline, Slimmer
from roomsense.pipeline.memory import StreamMemory
from roomsense.room.room import Room
from roomsense.scene.export import export_room
from roomsense.room.room_file import load_room, save_room
from roomsense.frames.packed import frame_template, read_frame, with_id
from roomsense.support.packing import unpack
from roomsense.service.models import ServedModels
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room

def loaded():
    kernels = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

rng = np.random.default_rng(0)
frames = [
    replace(view.frame, confidence=rng.integers(100, 256, view.labels.shape) if n % 2 else None)
    for n, view in enumerate(walk(generate_room(0), 90, (128, 96)))
]
frames = [read_frame(unpack(with_id(frame_template(frame), 0)), "z") for frame in frames]
model = ServedModels(["sparse"], "cpu", Slimmer()).default
before = loaded()
room = Room(model.classes, "z", 40_000, "hall", "anchor")
fusing = Pipeline(model, "arkit", None, 33, True, memory=StreamMemory(room))
for pipeline in Pipeline(model, budget_ms=5), fusing:
    for frame in frames[:70] + frames[::9]:
        pipeline.label(frame)
fusing.scene(), fusing.mesh(fusing.mesh().version)
visitor = Pipeline(model, fuse=True, memory=StreamMemory(room))
assert [visitor.label(frame) for frame in frames[60:80]][-1].located
visitor.mesh(), export_room(room, "glb", None, None)
with tempfile.TemporaryDirectory() as folder:
    save_room(room, Path(folder, "a.room"))
    load_room(Path(folder, "a.room"))
print(sorted(loaded() - before))
"""


def test_a_ready_server_compiles_nothing_more():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


LATE_KERNEL = """
from late import double
from roomsense.service.compiling import compile_apart_from_now_on

compile_apart_from_now_on()
print(double(21), double(0.25), sum(double.stats.cache_hits.values()))
"""


@pytest.mark.parametrize("can_be_found", [True, False])
def test_a_late_kernel_is_compiled_in_another_process_or_else_here(tmp_path, can_be_found):
    source = "from roomsense.geometry.jit import kernel\n@kernel\ndef double(x): return 2 * x\n"
    (tmp_path / "late.py").write_text(source)
    paths = [os.environ.get("PYTHONPATH"), *[str(tmp_path)] * can_be_found]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    command = [sys.executable, "-c", LATE_KERNEL]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.split() == ["42", "0.5", "2" if can_be_found else "0"]
