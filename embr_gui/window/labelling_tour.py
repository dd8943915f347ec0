"""The tour that teaches labelling on the sample. A step ends when the user has done it."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from embr_engine.project.document import Document
from embr_gui.commands.opening import Opener
from embr_gui.modes.bookmark import Bookmark
from embr_gui.modes.switch import Modes
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.tour_bar import TourBar


@dataclass(frozen=True)
class Lesson:
    line: str
    # How much of it the document shows. The lesson is done when that grows.
    achieved: Callable[[Document], set[object]] = lambda document: set()


LESSONS = (
    Lesson(
        "The blue dot is one click. Each card on the right is something that it may mean. "
        "Point at them, then click one.",
        lambda document: {item.mask for item in document.masks if item.state == "fixed"},
    ),
    Lesson(
        "To mend a mask, click the photo: the left button adds, and the right removes. Try it.",
        lambda document: {mark for item in document.masks for mark in item.marks},
    ),
    Lesson(
        "Give it a class: press C, type a name, and press Enter.",
        lambda document: {item.label for item in document.masks},
    ),
    Lesson(
        "Press N for the next object, and click the helmet. {undo} undoes anything.",
        lambda document: {item.id for item in document.masks if item.marks},
    ),
    Lesson(
        "The risk beside an object is the error to expect, so check the riskiest. "
        "Then press Enter to accept the photo.",
        lambda document: {True} if document.status == "accepted" else set(),
    ),
    Lesson(
        "Now open your own folder ({folder}). Accept five photos, and Review → Pre-label does "
        "the rest. In a video, T follows your objects.",
    ),
)


class LabellingTour(TourBar):
    def __init__(self, app: AppState, modes: Modes, opener: Opener, hint: QWidget) -> None:
        super().__init__(hint)
        self._app, self._modes, self._opener = app, modes, opener
        self._bookmark: Bookmark | None = None
        self._had: set[object] = set()
        app.editor.changed.connect(self._follow)
        app.workspace.listed.connect(self._follow)

    def start(self) -> None:
        bookmark = self._close() or Bookmark(self._app, self._modes, self._opener)
        self._modes.open_sample()  # first, so that no folder remembers the change of mode
        self._modes.choose(self._modes["mask"])
        self._bookmark = bookmark
        self.go_to(0)

    def end(self) -> None:
        if bookmark := self._close():
            self._app.editor.open(None)
            bookmark.restore()

    def go_to(self, place: int) -> None:
        keys = {"undo": key_name("Ctrl+Z"), "folder": key_name("Ctrl+U")}
        self.narrate(place, len(LESSONS), LESSONS[place].line.format(**keys))
        self._had = self._achieved()

    def _achieved(self) -> set[object]:
        document = self._app.editor.document
        return LESSONS[self.place].achieved(document) if document else set()

    def _follow(self) -> None:
        if self._bookmark is None:
            return
        if self._app.workspace.store or self._app.editor.kind != "mask":
            self._close()  # the user has gone on to something else
        elif self._achieved() - self._had:
            self.go_to(self.place + 1)

    def _close(self) -> Bookmark | None:
        bookmark, self._bookmark = self._bookmark, None
        if bookmark:
            self.give_way()
        return bookmark
