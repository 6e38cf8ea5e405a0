"""Views of a labelled scan, so that real rooms can be seen from any place."""

import numpy as np

from roomsense.formats.dataset import Example
from roomsense.frames.frame import Camera
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import NO_LABEL
from roomsense.pipeline.scan_surface import ScanSurface


class LabelledSurface:
    """Its coordinates have z up, and their origin in the middle of the scan."""

    def __init__(self, scan: Example) -> None:
        assert scan.frame.points is not None
        points, colors = scan.frame.points @ TO_Z_UP[scan.frame.up].T, scan.frame.colors
        finite = np.flatnonzero(np.isfinite(points).all(axis=1))
        # Float32 holds millimetres only near the origin.
        self.origin = np.median(points[finite], axis=0)
        points = (points[finite] - self.origin).astype(np.float32)
        self._surface = ScanSurface(points, None if colors is None else colors[finite])
        self.points, self.normals, _ = self._surface.discs
        self.labels = scan.labels[finite[self._surface.kept]]

    def view(self, camera: Camera) -> Example:
        frame, disc = self._surface.view(camera)
        return Example(frame, np.where(disc >= 0, self.labels[disc], NO_LABEL).astype(np.uint8))
