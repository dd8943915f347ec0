"""Which objects want a zoomed pass. That depends on their problems, so the solver is asked."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.problem import Problem
from embr_gui.jobs.requests import ProblemKey
from embr_gui.jobs.solver import Priority

if TYPE_CHECKING:
    from embr_gui.state.app_state import AppState


class ZoomQueue(QObject):
    changed = Signal()
    failed = Signal(object, object)  # the scope and the error

    def __init__(self, app: "AppState") -> None:
        super().__init__(app)
        self.waiting: list[tuple[ProblemKey, Problem]] = []
        self._app = app
        self._asked: ProblemKey | None = None

    def update(self) -> None:
        deep = [each for each in self._app.editor.unfinished_problem_keys() if each.cues]
        self.waiting = [pair for pair in self.waiting if pair[0] in deep]
        known = [problem_key for problem_key, _ in self.waiting]
        problem_key = next((each for each in deep if each not in known), None)
        if problem_key != self._asked:
            self._asked, worker = problem_key, self._app.workers.solver
            worker.cancel("zoom")
            if problem_key:
                run = partial(self._app.solver.problem_to_zoom, problem_key)
                hear, fail = (
                    partial(self._hear, problem_key),
                    partial(self.failed.emit, problem_key.encoding_key),
                )
                worker.submit("zoom", run, hear, fail, Priority.PREVIEW)

    def _hear(self, problem_key: ProblemKey, problem: Problem | None) -> None:
        if problem is None:
            self._app.photos.keep_zoom(problem_key, None)
        else:
            self.waiting.append((problem_key, problem))
        self.changed.emit()
