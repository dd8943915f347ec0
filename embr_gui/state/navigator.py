"""The list of photos, and moving through it with the neighbours prepared ahead."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.project.review import review_queue
from embr_engine.project.scan import natural_order
from embr_engine.project.store import UnmatchedError
from embr_engine.project.summary import Summary
from embr_engine.tasks.task import Model
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.photo_cache import MAX_PIXELS, PhotoCache, trim_heap
from embr_gui.jobs.worker import Job, Threads
from embr_gui.state.editor import Editor
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace

FILTERS = {
    "all": "All photos",
    "queue": "Review queue",
    "entropy": "Entropy queue",
    "sample": "Sample",
    "suggested": "Suggested",
    "new": "New",
    "draft": "Draft",
    "accepted": "Accepted",
    "flagged": "Flagged",
}
QUEUES = "queue", "entropy", "sample", "suggested"  # these have an order of their own

AHEAD = (0, 1, -1)  # the photos to prepare, by their distance in the list
SETTLE_MS = 120  # the photo just reached has the processor to itself for this long
TRIM_MS = 5000  # after a move, once the photos left behind have been let go

_Pair = tuple[str, Summary]


@dataclass(frozen=True)
class PhotoFilter:
    search: str = ""  # words, each of which is in the file's name or in one of its classes
    status: str = "all"  # one of FILTERS
    label: str | None = None  # None for any, and empty for photos that have none
    split: str | None = None  # likewise


class Listing(QObject):
    """An edit never moves a row: the list is sorted again only when asked."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.keys: Sequence[str] = ()
        self.wanted = PhotoFilter()
        self.sample: Sequence[str] = ()  # the photos to judge, in the order drawn
        self.suggested: Sequence[str] = ()  # the frames to label, the most instructive first
        # An audit's doubt of each photo in a few words, the greatest first. Empty once it is gone.
        self.suspects: dict[str, str] = {}
        self._workspace = workspace
        self._rows: dict[str | None, int | None] = {}  # few are asked for, so none is made ahead
        workspace.listed.connect(self._refresh)

    @property
    def filter(self) -> str:
        return self.wanted.status

    @property
    def is_queue(self) -> bool:
        return self.filter in QUEUES

    def narrow(self, wanted: PhotoFilter) -> None:
        self.wanted = wanted
        self._refresh()

    def row_of(self, key: str | None) -> int | None:
        if key not in self._rows:
            try:
                self._rows[key] = self.keys.index(key)
            except ValueError:
                self._rows[key] = None
        return self._rows[key]

    def neighbour(self, key: str | None, offset: int) -> str | None:
        """A photo that is not listed stands where its name would be, or before a queue."""
        if (row := self.row_of(key)) is None:
            row = 0
            if key and not self.is_queue:
                row = bisect(self.keys, natural_order(key), key=natural_order)
            row -= offset > 0
        row += offset
        return self.keys[row] if 0 <= row < len(self.keys) else None

    def _refresh(self) -> None:
        keys, summaries, wanted = self._workspace.keys, self._workspace.summaries, self.wanted
        if wanted != PhotoFilter():
            # Pairs in the folder's order, as looking up each key again takes several times as long.
            pairs = _matching(everything := summaries.items(), wanted)
            if self.is_queue:
                keys = self._queue(summaries if pairs is everything else dict(pairs))
            else:
                keys = [key for key, _ in pairs]
        if keys is not self.keys:
            self.keys, self._rows = keys, {}
        self.changed.emit()

    def _queue(self, summaries: Mapping[str, Summary]) -> list[str]:
        if self.filter == "sample":
            return [key for key in self.sample if key in summaries]
        if self.filter == "suggested":
            return [key for key in self.suggested if key in summaries]
        if self.filter == "entropy":
            return review_queue(summaries, "entropy")
        doubted = [key for key, doubt in self.suspects.items() if doubt and key in summaries]
        drafts = review_queue(summaries)
        return list(dict.fromkeys([*doubted, *drafts])) if doubted else drafts


