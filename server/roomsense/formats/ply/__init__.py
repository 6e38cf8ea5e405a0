"""PLY files, in and out."""
