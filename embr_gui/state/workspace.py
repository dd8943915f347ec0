"""The open folder: its photos, what is known of each, and its classes."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.precedence import taking_precedence
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_gui.jobs.worker import Job, Threads
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions

BATCH_SECONDS = 0.4
MAX_SUMMED_AT_ONCE = 500  # objects: a more crowded photo's summary waits until its edit is drawn
LATER_MS = 60
DEFAULT_SPLITS = "train", "val", "test"
NEW = Summary()

# Files saved here earlier are listed among the photos, and may be replaced.
_OUR_NAME = re.compile(r"-(mask|cutout|strokes|labels)(-\d+)?$")


Change = Callable[[Document], Document | None]  # None leaves the document alone


class Workspace(QObject):
    store_changed = Signal()  # before any other news of it
    listed = Signal()  # other photos, or news of many
    summary_changed = Signal(object, object)  # the key, and its earlier summary
    classes_changed = Signal()
    failed = Signal(object)

    def __init__(self, parent: QObject, sessions: Sessions, workers: Threads) -> None:
        super().__init__(parent)
        self.folder = Path()
        self.store: Store | None = None  # None for the sample
        self.keys: Sequence[str] = ()
        self.is_whole_folder = False
        self.summaries: dict[str, Summary] = {}
        self.classes = ClassList()
        self._sessions, self._workers = sessions, workers
        self._fresher: set[str] = set()  # than what the background reading will bring
        self._class_edits: list[Callable[[ClassList], ClassList]] = []  # yet to be written
        self._unread: deque[str] = deque()
        self._unnoted: set[Session] = set()
        self._later = QTimer(self, singleShot=True, interval=LATER_MS)
        self._later.timeout.connect(self._note_the_rest)
        sessions.changed.connect(self._note_change)

    def show(
        self, folder: Path, store: Store | None, keys: Sequence[str], is_whole_folder: bool = False
    ) -> None:
        self.folder, self.keys = folder, keys
        self.is_whole_folder, self._class_edits = is_whole_folder, []
        self.summaries = dict.fromkeys(keys, NEW)
        self.use_store(store)
        self.reread()
        self.listed.emit()

    def use_store(self, store: Store | None) -> None:
        self.store = store
        self.store_changed.emit()

    def reread(self) -> None:
        """Read the classes now, and every photo's summary in the background."""
        self._fresher, self._unread = set(), deque(self.keys if self.store else ())
        self._workers.folder.cancel("summaries")
        if self.store:
            read = partial(_read_summaries, self.store, self._unread, {})
            self._workers.folder.submit("summaries", read, self._take_summaries, rank=2)
        self.reread_classes()

    def reread_classes(self) -> None:
        self.classes = ClassList()
        if self.store:
            try:
                self.classes = self.store.classes()
            except EmbrError as error:
                self.failed.emit(error)
        self.classes_changed.emit()

    @property
    def knows_every_photo(self) -> bool:
        return self.is_whole_folder and not self._unread

    @property
    def dialog_folder(self) -> Path:
        """Where a file dialog starts."""
        return self.folder if self.store else Path.home()

    def labels(self) -> list[str]:
        """The classes, and then any others that objects have."""
        used = set[str]().union(*(summary.labels for summary in self.summaries.values()))
        return list(dict.fromkeys([*self.classes.names, *sorted(used)]))

    def splits(self, with_usual: bool = False) -> list[str]:
        used = {summary.split for summary in self.summaries.values()}
        usual = [split for split in DEFAULT_SPLITS if with_usual or split in used]
        return list(dict.fromkeys([*usual, *sorted(filter(None, used))]))

    def key_of(self, session: Session) -> str | None:
        with suppress(ValueError):
            if (key := session.path.relative_to(self.folder).as_posix()) in self.summaries:
                return key
        return None

    def note(self, session: Session) -> None:
        if key := self.key_of(session):
            obstacle = session.obstacle
            self.set_summary(
                key, Summary(problem=obstacle) if obstacle else Summary.of(session.document)
            )

    def set_summary(self, key: str, summary: Summary) -> None:
        self._fresher.add(key)
        if summary != (earlier := self.summaries[key]):
            self.summaries[key] = summary
            self.summary_changed.emit(key, earlier)

    def set_summaries(self, summaries: dict[str, Summary]) -> None:
        """News of many photos, after which the list is sorted again."""
        self._fresher.update(summaries)
        self.summaries.update(summaries)
        self.listed.emit()

    def rewrite(
        self,
        store: Store,
        key: str,
        change: Change,
        apply: Callable[[Session, Document], None] = Session.amend_document,
    ) -> Document | None:
        """Store a job's result: by ``apply`` in the photo's session, or else on disk.

        Here on the GUI thread, no edit can come between the reading and the writing.
        """
        if session := self._sessions.to_write(store, key):
            if (document := change(session.document)) and document != session.document:
                apply(session, document)
        elif (document := rewrite_file(store, key, change)) and (
            store.folder == self.folder and key in self.summaries
        ):
            self.set_summary(key, Summary.of(document))
        return document

    def add_classes(self, names: Iterable[str], colours: Mapping[str, str] | None = None) -> None:
        names = list(names)
        self.change_classes(lambda classes: classes.with_names(names, colours))

    def change_classes(self, change: Callable[[ClassList], ClassList]) -> None:
        """Only this window's changes are written, so that it undoes none of another's."""
        if (classes := change(self.classes)) == self.classes:
            return
        self.classes = classes
        self.classes_changed.emit()
        if store := self.store:
            unsaved = self._class_edits
            unsaved.append(change)
            write = partial(_edit_classes, store, list(unsaved))
            self._workers.saver.submit(store, write, lambda _: unsaved.clear())

    def redo_unsaved_class_edits(self) -> None:
        """Call once the classes have been read from a place that can be written."""
        unsaved, self._class_edits = self._class_edits, []
        for change in unsaved:
            self.change_classes(change)

    def _note_change(self, session: Session) -> None:
        document, key = session.document, self.key_of(session)
        is_crowded = len(document.objects) > MAX_SUMMED_AT_ONCE
        if is_crowded and key and self.summaries[key].status == document.status:
            self._unnoted.add(session)
            self._later.start()
        else:
            self.note(session)

    @taking_precedence()
    def _note_the_rest(self) -> None:
        while self._unnoted:
            self.note(self._unnoted.pop())

    def _take_summaries(self, batch: dict[str, Summary]) -> None:
        if news := {key: summary for key, summary in batch.items() if key not in self._fresher}:
            self.summaries.update(news)
            self.listed.emit()


