"""What a scan is, whichever file it came from."""

from dataclasses import dataclass, field

from roomsense.support.arrays import Array, Bytes


@dataclass(frozen=True, eq=False)
class Scan:
    points: Array  # N x 3, in the file's order, coordinates and precision; may hold NaN
    colors: Bytes | None = None  # N x 3
    properties: dict[str, Array] = field(default_factory=dict)  # other columns, such as `label`
    surface: "Scan | None" = None  # even samples of a mesh, whose vertices may be too sparse
