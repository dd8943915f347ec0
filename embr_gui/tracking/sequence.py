"""The frames of one directory of the open folder."""

from collections.abc import Iterable
from pathlib import Path

from embr_engine.imaging.video import DEFAULT_SECONDS, frame_times
from embr_engine.project.store import Store


def directory_of(key: str) -> str:
    """Empty, or ending in a slash."""
    return key[: key.rfind("/") + 1]


class FrameSequence:
    def __init__(self, store: Store, keys: Iterable[str], directory: str) -> None:
        self.store, self.directory = store, directory
        self.names = [key[len(directory) :] for key in keys if directory_of(key) == directory]
        self.places = {name: place for place, name in enumerate(self.names)}
        times = frame_times(store.folder / directory)
        self.is_video = times.keys() >= self.places.keys()
        self.seconds = [
            times[name] if self.is_video else place * DEFAULT_SECONDS
            for name, place in self.places.items()
        ]

    def key(self, name: str) -> str:
        return self.directory + name

    def path(self, name: str) -> Path:
        return self.store.photo_path(self.key(name))

    def name_at(self, path: Path) -> str | None:
        return path.name if path.name in self.places and path == self.path(path.name) else None
