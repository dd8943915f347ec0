"""Tracking in the window. A tracked pose is an ordinary pose in its frame’s document."""
