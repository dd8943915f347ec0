"""One person through a sequence of frames: M poses a frame, and the best chain of them."""
