"""The memory of a room, and the surfaces and objects in it."""
