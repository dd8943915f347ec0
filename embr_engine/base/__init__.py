"""Errors, files, the disk cache and worker processes: what every other layer stands on."""
