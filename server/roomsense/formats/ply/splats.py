"""Gaussian splats. Each splat's centre is a point."""

from dataclasses import replace

import numpy as np

from roomsense.formats.columns import color_bytes
from roomsense.formats.guards import check_complete
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array

_BASE_COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
_FIRST_HARMONIC = 0.5 / np.pi**0.5
_LEAST_OPACITY = 0.1
_CHUNK = 256  # In PlayCanvas's compressed PLY, this many splats share their bounds.


def as_splat(scan: Scan) -> Scan:
    """Any other cloud stays as it is. A splat's `opacity` is stored as log odds."""
    if not {*_BASE_COLOR, "opacity"} <= scan.properties.keys():
        return scan
    base = np.column_stack([scan.properties[name] for name in _BASE_COLOR])
    opacity = 1 / (1 + np.exp(-scan.properties["opacity"].astype(np.float32)))
    return _colored(scan, 0.5 + _FIRST_HARMONIC * base, opacity)


def unpacked_splat(splats: Array, chunks: Array) -> Scan:
    """A position has 11, 10 and 11 bits, and a colour 8 for each of red, green, blue and alpha."""
    check_complete(len(chunks), -(-len(splats) // _CHUNK), "chunks")

    def within_bounds(shares: Array, axes: str) -> Array:
        low, high = (
            np.column_stack([chunks[f"{end}_{axis}"] for axis in axes]).repeat(_CHUNK, axis=0)
            for end in ("min", "max")
        )
        return low[: len(shares)] + shares * (high - low)[: len(shares)]

    points = within_bounds(_shares(splats["packed_position"], 11, 10, 11), "xyz")
    colors, opacity = np.split(_shares(splats["packed_color"], 8, 8, 8, 8), [3], axis=1)
    if "min_r" in (chunks.dtype.names or ()):
        colors = within_bounds(colors, "rgb")
    return _colored(Scan(points.astype(np.float32)), colors, opacity[:, 0])


def _shares(packed: Array, *bits: int) -> Array:
    """The fields of 32-bit words, the highest first, each from 0 to 1."""
    shifts, most = np.uint32(32 - np.cumsum(bits)), np.uint32(2 ** np.array(bits) - 1)
    return (packed.astype(np.uint32)[:, None] >> shifts & most).astype("f4") / most.astype("f4")


def _colored(scan: Scan, colors: Array, opacity: Array) -> Scan:
    is_clear = opacity < _LEAST_OPACITY
    return replace(
        scan,
        colors=color_bytes(colors.clip(0, 1)),
        is_clear=is_clear if is_clear.any() and not is_clear.all() else None,
    )
