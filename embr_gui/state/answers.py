"""Works out the stored answers of pending objects, on screen or not."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer

from embr_engine.tasks.task import NoAnswerError
from embr_gui.jobs.requests import SolveRequest
from embr_gui.jobs.solver import Priority, SolverJobs
from embr_gui.jobs.worker import Worker
from embr_gui.state.session import Session

PAUSE_MS = 150  # a slider in motion requests an answer at every step: wait for it to rest


class AnswerQueue(QObject):
    def __init__(self, parent: QObject, solver: SolverJobs, worker: Worker) -> None:
        super().__init__(parent)
        self._solver, self._worker = solver, worker
        self._watched: set[Session] = set()
        self._running: dict[tuple[Session, int], SolveRequest] = {}
        self._waiting: list[tuple[Session, Callable[[], None]]] = []
        self._timer = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._timer.timeout.connect(self._submit)

    @property
    def is_idle(self) -> bool:
        return not self._watched

    @property
    def owes_work(self) -> bool:
        return bool(self._waiting) or any(session.file for session in self._watched)

    def watch(self, session: Session) -> None:
        """Call after every change of a session."""
        for slot, request in list(self._running.items()):
            if slot[0] is session and session.step.requests.get(slot[1]) is not request:
                del self._running[slot]
                self._worker.cancel(slot)
        if session.step.requests:
            self._watched.add(session)
            self._timer.start()
            return
        self._watched.discard(session)
        ready = [callback for awaited, callback in self._waiting if awaited is session]
        self._waiting = [pair for pair in self._waiting if pair[0] is not session]
        for callback in ready:
            callback()

    def when_settled(self, session: Session, callback: Callable[[], None]) -> None:
        """Call back once the session has no request left, which may be now."""
        self._waiting.append((session, callback))
        self.watch(session)
        self._submit()

    def _submit(self) -> None:
        for session in self._watched:
            for object_id, request in session.step.requests.items():
                if (slot := (session, object_id)) not in self._running:
                    self._running[slot] = request
                    self._worker.submit(
                        slot,
                        partial(self._solver.fulfil, request),
                        partial(session.land, request),
                        partial(self._give_up, session, request),
                        Priority.FINISH,
                    )

    def _give_up(self, session: Session, request: SolveRequest, error: Exception) -> None:
        step, object_id = session.step, request.problem_key.object_id
        if not isinstance(error, NoAnswerError):
            self._worker.failed.emit(error)
        elif step.requests.get(object_id) is request:
            requests = {key: each for key, each in step.requests.items() if each is not request}
            document = step.document.without_object(object_id)
            session.amend(replace(step, document=document, requests=requests))
        session.land(request, None)
