"""The photos of one directory, as frames."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.record import parse_stored
from embr_engine.imaging.clips import clip_in
from embr_engine.imaging.video import DEFAULT_SECONDS, frame_times
from embr_engine.project.document import Document
from embr_engine.project.photo_stamp import FileState
from embr_engine.project.store import Store


def directory_of(key: str) -> str:
    """Empty, or ending in a slash."""
    return key[: key.rfind("/") + 1]


class FrameSequence:
    """Frames are known by their files' names."""

    def __init__(self, store: Store, keys: Iterable[str], directory: str) -> None:
        self.store, self.directory, self.folder = store, directory, store.folder / directory
        names = (key[len(directory) :] for key in keys if key.startswith(directory))
        self.names = [name for name in names if "/" not in name]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def is_video(self) -> bool:
        return all(name in self._times for name in self.names)

    @cached_property
    def is_clip(self) -> bool:
        """A video or a stack, and not just any folder of photos."""
        return self.is_video or clip_in(self.folder) is not None

    @cached_property
    def seconds(self) -> list[float]:
        if self.is_video:
            return [self._times[name] for name in self.names]
        return [place * DEFAULT_SECONDS for place in range(len(self.names))]

    def key(self, name: str) -> str:
        return self.directory + name

    def path(self, name: str) -> Path:
        return self.store.photo_path(self.key(name))

    def name_at(self, path: Path) -> str | None:
        return path.name if path.parent == self.folder and path.name in self.places else None

    def documents(
        self, names: Iterable[str], checkpoint: Callable[[], None]
    ) -> dict[str, Document]:
        """As stored. No photo is read, and a document that is damaged is told of on its frame."""
        found = {}
        for name in names:
            checkpoint()
            with suppress(EmbrError):
                path, data = self.store.read(self.key(name))
                if data is not None:
                    document = parse_stored(Document, data, path)
                    found[name] = document.model_copy(update={"photo": None})
        return found

    def file_states(self, checkpoint: Callable[[], None]) -> dict[str, FileState | None]:
        """Of the frames' documents."""
        states = {}
        for name in self.names:
            checkpoint()
            states[name] = FileState.of(self.store.document_path(self.key(name)))
        return states

    @cached_property
    def _times(self) -> dict[str, float]:
        return frame_times(self.folder)
