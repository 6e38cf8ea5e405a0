"""The path of a frame from its readings to its labels, and of a whole scan."""
