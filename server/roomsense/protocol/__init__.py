"""Protocol 1: its messages, their bytes, and a session's rules. Nothing here does I/O."""

DEFAULT_PORT = 8765  # It stands here, as the command line needs it before NumPy is loaded.
