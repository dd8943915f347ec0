"""Everything behind the window, put together."""

import gc
import sys
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal
from threadpoolctl import threadpool_limits

from embr_engine.tasks.task import Task
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.solver import SolverJobs
from embr_gui.jobs.worker import Job, Precedence, Threads
from embr_gui.state.autosave import Autosave
from embr_gui.state.collector import Collector
from embr_gui.state.editor import Editor
from embr_gui.state.encoder import Encoder, LookAhead
from embr_gui.state.navigator import Listing, Navigator
from embr_gui.state.requesting import Depths
from embr_gui.state.search import SearchController
from embr_gui.state.sessions import AnswerQueue, Sessions
from embr_gui.state.workspace import Workspace

# A repaint takes the GIL back many times, and by default would wait 5 ms for it each time.
SWITCH_SECONDS = 0.0002
MAX_SOLVER_WAIT_SECONDS = 2.0
MAX_ENCODER_WAIT_SECONDS = 60.0


class AppState(QObject):
    failed = Signal(object)

    def __init__(self, parent: QObject, tasks: Sequence[Task]) -> None:
        super().__init__(parent)
        sys.setswitchinterval(SWITCH_SECONDS)
        self._collector = Collector(self)
        self.workers = workers = Threads(self)
        self.photos = PhotoCache()
        self.solver = solver = SolverJobs(self.photos)
        self.editor = Editor(self, tasks, Depths(self.photos))
        self._warmed: set[Task] = set()
        self.editor.mode_changed.connect(self._warm_up_new_mode)  # before anything is solved
        self.search = SearchController(self.editor, solver, workers.solver)
        self.answer_queue = AnswerQueue(self, solver, workers.solver)
        self.autosave = Autosave(self, workers.saver)
        self.sessions = Sessions(self, self.autosave, self.answer_queue)
        self.workspace = Workspace(self, self.sessions, workers)
        self.listing = Listing(self.workspace)
        self.navigator = Navigator(
            self.workspace, self.listing, self.sessions, self.editor, self.photos, workers
        )
        ahead = LookAhead(self.editor, self.workspace, self.listing, self.navigator)
        self.encoder = Encoder(self.editor, self.photos, solver, workers, ahead)
        self.search.deep_failed.connect(self.encoder.give_up)
        solving = Precedence(self._is_solving, MAX_SOLVER_WAIT_SECONDS)
        encoding = Precedence(self.encoder.is_computing, MAX_ENCODER_WAIT_SECONDS)
        workers.encoder.yields_to = [solving]
        self.jobs = JobRunner(
            self, workers.folder, [solving, encoding], self.encoder, lambda: self.is_settled
        )
        self.editor.is_lent = lambda: self.jobs.modal is not None
        self.jobs.modal_ended.connect(self.encoder.review_soon)
        self.workspace.store_changed.connect(self.jobs.end_background_jobs)
        for part in (workers, self.workspace, self.encoder, self.jobs):
            part.failed.connect(self.failed)

    @property
    def is_settled(self) -> bool:
        """Whether every answer is stored, and every write has ended, well or not."""
        return self.answer_queue.is_idle and not self.autosave.is_writing

    @property
    def owes_work(self) -> bool:
        """Whether stopping now would lose something. The sample's mask is no loss."""
        is_writing = self.autosave.is_writing or not self.workers.pictures.is_idle
        return is_writing or self.answer_queue.owes_work

    def warm_up(self) -> None:
        if (task := self.editor.task) not in self._warmed:
            self._warmed.add(task)
            self.workers.prefetch.submit(task.kind, partial(self._warm_up, task), rank=-1)

    def shut_down(self) -> None:
        self.jobs.end_background_jobs()
        self.workers.stop()
        self.jobs.shut_down()
        self._collector.shut_down()

    def _is_solving(self) -> bool:
        return self.workers.solver.is_working or bool(self.solver.warming)

    def _warm_up_new_mode(self) -> None:
        if self.editor.task not in self._warmed:
            self.solver.warming.add(self.editor.task)
            self.warm_up()

    def _warm_up(self, task: Task, job: Job) -> None:
        try:
            task.warm_up()
        finally:
            self.solver.warming.discard(task)
        # The matrices are small, and BLAS's helpers would spin on the GUI thread's core.
        threadpool_limits(1, "blas")
        # Otherwise each full collection walks every imported module, and stalls all threads.
        gc.freeze()
