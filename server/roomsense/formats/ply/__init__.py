"""PLY files, in and out."""

from roomsense.formats.ply.read import read_ply
from roomsense.formats.ply.write import write_labelled_ply

__all__ = ["read_ply", "write_labelled_ply"]
