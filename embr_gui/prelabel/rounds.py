"""Pre-labelling the folder in the background, and again as more photos are accepted."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint
from embr_engine.base.wording import counted
from embr_engine.decision.steering import Steering
from embr_engine.folder.frames_to_label import FIRST_FRAMES
from embr_engine.networks.cues import DeepCues
from embr_engine.project.document import Document
from embr_engine.project.store import DocumentFile, Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES
from embr_engine.tasks.task import Model
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.long_jobs import PRELABELLING
from embr_gui.jobs.worker import Job
from embr_gui.prelabel.drafts import Draft, DraftPass
from embr_gui.prelabel.teacher import Teacher
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.folder.prelabelling import Learned

PAUSE_MS = 1500  # after a photo is accepted: it may be taken back, or another may follow
SHOW_QUEUE = "Show the queue"
FIRST_MASKS = "Label every object on about five photos"
FIRST_POSES = f"Label every animal on about {FIRST_FRAMES} frames"


@dataclass
class _Round:
    """Learning, and then one pass over the folder."""

    drafts: DraftPass
    cues: DeepCues | None
    is_asked_for: bool
    began: float = field(default_factory=time.monotonic)
    # Labelling gets as long as learning took, or it might never get a turn.
    may_end_at: float = math.inf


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

        app, cues = self._app, self._app.editor.depths.cues
        this = self._round = _Round(self._begin(), cues, is_asked_for)
        self._learned_from = taught_by(app.workspace.summaries)
        this.drafts.job.step(
            partial(_learn, this, app.workspace.keys),
            partial(self._begin_labelling, this),
            partial(self._give_up, this),
            uses_networks=cues is not None,
            after_saves=True,
        )

    def paste(self) -> None:
        """One pass with the pasting model in use, all of it with the same settings."""
        app, setting = self._app, self._app.editor.settings[SCENES.kind]
        model = setting.wanted
        if model.needs_networks and not model.is_deep:
            raise EmbrError(f"{model} needs deep cues: switch to them under Candidates → Cues.")
        drafts, summaries = self._begin(), dict(app.workspace.summaries)
        self._round = None
        offers = {SHOW_QUEUE: self._offers[SHOW_QUEUE]}

        def label(planned: tuple[list[str], Draft]) -> None:
            drafts.run(*planned, model.is_deep, finish)

        def finish() -> None:
            self._report(drafts, self._outcome(drafts), offers if drafts.labelled else {})

        plan = partial(_plan_pasting, drafts.store, summaries, model, setting.steering_for(model))
        drafts.job.step(plan, label)

    def _begin(self) -> DraftPass:
        store = writable_store(self._app)
        self._teacher.stop()
        self._notices.withdraw(PRELABELLING)
        job = self._app.jobs.start(PRELABELLING, lambda: self._report_stop(drafts))
        drafts = DraftPass(self._app, job, store, self.is_held)
        return drafts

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
        is_early = not self._round or time.monotonic() < self._round.may_end_at
        if self.is_running and is_early:
            self._pause.start()
        else:
            self._start_again()

    def _start_again(self) -> None:
        self._notices.guard(partial(self.start, is_asked_for=False))

    def _follow_classes(self) -> None:
        """A model must not bring back a class that was renamed or deleted meanwhile."""
        earlier, self._names = self._names, set(self._app.workspace.classes.names)
        if earlier - self._names and self._round and self._round.drafts.job.is_running:
            self._start_again()

    def _give_up(self, this: _Round, error: Exception) -> None:
        from embr_engine.folder.prelabelling import NothingToLearnError

        if isinstance(error, NothingToLearnError):
            this.drafts.job.end()
            offers = {"Choose a photo for me": self._teacher.go}
            first = FIRST_POSES if self._app.editor.task is POSES else FIRST_MASKS
            text = f"{error} {first}, and accept each with Enter. It begins after the first."
            self._report(this.drafts, text, offers)
        else:
            self._learned_from = None
            this.drafts.job.fail(error)

    def _begin_labelling(self, this: _Round, lesson: tuple["Learned", set[str], list[str]]) -> None:
        from embr_engine.folder.prelabelling import learned_draft

        learned, taught, keys = lesson
        if learned.poses:
            self.use_learned_poses(this.drafts.store)
        self._learned_from = taught | (self._learned_from or set())
        this.may_end_at = 2 * time.monotonic() - this.began

        def draft(file: DocumentFile, checkpoint: Checkpoint) -> Document | None:
            def compute(label: Callable) -> object:
                return label(checkpoint)

            return learned_draft(learned, self._app.workspace.classes, file, compute)

        this.drafts.run(keys, draft, this.cues is not None, partial(self._finish, this, learned))

    def _finish(self, this: _Round, learned: "Learned") -> None:
        first, *advice = learned.lines()
        lines = f"{first} {self._outcome(this.drafts)}", *(advice if this.is_asked_for else ())
        self._report(this.drafts, text := "\n".join(lines), self._offers)
        self._teacher.offer(text, self._offers)

    def _outcome(self, drafts: DraftPass) -> str:
        if drafts.labelled:
            return f"Pre-labelled {counted(drafts.labelled, 'photo')}."
        if self.is_frozen():
            return "Drafts stay as they are until their sample is judged or discarded."
        return "No photo needed new pre-labels."

    def _report_stop(self, drafts: DraftPass) -> None:
        self._learned_from = None
        photos = counted(drafts.labelled, "photo")
        text = f"Stopped. Pre-labelled {photos}. Start it again to go on from there."
        self._report(drafts, text, {})

    def _report(self, drafts: DraftPass, text: str, offers: Mapping[str, Callable]) -> None:
        self._notices.show_news(text, offers, PRELABELLING)
        if problems := drafts.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()


def _plan_pasting(
    store: Store, summaries: Mapping[str, Summary], model: Model, steering: Steering, _: Job
) -> tuple[list[str], Draft]:
    """On the worker, where the imports do not stall the window."""
    from embr_engine.folder.scene_drafts import keys_to_paste, scene_draft

    return keys_to_paste(store, summaries), partial(scene_draft, model, steering)


def _learn(this: _Round, keys: Sequence[str], handle: Job) -> tuple["Learned", set[str], list[str]]:
    """With the photos that it learned from, and those to label: first any that have no labels."""
    from embr_engine.folder.examples import summarise
    from embr_engine.folder.next_photos import is_untouched, taught_by
    from embr_engine.folder.prelabelling import keys_to_label, learn_folder

    store, progress = this.drafts.store, partial(this.drafts.job.report, handle)
    summaries = summarise(store, keys, progress)
    free = [key for key in keys_to_label(store, summaries) if is_untouched(summaries[key])]
    free.sort(key=lambda key: (summaries[key].status != "new", -(summaries[key].risk or 0)))
    learned = learn_folder(store, summaries, this.cues, this.drafts.problems, progress)
    return learned, taught_by(summaries), free
