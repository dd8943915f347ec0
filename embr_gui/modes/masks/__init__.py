"""Masks from strokes."""
