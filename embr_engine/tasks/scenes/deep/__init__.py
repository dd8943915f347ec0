"""Proposals and scores from SAM 2 and DINOv2."""
