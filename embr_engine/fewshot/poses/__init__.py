"""Learning the poses of any skeleton from a few frames."""
