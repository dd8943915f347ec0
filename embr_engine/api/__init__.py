"""The public calls on folders and videos. The commands go through them too."""
