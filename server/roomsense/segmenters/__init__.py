"""Everything that turns a simplified cloud into class probabilities."""
