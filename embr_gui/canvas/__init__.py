"""The photo on screen, for any mode."""