def _matching(pairs: Iterable[_Pair], wanted: PhotoFilter) -> Iterable[_Pair]:
    status, label, split = wanted.status, wanted.label, wanted.split
    if status not in ("all", *QUEUES):
        pairs = (pair for pair in pairs if pair[1].status == status)
    if label is not None:
        pairs = (
            pair for pair in pairs if (label in pair[1].labels if label else not pair[1].labels)
        )
    if split is not None:
        pairs = (pair for pair in pairs if (pair[1].split or "") == split)
    for word in wanted.search.casefold().split():
        pairs = _containing(pairs, word)
    return pairs


def _containing(pairs: Iterable[_Pair], word: str) -> Iterable[_Pair]:
    return (
        pair
        for pair in pairs
        if word in pair[0].casefold() or word in " ".join(pair[1].labels).casefold()
    )


class Navigator(QObject):
    moved = Signal()
    photo_changed = Signal(object, str)  # the pyramid, or None and why

    def __init__(
        self,
        workspace: Workspace,
        listing: Listing,
        sessions: Sessions,
        editor: Editor,
        photos: PhotoCache,
        workers: Threads,
    ) -> None:
        super().__init__(workspace)
        self.key: str | None = None
        self.is_waiting = False  # the photo shows without labels until renames have been followed
        self._workspace, self._listing, self._sessions = workspace, listing, sessions
        self._editor, self._photos, self._workers = editor, photos, workers
        self._look_ahead = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._look_ahead.timeout.connect(self._prepare_neighbours)
        self._trim = QTimer(self, singleShot=True, interval=TRIM_MS)
        self._trim.timeout.connect(self._trim_heap)
        listing.changed.connect(self._look_ahead.start)
        editor.mode_changed.connect(self._look_ahead.start)

    def step(self, offset: int) -> bool:
        key = self._listing.neighbour(self.key, offset)
        if key:
            self.go_to(key)
        return key is not None

    def go_to(self, key: str) -> None:
        self.key, self.is_waiting = key, False
        self._workers.display.cancel("photo")
        try:
            session = self._open(key)
        except UnmatchedError:
            session, self.is_waiting = None, True
        except EmbrError as error:
            self._refuse(error)
            return
        self._editor.open(session)
        self._sessions.trim()
        if session:
            self._workspace.note(session)
        path = self._workspace.folder / key
        pyramid = self._photos.hold(path)
        self.photo_changed.emit(pyramid, "Opening…")
        if pyramid is None:
            self._workers.display.submit(
                "photo", lambda _: self._photos.load(path), self._show, self._refuse
            )
        self._prepare(0, path)
        self._look_ahead.start()
        if not self._trim.isActive():
            self._trim.start()
        self.moved.emit()

    def reread(self) -> None:
        """Catch up with documents that were changed on disk."""
        workspace = self._workspace
        workspace.reread()
        for session in self._sessions:
            if workspace.store and (key := workspace.key_of(session)):
                with suppress(EmbrError):  # it is reported when that photo is next shown
                    self._sessions.open(workspace.store, key)
        if self.key:
            self.go_to(self.key)

    def _open(self, key: str) -> Session:
        if store := self._workspace.store:
            return self._sessions.open(store, key)
        path = self._workspace.folder / key
        return self._sessions.get(path) or self._sessions.open_unsaved(path)

    def _show(self, pyramid: Pyramid) -> None:
        self.photo_changed.emit(pyramid, "")

    def _refuse(self, error: Exception) -> None:
        assert self.key is not None
        self._editor.open(None)
        self._workspace.set_summary(self.key, Summary(problem=str(error)))
        self.photo_changed.emit(None, str(error))
        self.moved.emit()

    def _prepare_neighbours(self) -> None:
        document = self._editor.document
        room = MAX_PIXELS // (document.width * document.height) if document else len(AHEAD)
        for offset in AHEAD[1:room]:
            if key := self._listing.neighbour(self.key, offset):
                self._prepare(offset, self._workspace.folder / key)

    def _trim_heap(self) -> None:
        self._workers.prefetch.submit(trim_heap, lambda _: trim_heap(), rank=len(AHEAD))

    def _prepare(self, offset: int, path: Path) -> None:
        run = partial(_prepare, self._photos, path, self._editor.model)
        # A photo that fails is reported when it is shown.
        self._workers.prefetch.submit(offset, run, fail=lambda _: None, rank=AHEAD.index(offset))


def _prepare(photos: PhotoCache, path: Path, model: Model, job: Job) -> None:
    photos.load(path)
    job.checkpoint()
    photos.prepare(path, model)
