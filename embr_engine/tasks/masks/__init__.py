"""Segmentation of one object from strokes."""
