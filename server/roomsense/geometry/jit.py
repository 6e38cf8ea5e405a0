"""How every hot loop is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from roomsense.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Serial, because Numba's fallback threading layer aborts when two threads enter parallel code.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")
    try:
        return cast(Function, numba.njit(nogil=True, error_model="numpy", cache=True)(function))
    except RuntimeError:  # No writable folder for the cache: compile at every start.
        return cast(Function, compiled(function))


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def read_only(array: Array) -> Array:
    """A caller's array in one fixed form, since each layout and flag compiles a kernel anew."""
    view = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view
