"""What SAM 2 and DINOv2 say of an object."""
