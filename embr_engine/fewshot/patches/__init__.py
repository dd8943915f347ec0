"""Everyday objects: a linear classifier on DINOv2's patches, and SAM prompted at its peaks."""
