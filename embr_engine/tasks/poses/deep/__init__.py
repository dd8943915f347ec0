"""Part scores from DINOv2."""
