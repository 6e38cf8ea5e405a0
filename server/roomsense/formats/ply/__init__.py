"""PLY files, in and out."""

from roomsense.formats.ply.write import write_labelled_ply

__all__ = ["write_labelled_ply"]
