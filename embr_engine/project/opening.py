"""Opening a folder of photos, as the window, import, export and training all do."""

from dataclasses import dataclass, replace

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.project.journal import roll_back_unfinished
from embr_engine.project.moved_photos import PhotoChanges, follow_photos
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store


@dataclass(frozen=True)
class OpenedFolder:
    store: Store
    keys: list[str]
    changes: PhotoChanges
    problems: list[str]  # subfolders that cannot be read, and changes that a crash cut short
    remarks: list[str]  # pictures in a format that EMBR does not read

    def notes(self) -> list[str]:
        """What may explain missing labels."""
        return self.changes.lines() + self.problems


def open_folder(store: Store, progress: Checkpoint = no_progress) -> OpenedFolder:
    """Find the photos, and let labels follow those that were renamed."""
    found = list_folder(store)
    return replace(found, changes=follow_photos(store, found.keys, checkpoint=progress))


def list_folder(store: Store) -> OpenedFolder:
    """The quick half of opening: no labels have followed their photos yet."""
    problems: list[str] = []
    remarks: list[str] = []
    keys = find_photos(store.folder, problems.append, remarks.append)
    problems += roll_back_unfinished(store, keys)
    return OpenedFolder(store, keys, PhotoChanges(), problems, remarks)
