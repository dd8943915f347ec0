"""Learning the scribble CRF's weights from true masks."""
