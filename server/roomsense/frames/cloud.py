"""The one form that points take inside the pipeline."""

from dataclasses import dataclass, replace

import numpy as np

from roomsense.frames.view import View
from roomsense.support.arrays import Array, Bytes, Floats


@dataclass(frozen=True, eq=False)
class Cloud:
    """Finite float32 points in metres, z up, around an origin of their own.

    With `has_camera`, the camera is at the origin and heads along +y.
    """

    points: Floats
    colors: Bytes | None = None  # N x 4: red, green, blue, and 255 where the colour is known
    has_camera: bool = False
    view: View | None = None
    floor: float | None = None  # its height, if that is known from more than these points

    def __len__(self) -> int:
        return len(self.points)

    def take(self, indices: Array) -> Cloud:
        colors = None if self.colors is None else self.colors.take(indices, axis=0)
        return replace(self, points=self.points.take(indices, axis=0), colors=colors)

    def color_view(self) -> View | None:
        """The decoded image for `colored`, or None if the cloud has colours or has no image."""
        return self.view.for_colors() if self.colors is None and self.view is not None else None

    def colored(self, view: View | None = None) -> Cloud:
        """The cloud with colours from its image, unless it has colours already.

        The time grows with the number of points, so thin the cloud first.
        """
        view = view or self.color_view()
        return self if view is None else replace(self, colors=view.colors(self.points))

    def unit_colors(self) -> Floats:
        """N x 4 colours from 0 to 1; all zero where unknown."""
        if self.colors is None:
            return np.zeros((len(self), 4), np.float32)
        return self.colors * np.float32(1 / 255)
