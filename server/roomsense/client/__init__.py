"""The Python clients, and replay of recordings through them."""
