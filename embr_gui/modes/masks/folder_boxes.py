"""Turning all the folder's boxes into masks in the background."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.wording import counted
from embr_engine.folder.box_masks import BoxMasks, find_box_masks
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MASKS
from embr_gui.commands.all import Commands
from embr_gui.commands.folder_edits import GradualEdit
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

TITLE = "Boxes to masks"


@dataclass
class _Round:
    """One pass over the photos."""

    store: Store
    waiting: deque[str]
    find: Callable[[str, Job], BoxMasks | None]  # on the worker
    uses_networks: bool
    made: GradualEdit
    done: int = 0
    missed: int = 0  # boxes
    problems: list[str] = field(default_factory=list)


class FolderBoxes:
    """Stopping keeps the photos that are done, and starting again goes on with the rest."""

    def __init__(self, app: AppState, commands: Commands, notices: Notices) -> None:
        self._app, self._commands, self._notices = app, commands, notices

    @property
    def is_running(self) -> bool:
        return bool(self._app.jobs.find(TITLE))

    def start(self) -> None:
        """From the photo on show onwards, with the model and settings in use."""
        app, setting = self._app, self._app.editor.settings[MASKS.kind]
        store, model, here = writable_store(app), setting.wanted, app.navigator.key
        steering, keys = setting.steering_for(model), deque(app.workspace.summaries)
        keys.rotate(-keys.index(here) if here in app.workspace.summaries else 0)

        def find(key: str, job: Job) -> BoxMasks | None:
            has_shapes = store.summary(key).shapes  # the list may not have been read yet
            return (
                find_box_masks(store, key, model, steering, job.checkpoint) if has_shapes else None
            )

        this = _Round(store, keys, find, model.is_deep, self._commands.folder_edits.begin(TITLE))
        self._next(app.jobs.start(TITLE, partial(self._report, this, "Stopped. ")), this)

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
        this.done += 1
        try:
            if isinstance(found, EmbrError):
                raise found
            if found:
                self._commands.folder_edits.rewrite(this.made, this.store, key, found.apply)
                this.missed += found.missed
        except EmbrError as error:
            this.problems.append(str(error))
            if isinstance(error, UnwritableError):
                this.waiting.clear()
        self._next(job, this)

    def _report(self, this: _Round, opening: str = "") -> None:
        photos, offers = counted(len(this.made.edits), "photo"), {}
        if this.made.edits:
            text = f"Turned the boxes on {photos} into masks, which wait for your review."
            offers = {"Show the queue": self._commands.review.show_queue}
        else:
            is_idle = not (opening or this.missed or this.problems)
            text = "There are no boxes in this folder." if is_idle else "No box became a mask."
        if this.missed:
            text += f" Boxes in which nothing was found stay boxes: {this.missed:,}."
        if this.store.folder == self._app.workspace.folder:  # or Undo would reach into another
            self._commands.folder_edits.end(this.made, opening + text, offers)
        if problems := this.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()


def _attempt(find: Callable, key: str, job: Job) -> BoxMasks | EmbrError | None:
    """A bad photo is one photo's problem."""
    try:
        return find(key, job)
    except EmbrError as error:
        return error
