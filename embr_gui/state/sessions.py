"""The photos visited lately, each kept until its pending answers are found and on disk."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.imaging.image import image_size
from embr_engine.project.document import Document
from embr_engine.project.store import DocumentFile, Store, UnreadableError
from embr_engine.tasks.task import NoAnswerError
from embr_gui.jobs.requests import SolveRequest
from embr_gui.jobs.solver import Priority, SolverJobs
from embr_gui.jobs.worker import Worker
from embr_gui.state.autosave import Autosave
from embr_gui.state.session import Session

PAUSE_MS = 150  # a slider in motion requests an answer at every step: wait for it to rest

HISTORIES_KEPT = 40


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

    def abandon(self, session: Session) -> None:
        """Its objects stay pending, unless something waits for them."""
        if all(awaited is not session for awaited, _ in self._waiting):
            for request in list(session.step.requests.values()):
                session.land(request, None)

    def _submit(self) -> None:
        for session in self._watched:
            for object_id, request in session.step.requests.items():
                if (slot := (session, object_id)) not in self._running:
                    self._running[slot] = request
                    must_wait = request.problem_key.task in self._solver.warming
                    self._worker.submit(
                        slot,
                        partial(self._solver.fulfil, request),
                        partial(session.land, request),
                        partial(self._give_up, session, request),
                        Priority.LATER if must_wait else Priority.FINISH,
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


class Sessions(QObject):
    changed = Signal(object)  # a session

    def __init__(self, parent: QObject, autosave: Autosave, answer_queue: AnswerQueue) -> None:
        super().__init__(parent)
        self._autosave, self._answer_queue = autosave, answer_queue
        self._by_path: dict[Path, Session] = {}  # the latest visited is last

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._by_path.values()))

    def get(self, path: Path) -> Session | None:
        return self._by_path.get(path)

    def open(self, store: Store, key: str) -> Session:
        """The photo's session, brought up to date with the disk. Raises if it is no photo."""
        path = store.photo_path(key)
        session = self.get(path)
        if session is None or session.file is None or not self._is_busy(session):
            try:
                file = store.open(key)
            except UnreadableError as error:
                session = self.open_unsaved(path)
                session.obstacle = str(error)
                return session
            if session is None or session.file is None:
                session = self._adopt(Session(self, path, file.document, file))
            else:
                _take_file(session, file)
        self._by_path[path] = self._by_path.pop(path)
        return session

    def to_write(self, store: Store, key: str) -> Session | None:
        """The session, if any, through which a job must change that photo. Its file may have
        changed since it was on show, as while another folder or a single photo was open."""
        session = self.get(store.photo_path(key))
        if session is None or session.file is None:
            return None
        if not self._is_busy(session):
            _take_file(session, store.open(key))
        return session

    def open_unsaved(self, path: Path) -> Session:
        """An empty document that is never written."""
        width, height = image_size(path)
        return self._adopt(Session(self, path, Document(width=width, height=height)))

    def trim(self) -> None:
        """Call once the editor has moved to the latest session."""
        latest = list(self._by_path.values())[-HISTORIES_KEPT:]
        kept = set(latest)
        for session in self.findChildren(Session):
            if session.file is None and session not in latest[-1:]:  # a sample that was left
                self._answer_queue.abandon(session)
            if session not in kept and not self._is_busy(session):
                if self.get(session.path) is session:
                    del self._by_path[session.path]
                session.setParent(None)
                session.discard()

    def _is_busy(self, session: Session) -> bool:
        return bool(session.step.requests) or not self._autosave.is_saved(session)

    def _adopt(self, session: Session) -> Session:
        session.changed.connect(self._note_change)
        self._by_path.pop(session.path, None)
        self._by_path[session.path] = session
        return session

    def _note_change(self, session: Session) -> None:
        self._autosave.watch(session)
        self._answer_queue.watch(session)
        self.changed.emit(session)


def _take_file(session: Session, file: DocumentFile) -> None:
    if file.document == session.document:
        session.file, file.document = file, session.document
    else:
        session.restart(file)
