"""Surfaces and objects, found in a survey of a room. `find.py` has the steps in order."""
