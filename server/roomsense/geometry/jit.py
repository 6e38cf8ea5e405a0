"""How every hot loop is compiled."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from roomsense.support.arrays import Array

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^(?:from|import) roomsense\.([\w.]+)", re.MULTILINE)

Compile = Callable[[Any], Any]  # It takes the types of a kernel's arguments.
# If set, this gets each kernel at its first use, the means to compile it here, and its types.
compiler: Callable[[Any, Compile, Any], Any] | None = None


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Serial, because Numba's fallback threading layer aborts when two threads enter parallel code.
    """
    # Numba builds other files' constants and helpers into a kernel, but watches only the kernel's
    # own file. It names the cache after the function, so this name makes it notice the others.
    function.__qualname__ += f"_{_digest_with_imports(Path(function.__code__.co_filename))}"
    try:
        cached: Any = numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # No folder is writable, so it is compiled at every start.
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))
    here = cached.compile
    cached.compile = lambda types: compiler(cached, here, types) if compiler else here(types)
    return cast(Function, cached)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def read_only(array: Array) -> Array:
    """A caller's array in one fixed form, since each layout and flag compiles a kernel anew."""
    view = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view


@cache
def _digest_with_imports(source: Path) -> str:
    """Changes with any file of this package that `source` imports, directly or not."""
    sources, digest = [source], hashlib.sha256()
    for path in sources:  # The list grows as imports are found.
        content, imported = _read_source(path)
        digest.update(content)
        sources += [each for each in imported if each not in sources]
    return digest.hexdigest()[:8]


@cache
def _read_source(path: Path) -> tuple[bytes, list[Path]]:
    """A file's content and the files that it imports. A package stands for all its modules."""
    content, imported = path.read_bytes(), set[Path]()
    for name in _OWN_IMPORT.findall(content):
        module = _PACKAGE.joinpath(*name.decode().split("."))
        imported.update(module.glob("*.py") if module.is_dir() else [module.with_suffix(".py")])
    return content, sorted(imported)
