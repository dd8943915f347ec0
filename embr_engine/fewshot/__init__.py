"""Learning from a few labelled photos to find the objects on others."""
