"""One thin file a command. Heavy imports wait until the command runs."""