def rewrite_file(store: Store, key: str, change: Change) -> Document | None:
    file = store.open(key)
    if (document := change(file.document)) and document != file.document:
        file.save(document)
    return document


def _edit_classes(store: Store, changes: list[Callable[[ClassList], ClassList]], job: Job) -> None:
    store.update_classes(lambda old: reduce(lambda classes, do: do(classes), changes, old))


def _read_summaries(
    store: Store, keys: deque[str], batch: dict[str, Summary], job: Job
) -> dict[str, Summary]:
    """Its state is in its arguments, so that it resumes after yielding to a thumbnail."""
    due = time.monotonic() + BATCH_SECONDS
    while keys:
        job.checkpoint()
        if (summary := store.summary(key := keys.popleft())) != NEW:
            batch[key] = summary
        if time.monotonic() > due:
            job.publish(batch.copy())
            batch.clear()
            due = time.monotonic() + BATCH_SECONDS
    return batch


def refuse_photo(path: Path, session: Session, workspace: Workspace) -> None:
    if not path.exists():
        return
    path = path.resolve()
    is_listed = path.is_relative_to(workspace.folder) and (
        path.relative_to(workspace.folder).as_posix() in workspace.summaries
    )
    if (
        (is_listed and not _OUR_NAME.search(path.stem))
        or Store(path.parent).summary(path.name).status != "new"
        or (session.path.exists() and path.samefile(session.path))
    ):
        raise EmbrError(f"{path} is one of your photos. Choose another name.")
