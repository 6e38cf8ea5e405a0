"""Training the network that tells which way is up in a scan."""
