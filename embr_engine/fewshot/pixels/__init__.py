"""Learning cells, cracks, weeds and parts from a few photos, with a small network of its own."""
