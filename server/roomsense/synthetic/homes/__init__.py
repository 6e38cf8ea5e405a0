"""Generated homes, furnished with real meshes, for training."""
