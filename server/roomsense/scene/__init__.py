"""From a snapshot of a room to its surfaces and objects."""
