"""Masks and poses through a sequence of frames: M candidates a frame, and their best chain."""
