"""What to say and offer when annotations cannot be read or written."""

import shutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.project.document import Document
from embr_engine.project.opening import open_folder
from embr_engine.project.places import remember_place, remembered_places, suggested_place
from embr_engine.project.store import PhotoChangedError, Store
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.state.autosave import Autosave
from embr_gui.state.editor import Editor
from embr_gui.state.navigator import Navigator
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.notices import Notices, Offers


class Recovery(QObject):
    place_wanted = Signal()  # the user would like to choose where annotations go

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        navigator: Navigator,
        sessions: Sessions,
        autosave: Autosave,
        jobs: JobRunner,
        notices: Notices,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._navigator = editor, workspace, navigator
        self._sessions, self._autosave, self._jobs = sessions, autosave, jobs
        self._notices = notices
        self._failure = ""
        autosave.failures_changed.connect(self._report_failure)
        autosave.conflicted.connect(self._resolve_conflict)
        navigator.moved.connect(self.report_obstacle)
        editor.refused.connect(self.report_obstacle)

    def check_folder(self) -> None:
        store = self._workspace.store
        if self._autosave.failures:
            self._report_again()
        elif store and not store.is_writable:
            text = f"{store.folder} is read-only, so its annotations need another place."
            self._notices.show_error(text, self._other_places(), topic="saving")

    def _other_places(self) -> Offers:
        folder = self._workspace.folder
        return {
            "Keep them in my data folder": lambda: self.relocate(suggested_place(folder)),
            "Choose a place…": self.place_wanted.emit,
        }

    def save_now(self) -> None:
        self._autosave.retry()
        self._jobs.when_settled(self._report_saved)

    def _report_saved(self) -> None:
        self._report_again()
        if not self._failure and self._workspace.store:
            self._notices.show_news(
                "Everything is saved. EMBR saves after each edit.", topic="saving"
            )

    def relocate(self, place: Path) -> None:
        """Keep this folder's annotations in ``place`` from now on."""
        if store := self._workspace.store:
            self._jobs.run_modal("Move", lambda _: _move_place(store, place), self._adopt_place)

    def _adopt_place(self, place: Path | None) -> None:
        if place is None:
            return
        workspace = self._workspace
        workspace.use_store(store := Store(workspace.folder))
        for session in self._sessions:
            if session in self._autosave.failures and (key := workspace.key_of(session)):
                self._notices.guard(partial(self._save_anew, session, store, key))
        self._navigator.reread()
        workspace.redo_unsaved_class_edits()
        self._notices.show_news(f"The annotations are now kept in {place}.", topic="place")
        self._notices.withdraw("saving")
        self.check_folder()

    def _save_anew(self, session: Session, store: Store, key: str) -> None:
        file = store.open(key)
        if session.file and file.document != session.file.document:
            file.save_copy(file.document, "replaced")  # the place had a version of its own
        session.file = file
        self._autosave.write(session)

    def report_obstacle(self) -> None:
        session = self._editor.session
        if session and session.obstacle:
            text, offer = session.obstacle, {"Set it aside and start afresh": self._set_aside}
            if self._can_keep_labels():
                text = (
                    f"{session.path.name} was replaced, rotated or edited after it was labelled. "
                    "Its labels may no longer fit, and are neither shown nor exported for now."
                )
                offer = {"Keep the labels": self._keep, "Set them aside": self._set_aside}
            self._notices.show_error(text, offer, topic="obstacle")
        else:
            self._notices.withdraw("obstacle")

    def _can_keep_labels(self) -> bool:
        store, key = self._workspace.store, self._navigator.key
        try:
            if store and key:
                store.open(key)
        except EmbrError as error:
            return isinstance(error, PhotoChangedError) and error.can_keep
        return False

    def _keep(self) -> None:
        store, key = self._workspace.store, self._navigator.key
        if store and key:
            store.keep_labels(key)
            self._navigator.go_to(key)
            self._notices.show_news("The labels are kept. Check that they fit.")

    def _set_aside(self) -> None:
        store, key = self._workspace.store, self._navigator.key
        if store and key:
            kept = store.set_aside(key)
            self._navigator.go_to(key)
            self._notices.show_news(f"The old annotations are kept as {kept}.")

    def _report_again(self) -> None:
        self._failure = ""
        self._report_failure()

    def _report_failure(self) -> None:
        failures = self._autosave.failures
        failure = next(iter(failures.values()), "")
        if failure == self._failure:
            return
        self._failure = failure
        if failure:
            text = f"Your annotations are not saved yet, and EMBR keeps trying. {failure}"
            if any(map(self._workspace.key_of, failures)):
                self._notices.show_error(text, self._other_places(), topic="saving")
            else:
                advice = "Open their folder again to keep them in another place."
                self._notices.show_error(f"{text} {advice}", topic="saving")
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
        try:
            session.restart(Store(session.path.parent).open(session.path.name))
        except EmbrError as error:
            session.file, session.obstacle = None, str(error)
            self._notices.show_error(f"{error} Your version is kept as {copy}.", topic="conflict")

    def _restore(self, path: Path, mine: Document) -> None:
        session = self._sessions.get(path)
        if session and session.file and (key := self._workspace.key_of(session)):
            self._navigator.go_to(key)
            kept = session.file.save_copy(session.document)
            self._editor.edit("Use my version", mine, is_work=False)
            self._notices.show_news(f"The other version is kept as {kept}.")


def _move_place(store: Store, place: Path) -> Path:
    """Documents beside the photos stay readable, but those of an earlier place must come along."""
    place = place.resolve()
    earlier = remembered_places().get(store.folder)
    if earlier and earlier != place and earlier.is_dir():
        if place.is_relative_to(earlier):
            raise EmbrError(f"{place} is inside the present place. Choose another.")
        with naming_failures("copy the annotations to", place):
            shutil.copytree(earlier, place, copy_function=_copy_if_absent, dirs_exist_ok=True)
    remember_place(store.folder, place)
    open_folder(Store(store.folder))  # now the moves can be written
    return place


def _copy_if_absent(source: str, target: str) -> None:
    if not Path(target).exists():
        shutil.copyfile(source, target)
