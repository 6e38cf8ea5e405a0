"""Usage: fuzz.py TARGET [FILE | libFuzzer's options]

A target is a module `fuzz_TARGET` here. Its `prepare(folder)` gives seeds, and a function that uses
an input as the product would. That may raise InputError; anything else is a finding, as is a hang,
or a small input that needs much memory.
"""

import logging
import re
import resource
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris
import psutil

SECONDS_EACH = 20
SPARE_BYTES = 1 << 30
SERVER = Path(__file__).parents[2] / "server"
# Numba cannot compile instrumented bytecode.
UNINSTRUMENTED = [
    ".".join(path.relative_to(SERVER).with_suffix("").parts)
    for path in SERVER.rglob("*.py")
    if re.search(r"^@(kernel|inlined)", path.read_text(), re.MULTILINE)
]


class MemoryWatch(logging.Handler):
    """Readers turn a failed allocation into an error or a warning. Here it is a finding."""

    starved = False

    def emit(self, record):
        self.starved |= OUT_OF_MEMORY in record.getMessage()


def fuzz_one(data):
    try:
        use(data)
    except InputError as error:
        log.warning("%s", error)
    assert not watch.starved, "a small input asked for too much memory"


sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("formats", "")]
target, *options = sys.argv[1:]
with atheris.instrument_imports(["roomsense"], UNINSTRUMENTED):
    from roomsense.formats.guards import OUT_OF_MEMORY
    from roomsense.support.errors import InputError

    prepare = import_module(f"fuzz_{target}").prepare

log = logging.getLogger("roomsense")
log.addHandler(watch := MemoryWatch())
folder, corpus = Path(tempfile.mkdtemp()), Path(tempfile.mkdtemp())
seeds, use = prepare(folder)
for number, seed in enumerate(seeds):
    use(seed)  # Seeds are sound, and late imports and compiling happen before the caps.
    (corpus / str(number)).write_bytes(seed)

warnings.simplefilter("error", RuntimeWarning)
most = psutil.Process().memory_info().vms + SPARE_BYTES
resource.setrlimit(resource.RLIMIT_AS, (most, most))
inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
atheris.Setup(
    [sys.argv[0], f"-timeout={SECONDS_EACH}", "-len_control=0", *options, *inputs], fuzz_one
)
atheris.Fuzz()
