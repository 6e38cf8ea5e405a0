"""The Python client, and replay of recordings through it."""
