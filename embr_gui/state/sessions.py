"""The photos visited lately. One is let go only when its work is finished and on disk."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.imaging.image import image_size
from embr_engine.project.document import Document
from embr_engine.project.store import Store, UnreadableError
from embr_gui.state.answers import AnswerQueue
from embr_gui.state.autosave import Autosave
from embr_gui.state.session import Session

HISTORIES_KEPT = 40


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
            elif file.document == session.document:
                session.file, file.document = file, session.document
            else:
                session.restart(file)
        self._by_path[path] = self._by_path.pop(path)
        return session

    def open_unsaved(self, path: Path) -> Session:
        """An empty document that is never written."""
        width, height = image_size(path)
        return self._adopt(Session(self, path, Document(width=width, height=height)))

    def trim(self) -> None:
        """Call once the editor has moved to the latest session."""
        kept = set(list(self._by_path.values())[-HISTORIES_KEPT:])
        for session in self.findChildren(Session):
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
