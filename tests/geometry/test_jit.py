import shutil
import subprocess
import sys
from pathlib import Path

import roomsense

KERNEL = """
from roomsense.geometry.jit import kernel
from roomsense.geometry.near import DOUBLED

@kernel
def answer():
    return DOUBLED
"""
PROGRAM = """
from roomsense.geometry.user import answer
print(answer(), sum(answer.stats.cache_hits.values()))
"""


def test_a_kernel_is_cached_until_a_constant_two_files_away_changes(tmp_path):
    uncached = shutil.ignore_patterns("__pycache__", "models")
    package = shutil.copytree(roomsense.__path__[0], tmp_path / "roomsense", ignore=uncached)
    geometry = Path(package, "geometry")
    (geometry / "user.py").write_text(KERNEL)
    (geometry / "near.py").write_text("from roomsense.geometry.far import SIZE\nDOUBLED = 2 * SIZE")
    outputs = []
    for size in 1, 1, 4:
        (geometry / "far.py").write_text(f"SIZE = {size}")
        command = [sys.executable, "-B", "-c", PROGRAM]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, text=True))
    assert outputs == ["2 0\n", "2 1\n", "8 0\n"]
