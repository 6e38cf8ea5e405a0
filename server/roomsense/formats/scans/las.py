"""LAS and LAZ."""

from pathlib import Path

import numpy as np

from roomsense.errors import InputError
from roomsense.formats.columns import CHANNELS, color_bytes
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.scan import Scan

_POINTS_AT_ONCE = 1 << 19


def read_las(path: Path) -> Scan:
    import laspy

    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
        header = reader.header
        count = header.point_count
        check_count(count)
        if not header.are_points_compressed:
            stored = max(path.stat().st_size - header.offset_to_point_data, 0)
            check_complete(stored // header.point_format.size, count)
        channels = CHANNELS if "red" in header.point_format.dimension_names else ()
        points, colors = np.empty((count, 3)), np.empty((count, len(channels)), np.uint16)
        done = 0
        try:
            for chunk in reader.chunk_iterator(_POINTS_AT_ONCE):
                rows = slice(done, done + len(chunk))
                for axis, values in enumerate((chunk.x, chunk.y, chunk.z)):
                    points[rows, axis] = values
                for index, name in enumerate(channels):
                    colors[rows, index] = chunk[name]
                done = rows.stop
        except RuntimeError as error:
            raise InputError(f"its compressed points are truncated or damaged: {error}") from error
    check_complete(done, count)
    return Scan(points, color_bytes(colors))
