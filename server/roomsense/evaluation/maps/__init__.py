"""How well rooms are found again, followed and kept. docs/locating.md has the figures."""
