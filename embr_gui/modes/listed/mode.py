"""Opening a candidates file, and the little that can be done with one."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.project.document import Document
from embr_gui.canvas.tool import Tool
from embr_gui.jobs.worker import Job
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.listed.adapter import ListedAdapter
from embr_gui.modes.listed.overlay import ListedCards, ListedOverlay
from embr_gui.modes.listed.task import (
    LISTED,
    NO_FILE,
    CandidateList,
    ListedModel,
    ListedObject,
    check_photo,
    find_photo,
    read_list,
)
from embr_gui.panels.mode import Controls, GeneratorChoice, Wording
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import make_action

FILES = "Candidates (*.npz);;All files (*)"
ARRAYS = "NumPy arrays (*.npy)"
HINT = "A candidates file, read-only. Point at a card to see it, or drag T, M and α."
GENERATORS = [GeneratorChoice(NO_FILE.generator, "The file", "It lists the candidates.", None)]
WORDING = Wording(
    title="File",
    noun="candidate",
    invitation="The candidates of a file appear here.",
    welcome=HINT,
)


class _Look(Tool):
    hint = HINT
    cursor = Qt.CursorShape.ArrowCursor


class ListedMode(Mode):
    """It has no tab until a file is open."""

    task = LISTED
    wording = WORDING
    adapter = ListedAdapter()
    is_editable = False
    overlay: ListedOverlay

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context)
        self._opener = opener = context.commands.opener
        self._photo = Path()
        self.controls = Controls(LISTED, GENERATORS, LISTED.temperature_range, picks=PLAIN_PICKS)
        self.cards = ListedCards()
        self.overlay = ListedOverlay(self._editor, context.app.search, context.canvas)
        self.set_tools(("Look", "", "", _Look()))
        self.file_actions = [make_action(self, "Save this one…", self._ask_to_save, "Ctrl+Shift+S")]
        opener.candidates_named.connect(self.open)
        opener.opened.connect(self._release_photo)

    def ask_file(self) -> None:
        if path := dialogs.ask_file(self._canvas, "Open a candidates file", Path.home(), FILES):
            self.open(path)

    def open(self, path: Path) -> None:
        workspace, session = self._app.workspace, self._app.editor.session
        folder, keys, shown = workspace.folder, workspace.keys, [session.path] if session else []

        def read(job: Job) -> tuple[CandidateList, Path | None]:
            source = read_list(path.absolute())
            open_photos = [*shown, *(folder / key for key in keys)]
            return source, find_photo(source, open_photos)

        self._notices.show_news(f"Reading {path.name}…", topic="listed")
        fail = partial(self._notices.show_error, topic="listed")
        # In the opener's slot, so that what was asked for last is what opens.
        self._app.workers.folder.submit("open", read, self._place, fail, rank=-1)

    def _ask_to_save(self) -> None:
        if shown := self.overlay.drawing:
            suggestion = shown.source.path.with_name(f"{shown.source.path.stem}-pick.npy")
            if path := dialogs.ask_to_save(self._canvas, "Save the candidate", suggestion, ARRAYS):
                save = partial(_save_array, path, shown.source.answer(shown.card))
                self._app.workers.pictures.submit(
                    path, save, lambda _: self._notices.show_news(f"Saved {path}.")
                )

    def _release_photo(self) -> None:
        """In its folder, the photo has its own document again."""
        workspace, sessions = self._app.workspace, self._app.sessions
        session = sessions.get(self._photo)
        if workspace.store and session and not session.file and (key := workspace.key_of(session)):
            with suppress(EmbrError):  # it is reported when that photo is next shown
                sessions.open(workspace.store, key)

    def _place(self, found: tuple[CandidateList, Path | None]) -> None:
        source, photo = found
        self._notices.withdraw("listed")
        title = f"Choose the photo of {source.path.name}{source.image and f', {source.image}'}"
        photo = photo or dialogs.ask_file(self._canvas, title, source.path.parent, dialogs.IMAGES)
        if photo:
            show = partial(self._show, source, photo.absolute())
            self._app.jobs.when_settled(partial(self._notices.guard, show))

    def _show(self, source: CandidateList, photo: Path) -> None:
        check_photo(source, photo)
        app, editor, kind = self._app, self._app.editor, LISTED.kind

        def furnish(document: Document) -> Document:
            item = ListedObject(
                label=source.path.name.encode(errors="replace").decode(), file=source
            )
            return document.model_copy(update={"objects": (item,)})

        editor.open(None)
        app.workspace.show(photo.parent, None, [])  # a folder must not remember this mode
        count = source.steering.candidates
        self.controls = Controls(LISTED, GENERATORS, source.temperature_range, count, PLAIN_PICKS)
        self.cards = ListedCards(source)
        self._photo = photo
        editor.settings[kind].use(ListedModel(steering=source.steering), None)
        editor.settings[kind].steering = source.steering
        editor.set_kind(kind)
        self.replaced.emit()
        self._opener.open_sample(photo, furnish)


def _save_array(path: Path, array: np.ndarray, job: Job) -> None:
    with naming_failures("write", path), open_atomically(path) as file:
        np.save(file, array)
