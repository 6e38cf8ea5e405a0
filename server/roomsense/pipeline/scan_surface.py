"""What a camera would see inside a scan."""

import numpy as np

from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.discs import DISC_CELL, Discs
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Bytes, Floats, Indices


class ScanSurface:
    """For finite points with z up. `kept` says which of them have a disc."""

    def __init__(self, points: Floats, colors: Bytes | None) -> None:
        self.kept = grid_subset(points, DISC_CELL).kept
        self.discs, self._has_colors = Discs.around(points[self.kept]), colors is not None
        self._colors = np.zeros((len(self.kept), 3), np.float32)
        if colors is not None:
            self._colors[:] = colors[self.kept, :3]

    def view(self, camera: Camera) -> tuple[Frame, Indices]:
        """A frame with no depth in the scan's gaps, and each pixel's disc, or -1."""
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
        depth, image, disc = self.discs.draw(
            self._colors, camera.pose, lens, camera.height, camera.width
        )
        pixels = image.round().astype(np.uint8) if self._has_colors else None
        return Frame(depth=depth, camera=camera, image=pixels, up="z"), disc
