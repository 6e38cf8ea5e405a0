"""Training of the network that groups a room's cells into things."""
