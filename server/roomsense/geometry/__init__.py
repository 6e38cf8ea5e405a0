"""Geometry on plain arrays, which are float32, in metres and with z up."""
