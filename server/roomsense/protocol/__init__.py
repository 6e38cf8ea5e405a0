"""Protocol 1: its messages, their bytes, and a session's rules. Nothing here does I/O."""
