"""Semantic segmentation by pasting scored figure-ground proposals."""
