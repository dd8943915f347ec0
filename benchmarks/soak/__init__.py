"""A seeded monkey at the real window, and the checks that watch it."""
