"""The map of a room, and the file that it is saved in."""
