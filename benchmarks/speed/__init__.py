"""Time and memory, in the engine and the commands."""
