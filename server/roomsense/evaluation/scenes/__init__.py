"""Scenes against true boxes and walls. docs/scene.md has the method and the figures."""
