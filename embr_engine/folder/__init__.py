"""Jobs on a whole folder, which the commands only wrap."""
