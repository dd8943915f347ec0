"""One package for each task: its tools, overlay and cards."""
