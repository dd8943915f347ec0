"""Writes each document after each change, and keeps trying when it cannot."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.project.document import Document
from embr_engine.project.store import ConflictError, DocumentFile
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.session import Session

RETRY_MS = 3000


class Autosave(QObject):
    changed = Signal()
    failures_changed = Signal()
    conflicted = Signal(object, object)  # the session, and the path of a copy of its document

    def __init__(self, parent: QObject, worker: Worker) -> None:
        super().__init__(parent)
        self.failures: dict[Session, str] = {}
        self._worker = worker
        self._unsaved: dict[Session, Document] = {}  # and the latest sent to be written
        self._retry = QTimer(self, singleShot=True, interval=RETRY_MS)
        self._retry.timeout.connect(self.retry)

    @property
    def is_writing(self) -> bool:
        return not self._worker.is_idle

    def is_saved(self, session: Session) -> bool:
        return session not in self._unsaved

    def watch(self, session: Session) -> None:
        """Call after every change of a session."""
        if session.file and session.document is not self._unsaved.get(
            session, session.file.document
        ):
            self.write(session)

    def retry(self) -> None:
        for session in self.failures:
            self.write(session)

    def write(self, session: Session) -> None:
        assert session.file is not None
        self._unsaved[session] = session.document
        self._worker.submit(
            session,
            partial(_save, session.file, session.document),
            partial(self._written, session),
            partial(self._failed, session),
        )
        self.changed.emit()

    def _written(self, session: Session, copy: Path | None) -> None:
        del self._unsaved[session]
        if self.failures.pop(session, None) is not None:
            self.failures_changed.emit()
        if copy:
            self.conflicted.emit(session, copy)
        self.changed.emit()

    def _failed(self, session: Session, error: Exception) -> None:
        self.failures[session] = str(error)
        self._retry.start()
        self.failures_changed.emit()
        self.changed.emit()


def _save(file: DocumentFile, document: Document, job: Job) -> Path | None:
    try:
        file.save(document)
    except ConflictError:
        return file.save_copy(document)
    return None
