"""Photos, video frames, masks, skeletons and superpixels."""
