"""Giving the photos that nobody has worked on the model's pick, as drafts with a risk."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.wording import counted
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject
from embr_engine.project.store import ConflictError, Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.scenes.task import SCENES
from embr_engine.tasks.task import Model
from embr_gui.commands.review import ReviewCommands
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.state.session import HistoryStep, Session
from embr_gui.widgets.notices import Notices

PRELABELLING = "Pre-labelling"

Outcome = tuple[Document, Document] | EmbrError | None  # before and after; None if it was left


@dataclass
class _Round:
    """One pass over the folder, all of it with the same settings."""

    job: LongJob
    store: Store
    model: Model
    steering: Steering
    waiting: deque[str]
    total: int
    labelled: int = 0
    problems: list[str] = field(default_factory=list)


class Prelabelling:
    def __init__(self, app: AppState, review: ReviewCommands, notices: Notices) -> None:
        self._app, self._review, self._notices = app, review, notices

    def start(self) -> None:
        """From the photo on show onwards, since those are the next to be looked at."""
        app, setting = self._app, self._app.editor.settings[SCENES.kind]
        model = setting.wanted
        if model.needs_networks and not model.is_deep:
            raise EmbrError(f"{model} needs deep cues: switch to them under Candidates → Cues.")
        summaries, here = app.workspace.summaries, app.navigator.key
        keys = deque(summaries)
        keys.rotate(-keys.index(here) if here in summaries else 0)
        keys = deque(key for key in keys if _may_be_free(summaries[key]))
        store = writable_store(app)
        job = app.jobs.start(PRELABELLING, lambda: self._report(this, is_stopped=True))
        this = _Round(job, store, model, setting.steering_for(model), keys, len(keys))
        self._notices.withdraw(PRELABELLING)
        job.when(lambda: app.is_settled, partial(self._next, this))

    def _next(self, this: _Round) -> None:
        if not this.waiting:
            this.job.end()
            self._report(this, is_stopped=False)
            return
        this.job.progress = PRELABELLING, this.total - len(this.waiting), this.total
        key = this.waiting.popleft()
        keep = partial(self._keep, this, key)
        this.job.step(partial(_label, this, key), keep, uses_networks=this.model.is_deep)

    def _keep(self, this: _Round, key: str, outcome: Outcome) -> None:
        try:
            if isinstance(outcome, EmbrError):
                raise outcome
            if outcome:
                this.labelled += self._store(this.store, key, *outcome)
        except ConflictError:
            pass  # somebody has begun work on it this very moment
        except EmbrError as error:
            this.problems.append(str(error))
            if isinstance(error, UnwritableError):
                this.waiting.clear()
        self._next(this)

    def _store(self, store: Store, key: str, before: Document, after: Document) -> bool:
        def push(session: Session, document: Document) -> None:
            session.push("Pre-label", HistoryStep(document), None)

        sessions, rewrite = self._app.sessions, self._app.workspace.rewrite
        if sessions.get(store.photo_path(key)) and sessions.open(store, key).history.canRedo():
            return False
        return bool(rewrite(store, key, lambda now: after if now == before else None, push))

    def _report(self, this: _Round, is_stopped: bool) -> None:
        text = f"Pre-labelled {counted(this.labelled, 'photo')}."
        if is_stopped:
            text = f"Stopped. {text}"
        elif not (this.labelled or this.problems):
            text = "Every photo has work on it already, so none was pre-labelled."
        is_shown = self._app.listing.is_queue
        offers = {"Show the queue": self._review.show_queue} if this.labelled else {}
        self._notices.show_news(text, {} if is_shown else offers, PRELABELLING)
        if problems := this.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")
        self._app.workspace.listed.emit()


def _may_be_free(summary: Summary) -> bool:
    """Only the document itself can say for sure."""
    is_guess = summary.status == "draft" and summary.scene in ("pending", "picked")
    return is_guess or summary.status == "new"


def _label(this: _Round, key: str, job: Job) -> Outcome:
    """A bad photo is one photo's problem, while a bad model ends the round."""
    try:
        before = this.store.open(key).document
        if not (before.is_prelabelled or (before.status == "new" and not before.objects)):
            return None
        image = load_image(this.store.photo_path(key))
    except EmbrError as error:
        return error
    scene = before.scene or SceneObject(id=before.next_id())
    if not (scene.pinned or scene.removed):
        scene = scene.model_copy(update={"source": "model"})
    draft = before.model_copy(update={"status": "draft"}).with_object(scene)
    after = solve_objects(this.model, image, draft, [scene.id], this.steering, job.checkpoint)
    return before, after
