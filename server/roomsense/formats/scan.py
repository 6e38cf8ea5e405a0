"""What a scan is, whichever file it came from."""

from dataclasses import dataclass, field

from roomsense.frames.orientation import Unit
from roomsense.support.arrays import Array, Bytes


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """The points of a cloud, or the vertices of a mesh, in the file's order.

    - `points` is N x 3, in the file's own coordinates, unit and precision. Rows may hold NaN.
    - `colors` is N x 3 RGB bytes, or None.
    - `properties` has the file's other columns by their names in lower case, such as `label`.
    - `faces` has the vertex numbers of a mesh's triangles, and `surface` has even samples of them,
      whose property `face` says where each lies. For a cloud, both are None.
    - `up` and `unit` are what the file or its format declares, or None.
    - `is_clear` marks the points of a splat that are too transparent to be part of a surface.
    """

    points: Array
    colors: Bytes | None = None
    properties: dict[str, Array] = field(default_factory=dict)
    surface: Scan | None = None
    faces: Array | None = None
    up: str | None = None
    unit: Unit | None = None
    is_clear: Array | None = None

    def __repr__(self) -> str:
        parts = [f"{len(self.points):,} points"]
        if self.colors is not None:
            parts.append("colors")
        if self.properties:
            parts.append(f"properties {list(self.properties)}")
        if self.faces is not None:
            parts.append(f"{len(self.faces):,} faces")
        if self.surface is not None:
            parts.append(f"a surface of {len(self.surface.points):,} points")
        return f"<Scan: {', '.join(parts)}>"
