"""What to say and offer when annotations cannot be read or written."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.project.document import Document
from embr_engine.project.places import remember_place, suggested_place
from embr_engine.project.store import Store
from embr_gui.shell.notices import Notices
from embr_gui.state.session import Session
from embr_gui.state.studio import Studio


class Safekeeping(QObject):
    place_wanted = Signal()  # the user would like to choose where annotations go

    def __init__(self, studio: Studio, notices: Notices) -> None:
        super().__init__(studio)
        self._studio, self._notices = studio, notices
        self._failure = ""
        studio.autosave.changed.connect(self._report_failure)
        studio.autosave.conflicted.connect(self._resolve_conflict)
        studio.navigator.moved.connect(self.report_obstacle)
        studio.editor.refused.connect(self.report_obstacle)

    def check_folder(self) -> None:
        store = self._studio.workspace.store
        if store and not store.is_writable:
            self._notices.show_error(
                f"{store.folder} is read-only, so its annotations need another place.",
                {
                    "Keep them in my data folder": lambda: self.relocate(
                        suggested_place(store.folder)
                    ),
                    "Choose a place…": self.place_wanted.emit,
                },
                topic="saving",
            )

    def save_now(self) -> None:
        self._studio.autosave.retry()
        self._studio.when_settled(self._report_saved)

    def _report_saved(self) -> None:
        self._failure = ""
        self._report_failure()
        if not self._failure and self._studio.workspace.store:
            self._notices.show_news("Everything is saved. EMBR saves after each edit.")

    def relocate(self, place: Path) -> None:
        """Keep this folder's annotations in ``place`` from now on."""
        studio, workspace = self._studio, self._studio.workspace
        if workspace.store is None:
            return
        remember_place(workspace.folder, place)
        store = workspace.store = Store(workspace.folder)
        for session in studio.sessions:
            if session.file and (key := workspace.key_of(session)):
                session.file = store.open(key)
                if session.file.document != session.document:
                    studio.autosave.write(session)
        workspace.save_classes()
        self._notices.show_news(f"The annotations are now kept in {place}.", topic="saving")
        self.check_folder()

    def report_obstacle(self) -> None:
        session = self._studio.editor.session
        if session and session.obstacle:
            offer = {"Set it aside and start afresh": self._set_aside}
            self._notices.show_error(session.obstacle, offer, topic="obstacle")
        else:
            self._notices.withdraw("obstacle")

    def _set_aside(self) -> None:
        store, key = self._studio.workspace.store, self._studio.navigator.key
        if store and key:
            kept = store.set_aside(key)
            self._studio.navigator.go_to(key)
            self._notices.show_news(f"The old annotations are kept as {kept}.")

    def _report_failure(self) -> None:
        failure = next(iter(self._studio.autosave.failures.values()), "")
        if failure == self._failure:
            return
        self._failure = failure
        if failure:
            offers = {"Keep them elsewhere…": self.place_wanted.emit}
            text = f"Your work is not saved yet, and EMBR keeps trying. {failure}"
            self._notices.show_error(text, offers, topic="saving")
        else:
            self._notices.show_news("Your work is saved now.", topic="saving")

    def _resolve_conflict(self, session: Session, copy: Path) -> None:
        mine = session.document
        self._notices.show_error(
            f"The annotations of {session.path.name} were changed elsewhere, perhaps in another "
            f"window. That version is now shown, and yours is kept as {copy}.",
            {"Use mine": partial(self._restore, session.path, mine)},
            topic="conflict",
        )
        session.restart(Store(session.path.parent).open(session.path.name))

    def _restore(self, path: Path, mine: Document) -> None:
        studio = self._studio
        session = studio.sessions.get(path)
        if session and session.file and (key := studio.workspace.key_of(session)):
            studio.navigator.go_to(key)
            kept = session.file.save_copy(session.document)
            studio.editor.edit("Use my version", mine, is_work=False)
            self._notices.show_news(f"The other version is kept as {kept}.")
