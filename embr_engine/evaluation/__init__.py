"""Data set readers and measures."""
