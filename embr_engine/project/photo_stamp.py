"""Knowing a photo by its content."""

from embr_engine.project.record import Record


class PhotoStamp(Record):
    sha256: str  # of the file
