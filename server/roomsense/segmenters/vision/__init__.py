"""The sparse network, fed with DINOv2 features of the camera image."""
