"""Frames, their decoding, and their results."""
