"""E57: all of a file's scans, each at its pose."""

from pathlib import Path
from xml.etree import ElementTree

from roomsense.formats.columns import color_bytes, narrowed
from roomsense.formats.guards import check_count, in_rust
from roomsense.formats.scan import Scan
from roomsense.frames.orientation import METRE
from roomsense.support.errors import InputError

_SIGNATURE = b"ASTM-E57"


def read_e57(path: Path) -> Scan:
    import e57

    with path.open("rb") as file:
        if file.read(len(_SIGNATURE)) != _SIGNATURE:
            raise InputError(f"it does not start with {_SIGNATURE.decode()!r}")
    with in_rust():
        # The library allocates for as many points as the file claims.
        description = e57.raw_xml(str(path))
        if "<!DOCTYPE" in description:
            raise InputError("its description has a document type, which E57 does not use")
        scans = list(ElementTree.fromstring(description).iterfind(".//*[@recordCount]"))
        counts = [int(scan.attrib["recordCount"]) for scan in scans]
        check_count(len(scans), "parts")
        check_count(sum(map(abs, counts)))
        values = (count * len(list(scan.iter())) for count, scan in zip(counts, scans, strict=True))
        check_count(4 * sum(values), "unpacked bytes")
        cloud = e57.read_points(str(path))
    colors = color_bytes(cloud.color) if len(cloud.color) == len(cloud.points) else None
    return Scan(narrowed(cloud.points, 0), colors, unit=METRE)
