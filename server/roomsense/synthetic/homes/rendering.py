"""What a camera sees in a home: depth, colour, labels, and which thing is at each pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.frames.frame import Camera, Frame
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array, Indices
from roomsense.synthetic.homes.home import LOSES, SEES_THROUGH, Home
from roomsense.synthetic.homes.raster import GLASS, SOLID, rasterise, shade


@dataclass(frozen=True, eq=False)
class HomeExample(Example):
    owners: Indices  # in the frame's shape: the place in `Home.furnishings`, or -1


class Lighting(NamedTuple):
    lamp: tuple[float, float, float]  # its position
    color: tuple[float, float, float] = (1.0, 1.0, 1.0)
    ambient: float = 0.5

    @classmethod
    def draw(cls, rng: Generator, near: Array) -> Lighting:
        x, y, z = (near + rng.uniform((-1.5, -1.5, 0), (1.5, 1.5, 0.9))).tolist()
        level, warmth = rng.uniform(0.65, 1.15), rng.uniform(-0.04, 0.16)
        color = level * (1 + warmth / 2), level, level * (1 - warmth)
        return cls((x, y, z), color, rng.uniform(0.3, 0.7))


def photograph(home: Home, camera: Camera, lighting: Lighting) -> HomeExample:
    """The depth is in float metres, and the image has the same size."""
    to_home = camera.pose.copy()
    to_home[:3, :3] = camera.pose[:3, :3] @ camera.pixel_rays
    to_image, placements = np.linalg.inv(to_home)[:3], home.placements
    matrices = to_image[:, :3] @ placements.matrices
    matrices[:, :, 3] += to_image[:, 3]
    packed = home.catalogue.packed
    nearness, hits = rasterise(packed, placements.shapes, matrices, camera.height, camera.width)
    image = shade(packed, placements, nearness, hits, to_home[None, :3].copy(), *lighting)

    near, seen = nearness[SOLID].ravel(), hits[SOLID, ..., 0].ravel()
    (glazed,) = np.nonzero(nearness[GLASS].ravel() > near)
    panes = hits[GLASS].reshape(-1, 2)[glazed, 0]
    stopped = placements.glass[panes] != SEES_THROUGH
    glazed, panes = glazed[stopped], panes[stopped]
    near[glazed], seen[glazed] = nearness[GLASS].ravel()[glazed], panes
    seen[glazed[placements.glass[panes] == LOSES]] = -1

    shape = camera.height, camera.width
    depth = np.divide(1, near, out=np.zeros_like(near), where=seen >= 0).reshape(shape)
    owners = np.append(placements.owners, np.int32(-1)).take(seen).reshape(shape)
    labels = np.append(home.labels, np.uint8(NO_LABEL)).take(owners)
    return HomeExample(Frame(depth=depth, camera=camera, image=image, up="z"), labels, owners)
