"""Which objects want a zoomed pass. That depends on their problems, so the solver is asked."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.problem import Problem
from embr_gui.jobs.requests import Subject
from embr_gui.jobs.solver import Rank

if TYPE_CHECKING:
    from embr_gui.state.app_state import Studio


class ZoomQueue(QObject):
    changed = Signal()
    failed = Signal(object, object)  # the scope and the error

    def __init__(self, studio: "Studio") -> None:
        super().__init__(studio)
        self.waiting: list[tuple[Subject, Problem]] = []
        self._studio = studio
        self._asked: Subject | None = None

    def update(self) -> None:
        deep = [each for each in self._studio.editor.unfinished_subjects() if each.cues]
        self.waiting = [pair for pair in self.waiting if pair[0] in deep]
        known = [subject for subject, _ in self.waiting]
        subject = next((each for each in deep if each not in known), None)
        if subject != self._asked:
            self._asked, worker = subject, self._studio.workers.solver
            worker.cancel("zoom")
            if subject:
                run = partial(self._studio.solver.problem_to_zoom, subject)
                hear, fail = partial(self._hear, subject), partial(self.failed.emit, subject.scope)
                worker.submit("zoom", run, hear, fail, Rank.PREVIEW)

    def _hear(self, subject: Subject, problem: Problem | None) -> None:
        if problem is None:
            self._studio.photos.keep_zoom(subject, None)
        else:
            self.waiting.append((subject, problem))
        self.changed.emit()
