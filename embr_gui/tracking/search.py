"""What following masks and following poses in the background have in common."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted
from embr_engine.project.photo_stamp import stamp_photo
from embr_gui.jobs.long_jobs import JobRunner, LongJob
from embr_gui.state.editor import Editor
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.track_set import TrackSet
from embr_gui.tracking.writer import TrackWriter
from embr_gui.widgets.notices import Notices

TOPIC = "Tracking"
SAVE_SECONDS = 20
FRAMES_SAVED_A_SECOND = 1000  # large tracks are saved less often; the documents have their objects


class Search(QObject):
    """A background job, which works on the tracks of one sequence."""

    changed = Signal()
    title: str

    def __init__(
        self, editor: Editor, jobs: JobRunner, writer: TrackWriter, notices: Notices
    ) -> None:
        super().__init__(editor)
        self._editor, self._jobs, self._writer, self._notices = editor, jobs, writer, notices
        self._job: LongJob | None = None
        self._tracks: TrackSet | None = None
        self._unsaved: set[OpenTrack] = set()
        self._saved_at = 0.0

    @property
    def tracks(self) -> TrackSet | None:
        """Those that are being followed."""
        return self._tracks

    def stop(self) -> None:
        """What was found is kept."""
        if (tracks := self._tracks) and self._job:
            self._job.end()
            self._tracks = self._job = None
            self._saved_at = -np.inf
            self._store(tracks)
            self.changed.emit()

    def _begin(self, tracks: TrackSet) -> LongJob:
        if tracks is not self._tracks or not (self._job and self._job.is_running):
            self.stop()
            self._tracks, self._job = tracks, self._jobs.start(self.title, self.stop)
            self._saved_at = time.monotonic()
            self.changed.emit()
        return self._job

    def _store(self, tracks: TrackSet) -> None:
        """Hand what was found to the writer."""
        raise NotImplementedError

    def _save_if_due(self, found: Iterable[OpenTrack]) -> None:
        self._unsaved.update(found)
        size = sum(np.count_nonzero(track.lane.cells) for track in self._unsaved)
        if time.monotonic() - self._saved_at > max(SAVE_SECONDS, size / FRAMES_SAVED_A_SECOND):
            for track in self._unsaved:
                track.is_saved = False
            self._unsaved, self._saved_at = set(), time.monotonic()

    def _show_progress(self, followed: Sequence[OpenTrack]) -> None:
        if self._job and followed:
            done = min(np.count_nonzero(track.lane.cells) for track in followed)
            total = len(followed[0].lane.cells)
            self._job.progress = (
                (self.title, int(done), total) if done < total else (self.title, 0, 0)
            )

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._notices.show_error(error, topic=TOPIC)

    def _tell_of(self, failures: Sequence[str]) -> None:
        if failures:
            text = f"{counted(len(failures), 'frame')} could not be tracked. {failures[0]}"
            self._notices.show_error(text, topic=TOPIC)


def stamp_ahead(path: Path) -> None:
    """A frame's first save needs its stamp, which the GUI thread then finds made."""
    with suppress(EmbrError):
        stamp_photo(path)
