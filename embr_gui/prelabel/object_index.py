"""Every object of the folder, read in the background and kept up to date while it is wanted."""

import time
from bisect import bisect
from collections import Counter
from collections.abc import Mapping
from functools import partial
from operator import attrgetter

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.precedence import taking_precedence
from embr_engine.folder.object_review import ListedObject, listed_objects
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session

FIRST_BATCH_SECONDS = 0.15  # so that there is soon something to see
BATCH_SECONDS = 0.7  # each is followed by listing them all
NEWS_MS = 5

Batch = dict[str, list[ListedObject]]
_SORT = attrgetter("label", "is_reviewed")


class ObjectIndex(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, app: AppState) -> None:
        super().__init__(parent)
        self.objects: list[ListedObject] = []  # the riskiest first
        self.counts: Counter[tuple[str, bool]] = Counter()  # by class, and whether reviewed
        self.unread = 0  # photos
        self._app = app
        self._read_as: dict[str, Summary] = {}  # a summary is replaced whenever its photo changes
        self._edited: set[str] = set()  # in this window, which a summary need not show
        self._is_wanted = self._is_reading = False
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._read_next)
        # Sorting and listing tens of thousands would each fill a frame, so they take turns.
        self._news = QTimer(self, singleShot=True, interval=NEWS_MS)
        self._news.timeout.connect(self.changed)
        app.workspace.listed.connect(self._soon.start)
        app.workspace.summary_changed.connect(lambda *_: self._soon.start())
        app.workspace.store_changed.connect(self._forget)
        app.sessions.changed.connect(self._note_edit)

    @property
    def is_idle(self) -> bool:
        return not (self._is_reading or self._soon.isActive() or self._news.isActive())

    def set_wanted(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._read_next()

    def _note_edit(self, session: Session) -> None:
        if key := self._app.workspace.key_of(session):
            self._edited.add(key)
            self._soon.start()

    def _forget(self) -> None:
        self._app.workers.folder.cancel(self)
        self.objects, self._read_as, self._edited, self._is_reading = [], {}, set(), False
        self.counts.clear()
        self.unread = 0
        self.changed.emit()

    def _read_next(self) -> None:
        app, read_as = self._app, self._read_as
        if self._is_reading or not self._is_wanted or (store := app.workspace.store) is None:
            return
        stale = {
            key: summary
            for key, summary in app.workspace.summaries.items()
            if (
                key in self._edited or read_as[key] is not summary
                if key in read_as
                else summary.labels
            )
        }
        self._edited.clear()
        self.unread = len(stale)
        if not stale:
            return
        read_as.update(dict.fromkeys(stale.keys() & read_as.keys(), Summary()))  # until it is read
        on_show = {
            key: session.document
            for session in app.sessions
            if (key := app.workspace.key_of(session)) in stale
        }
        keys = sorted(stale, key=lambda key: -(stale[key].risk or 0))
        seconds = BATCH_SECONDS if self.objects else FIRST_BATCH_SECONDS
        self._is_reading = True
        read = partial(_read, store, keys, on_show, {}, seconds)
        app.workers.folder.submit(self, read, partial(self._take, stale), rank=2)

    @taking_precedence()
    def _take(self, summaries: Mapping[str, Summary], batch: Batch) -> None:
        objects, new = self.objects, [each for listed in batch.values() for each in listed]
        if batch.keys() & self._read_as.keys():
            self.counts -= Counter(_SORT(each) for each in objects if each.key in batch)
            objects = [each for each in objects if each.key not in batch]
        self.counts.update(map(_SORT, new))
        self.objects = _merged(objects, sorted(new))
        self._read_as.update({key: summaries[key] for key in batch})
        self._is_reading = False
        self._read_next()
        self._news.start()


def _merged(many: list[ListedObject], few: list[ListedObject]) -> list[ListedObject]:
    """Both are sorted. Sorting them together would look at each of the many."""
    merged, start = list[ListedObject](), 0
    for each in few:
        stop = bisect(many, each, start)
        merged += many[start:stop]
        merged.append(each)
        start = stop
    return merged + many[start:]


def _read(
    store: Store,
    keys: list[str],
    in_memory: Mapping[str, Document],
    batch: Batch,
    seconds: float,
    job: Job,
) -> Batch:
    """``batch`` is an argument, so that this resumes after giving way to a crop."""
    due = time.monotonic() + seconds
    for key in keys[len(batch) :]:
        job.checkpoint()
        try:
            batch[key] = listed_objects(key, in_memory.get(key) or store.open(key).document)
        except EmbrError:  # the list of photos shows why
            batch[key] = []
        if time.monotonic() > due:
            break
    return batch
