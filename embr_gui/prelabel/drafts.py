"""One pass over the folder, which saves a model's labels as drafts where nobody has worked."""

from collections.abc import Callable, Iterable
from functools import partial

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.progress import Checkpoint
from embr_engine.project.document import Document
from embr_engine.project.store import ConflictError, DocumentFile, Store
from embr_engine.project.summary import Summary
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.state.session import NOTHING, HistoryStep

AHEAD = 3  # the photos that the user comes to next go first

Draft = Callable[[DocumentFile, Checkpoint], Document | None]
"""Runs on a worker. None leaves the photo as it is."""

_Outcome = tuple[DocumentFile, Document] | EmbrError | None


class DraftPass:
    """While ``is_held``, no photo changes."""

    def __init__(
        self, app: AppState, job: LongJob, store: Store, is_held: Callable[[], bool]
    ) -> None:
        self.job, self.store = job, store
        self.labelled = 0
        self.problems: list[str] = []
        self._app, self._is_held = app, is_held

    def run(
        self, keys: Iterable[str], draft: Draft, uses_networks: bool, finish: Callable[[], None]
    ) -> None:
        self._waiting = dict.fromkeys(keys)
        self._total = len(self._waiting)
        self._draft, self._uses_networks, self._finish = draft, uses_networks, finish
        self._next()

    def _next(self) -> None:
        app, job, waiting = self._app, self.job, self._waiting
        if not waiting:
            job.end()
            self._finish()
            return
        job.progress, here = (job.title, self._total - len(waiting), self._total), app.navigator.key
        near = here, *(app.listing.neighbour(here, offset + 1) for offset in range(AHEAD))
        key = next(key for key in (*near, next(iter(waiting))) if key in waiting)
        assert key is not None
        del waiting[key]

        def keep(outcome: _Outcome) -> None:
            job.when(lambda: not self._is_held(), partial(self._keep, key, outcome))

        work = partial(_label, self.store, key, self._draft)
        job.step(work, keep, uses_networks=self._uses_networks, after_saves=True)

    def _keep(self, key: str, outcome: _Outcome) -> None:
        try:
            if isinstance(outcome, EmbrError):
                raise outcome
            if outcome:
                self.labelled += self._save(key, *outcome)
        except ConflictError:
            pass  # somebody has begun work on it meanwhile
        except EmbrError as error:
            self.problems.append(str(error))
            if isinstance(error, UnwritableError):
                self._waiting.clear()
        self._next()

    def _save(self, key: str, file: DocumentFile, document: Document) -> bool:
        """On the GUI thread, so that no edit comes between the check and the writing."""
        app, before = self._app, file.document
        if app.sessions.get(file.photo) is None:
            file.save(document)
            app.workspace.set_summary(key, Summary.of(document))
            return True
        session = app.sessions.open(self.store, key)
        # Whoever is looking at pre-labels may be about to accept them, so those stay.
        is_seen = session is app.editor.session and before.status != "new"
        if is_seen or session.document != before or session.obstacle or session.history.canRedo():
            return False
        session.push("Pre-label", HistoryStep(document), NOTHING)
        return True


def _label(store: Store, key: str, draft: Draft, job: Job) -> _Outcome:
    """A bad photo is one photo's problem."""
    try:
        file = store.open(key)
        if (document := draft(file, job.checkpoint)) is None or document == file.document:
            return None
        file.serialise(document)  # the slow part of saving, which the file then remembers
    except EmbrError as error:
        return error
    return file, document
