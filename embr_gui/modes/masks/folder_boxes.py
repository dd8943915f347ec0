"""Turning all the folder's boxes into masks in the background, and taking that back."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.wording import counted
from embr_engine.folder.box_masks import BoxMasks, find_box_masks
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MASKS
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.widgets.notices import Notices

TITLE = "Boxes to masks"
UNDO_TITLE = "Masks back to boxes"


@dataclass
class _Round:
    """One pass over some photos, either way."""

    store: Store
    waiting: deque[str]
    find: Callable[[str, Job], BoxMasks | None]  # on the worker
    is_undo: bool = False
    uses_networks: bool = False
    done: int = 0
    changed: int = 0  # photos
    missed: int = 0  # boxes
    problems: list[str] = field(default_factory=list)


class FolderBoxes:
    """Stopping keeps the photos that are done, and starting again goes on with the rest."""

    def __init__(self, app: AppState, notices: Notices, show_queue: Callable[[], None]) -> None:
        self._app, self._notices, self._show_queue = app, notices, show_queue
        self._made: dict[str, list[BoxMasks]] = {}  # by photo, the oldest first
        app.workspace.store_changed.connect(self._made.clear)

    @property
    def is_running(self) -> bool:
        return bool(self._app.jobs.find(TITLE) or self._app.jobs.find(UNDO_TITLE))

    @property
    def can_undo(self) -> bool:
        return bool(self._made) and not self.is_running

    def start(self) -> None:
        """From the photo on show onwards, with the model and settings in use."""
        app, setting = self._app, self._app.editor.settings[MASKS.kind]
        store, model, here = self._writable_store(), setting.wanted, app.navigator.key
        steering, keys = setting.steering_for(model), deque(app.workspace.summaries)
        keys.rotate(-keys.index(here) if here in app.workspace.summaries else 0)

        def find(key: str, job: Job) -> BoxMasks | None:
            has_shapes = store.summary(key).shapes  # the list may not have been read yet
            return (
                find_box_masks(store, key, model, steering, job.checkpoint) if has_shapes else None
            )

        self._run(TITLE, _Round(store, keys, find, uses_networks=model.is_deep))

    def undo(self) -> None:
        if self.can_undo:
            keys = deque(key for key, rounds in self._made.items() for _ in rounds)
            self._run(UNDO_TITLE, _Round(self._writable_store(), keys, self._last, is_undo=True))

    def _last(self, key: str, job: Job) -> BoxMasks:
        return self._made[key][-1]

    def _writable_store(self) -> Store:
        if (store := self._app.workspace.store) is None:
            raise EmbrError("Open a folder first.")
        if not store.is_writable or self._app.autosave.failures:
            raise EmbrError("This folder’s annotations cannot be saved at present.")
        return store

    def _run(self, title: str, this: _Round) -> None:
        self._notices.withdraw(TITLE)
        self._next(self._app.jobs.start(title, partial(self._report, this, "Stopped. ")), this)

    def _next(self, job: LongJob, this: _Round) -> None:
        if not this.waiting:
            job.end()
            self._report(this)
            return
        job.progress = job.title, this.done, this.done + len(this.waiting)
        key = this.waiting.popleft()
        keep = partial(self._keep, job, this, key)
        work = partial(_attempt, this.find, key)
        job.step(work, keep, uses_networks=this.uses_networks, after_saves=True)

    def _keep(
        self, job: LongJob, this: _Round, key: str, found: BoxMasks | EmbrError | None
    ) -> None:
        def push(session: Session, document: Document) -> None:
            session.push_status(document, job.title)

        this.done += 1
        try:
            if isinstance(found, EmbrError):
                raise found
            if found:
                change = found.revert if this.is_undo else found.apply
                is_changed = bool(self._app.workspace.rewrite(this.store, key, change, push))
                this.changed += is_changed
                self._note(this, key, found, is_changed)
        except EmbrError as error:
            this.problems.append(str(error))
            if isinstance(error, UnwritableError):
                this.waiting.clear()
        self._next(job, this)

    def _note(self, this: _Round, key: str, found: BoxMasks, is_changed: bool) -> None:
        if this.is_undo:
            self._made[key].pop()
            if not self._made[key]:
                del self._made[key]
            return
        this.missed += found.missed
        if is_changed:
            self._made.setdefault(key, []).append(found)

    def _report(self, this: _Round, opening: str = "") -> None:
        photos, offers = counted(this.changed, "photo"), {}
        if this.is_undo:
            text = f"Put the boxes back on {photos}. Masks that you edited or accepted stay."
        elif this.changed:
            text = f"Turned the boxes on {photos} into masks, which wait for your review."
            offers = {"Show the queue": self._show_queue, "Undo": self.undo}
        else:
            is_idle = not (opening or this.missed or this.problems)
            text = "There are no boxes in this folder." if is_idle else "No box became a mask."
        if this.missed:
            text += f" Boxes in which nothing was found stay boxes: {this.missed:,}."
        self._notices.show_news(opening + text, offers, TITLE)
        if problems := this.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()


def _attempt(find: Callable, key: str, job: Job) -> BoxMasks | EmbrError | None:
    """A bad photo is one photo's problem."""
    try:
        return find(key, job)
    except EmbrError as error:
        return error
