"""Deleting classes from the folder's list."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.project.store import Store
from embr_gui.jobs.long_jobs import JobRunner, Progress
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices


class ClassCommands(QObject):
    counted = Signal(object)  # each class, with the keys of the photos that use it

    def __init__(self, app: AppState, jobs: JobRunner, notices: Notices) -> None:
        super().__init__(app)
        self._workspace, self._jobs, self._notices = app.workspace, jobs, notices

    def count_uses(self) -> None:
        """From the disk, as the list of photos may be part of the folder, or half read."""
        if store := self._workspace.store:
            count = partial(_uses, store, self._workspace.classes.names)
            self._jobs.run_modal("Count the classes", count, self._announce)

    def delete(self, names: Sequence[str]) -> None:
        self._workspace.delete_classes(names)
        listed = ", ".join(f"“{name}”" for name in names)
        self._notices.show_news(f"Deleted {listed}.", topic="classes")

    def _announce(self, uses: dict[str, list[str]] | None) -> None:
        if uses is not None:
            self.counted.emit(uses)


def _uses(
    store: Store, names: Sequence[str], progress: Progress, cancelled: Callable[[], bool]
) -> dict[str, list[str]] | None:
    uses: dict[str, list[str]] = {name: [] for name in names}
    keys = [stored.key for stored in store.stored_documents() if not stored.is_parked]
    for done, key in enumerate(keys):
        progress(done, len(keys))
        if cancelled():
            return None
        if store.photo_path(key).exists():
            for name in uses.keys() & store.summary(key).labels:
                uses[name].append(key)
    return uses
