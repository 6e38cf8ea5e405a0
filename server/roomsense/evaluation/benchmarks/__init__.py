"""The tables of `roomsense bench`, one a file."""
