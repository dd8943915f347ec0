"""Pre-labelling the folder in the background, and again as more photos are accepted."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.wording import counted
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.store import ConflictError, DocumentFile, Store
from embr_engine.project.summary import Summary
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.modes.scenes.prelabelling import PRELABELLING
from embr_gui.prelabel.teacher import Teacher
from embr_gui.state.app_state import AppState
from embr_gui.state.session import NOTHING, HistoryStep
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.folder.prelabelling import Learned

PAUSE_MS = 1500  # after a photo is accepted: it may be taken back, or another may follow
AHEAD = 3  # the photos that the user comes to next go first
WILL_BEGIN = "Pre-labelling begins once you accept a photo."

Outcome = tuple[DocumentFile, Document] | EmbrError | None  # None if the photo is to stay as it is


@dataclass
class _Round:
    """Learning, and then one pass over the folder."""

    job: LongJob
    store: Store
    cues: DeepCues | None
    is_asked_for: bool
    began: float = field(default_factory=time.monotonic)
    learned: "Learned | None" = None
    may_end_at: float = 0  # labelling gets as long as learning took, or it might never get a turn
    waiting: dict[str, None] = field(default_factory=dict)
    total: int = 0
    labelled: int = 0
    problems: list[str] = field(default_factory=list)


class Prelabeller(QObject):
    """Once started, it follows the folder until it is stopped or another is opened."""

    def __init__(
        self, app: AppState, teacher: Teacher, notices: Notices, offers: Mapping[str, Callable]
    ) -> None:
        super().__init__(app)
        self.is_held: Callable[[], bool] = lambda: False  # then no photo changes for now
        self.is_frozen: Callable[[], bool] = lambda: False  # by a sample: nothing is learned again
        self.use_learned_poses: Callable[[Store], None] = lambda store: None
        self._app, self._teacher, self._notices, self._offers = app, teacher, notices, offers
        self._round: _Round | None = None
        self._learned_from: set[str] | None = None  # None while it does not follow the folder
        self._names: set[str] = set()
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._learn_if_due)
        app.workspace.summary_changed.connect(self._note_status)
        app.workspace.listed.connect(self._pause.start)
        app.workspace.classes_changed.connect(self._follow_classes)
        app.workspace.store_changed.connect(self._forget)

    @property
    def is_running(self) -> bool:
        return self._app.jobs.find(PRELABELLING) is not None

    def start(self, is_asked_for: bool = True) -> None:
        from embr_engine.folder.next_photos import taught_by

        app = self._app
        store, cues = writable_store(app), app.editor.depths.cues
        self._teacher.stop()
        self._notices.withdraw(PRELABELLING)
        self._learned_from = taught_by(app.workspace.summaries)
        job = app.jobs.start(PRELABELLING, self._report_stop)
        this = self._round = _Round(job, store, cues, is_asked_for)
        job.step(
            partial(_learn, this, app.workspace.keys),
            partial(self._begin_labelling, this),
            partial(self._give_up, this),
            uses_networks=cues is not None,
            after_saves=True,
        )

    def freeze(self) -> None:
        """End the round, but go on following the folder."""
        self._app.jobs.end(PRELABELLING)

    @property
    def _is_due(self) -> bool:
        if self._learned_from is None or self.is_frozen():
            return False
        from embr_engine.folder.next_photos import is_worth_learning_again, taught_by

        return is_worth_learning_again(self._learned_from, taught_by(self._app.workspace.summaries))

    def _forget(self) -> None:
        self._learned_from = self._round = None

    def _note_status(self, key: str, earlier: Summary) -> None:
        if self._app.workspace.summaries[key].status == "accepted" != earlier.status:
            self._pause.start()

    def _learn_if_due(self) -> None:
        if not self._is_due:
            return
        this = self._round
        is_early = not (this and this.learned) or time.monotonic() < this.may_end_at
        if self.is_running and is_early:
            self._pause.start()
        else:
            self._start_again()

    def _start_again(self) -> None:
        self._notices.guard(partial(self.start, is_asked_for=False))

    def _follow_classes(self) -> None:
        """A model must not bring back a class that was renamed or deleted meanwhile."""
        earlier, self._names = self._names, set(self._app.workspace.classes.names)
        if earlier - self._names and self._round and self._round.job.is_running:
            self._start_again()

    def _give_up(self, this: _Round, error: Exception) -> None:
        from embr_engine.folder.prelabelling import NothingToLearnError

        if isinstance(error, NothingToLearnError):
            this.job.end()
            offers = {"Choose a photo for me": self._teacher.go}
            self._notices.show_news(f"{error} {WILL_BEGIN}", offers, PRELABELLING)
        else:
            self._learned_from = None
            this.job.fail(error)

    def _begin_labelling(self, this: _Round, lesson: tuple["Learned", set[str], list[str]]) -> None:
        this.learned, taught, keys = lesson
        if this.learned.poses:
            self.use_learned_poses(this.store)
        self._learned_from = taught | (self._learned_from or set())
        this.may_end_at = 2 * time.monotonic() - this.began
        this.waiting, this.total = dict.fromkeys(keys), len(keys)
        self._next(this)

    def _next(self, this: _Round) -> None:
        if not this.waiting:
            self._finish(this)
            return
        app, here = self._app, self._app.navigator.key
        this.job.progress = PRELABELLING, this.total - len(this.waiting), this.total
        near = here, *(app.listing.neighbour(here, offset + 1) for offset in range(AHEAD))
        key = next(key for key in (*near, next(iter(this.waiting))) if key in this.waiting)
        assert key is not None
        del this.waiting[key]

        def keep(outcome: Outcome) -> None:
            this.job.when(lambda: not self.is_held(), partial(self._keep, this, key, outcome))

        work = partial(_label, this, key, app.workspace.classes)
        fail = partial(self._give_up, this)
        this.job.step(work, keep, fail, uses_networks=this.cues is not None, after_saves=True)

    def _keep(self, this: _Round, key: str, outcome: Outcome) -> None:
        try:
            if isinstance(outcome, EmbrError):
                raise outcome
            if outcome:
                this.labelled += self._store(this.store, key, *outcome)
        except ConflictError:
            pass  # somebody has begun work on it meanwhile
        except EmbrError as error:
            this.problems.append(str(error))
            if isinstance(error, UnwritableError):
                this.waiting.clear()
        self._next(this)

    def _store(self, store: Store, key: str, file: DocumentFile, document: Document) -> bool:
        """On the GUI thread, so that no edit comes between the check and the writing."""
        app, before = self._app, file.document
        if app.sessions.get(file.photo) is None:
            file.save(document)
            app.workspace.set_summary(key, Summary.of(document))
            return True
        session = app.sessions.open(store, key)
        # Whoever is looking at pre-labels may be about to accept them, so those stay.
        is_seen = session is app.editor.session and before.status != "new"
        if is_seen or session.document != before or session.obstacle or session.history.canRedo():
            return False
        session.push("Pre-label", HistoryStep(document), NOTHING)
        return True

    def _finish(self, this: _Round) -> None:
        assert this.learned is not None
        this.job.end()
        learned, *advice = this.learned.lines()
        if this.labelled:
            outcome = f"Pre-labelled {counted(this.labelled, 'photo')}."
        elif self.is_frozen():
            outcome = "Drafts stay as they are until their sample is judged or discarded."
        else:
            outcome = "No photo needed new pre-labels."
        text = "\n".join([f"{learned} {outcome}", *(advice if this.is_asked_for else ())])
        self._notices.show_news(text, self._offers, PRELABELLING)
        if problems := this.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()
        self._teacher.offer(text, self._offers)

    def _report_stop(self) -> None:
        self._learned_from = None
        photos = counted(self._round.labelled if self._round else 0, "photo")
        text = f"Stopped. Pre-labelled {photos}. Start it again to go on from there."
        self._notices.show_news(text, topic=PRELABELLING)
        self._app.workspace.listed.emit()


def _learn(this: _Round, keys: Sequence[str], handle: Job) -> tuple["Learned", set[str], list[str]]:
    """With the photos that it learned from, and those to label: first any that have no labels."""
    from embr_engine.folder.examples import summarise
    from embr_engine.folder.next_photos import is_untouched, taught_by
    from embr_engine.folder.prelabelling import keys_to_label, learn_folder

    progress = partial(this.job.report, handle)
    summaries = summarise(this.store, keys, progress)
    free = [key for key in keys_to_label(this.store, summaries) if is_untouched(summaries[key])]
    free.sort(key=lambda key: (summaries[key].status != "new", -(summaries[key].risk or 0)))
    learned = learn_folder(this.store, summaries, this.cues, this.problems, progress)
    return learned, taught_by(summaries), free


def _label(this: _Round, key: str, classes: ClassList, job: Job) -> Outcome:
    """A bad photo is one photo's problem."""
    from embr_engine.base.workers import naming
    from embr_engine.folder.prelabelling import has_labels_of, is_free, prelabelled

    assert this.learned is not None
    try:
        file = this.store.open(key)
        if not is_free(file.document) or has_labels_of(file.document, this.learned):
            return None
        image = load_image(file.photo)
        with naming(file.photo):
            findings = this.learned.label(image, job.checkpoint)
        document = prelabelled(file.document, findings, this.learned, classes)
        file.serialise(document)  # the slow part of saving, which the file then remembers
    except EmbrError as error:
        return error
    return file, document
