"""Running a model that was learned from a few frames of any skeleton."""
