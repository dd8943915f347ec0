"""The tour that teaches labelling on the sample. A step ends when the user has done it."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Literal

from PySide6.QtWidgets import QWidget

from embr_engine.project.document import Document
from embr_gui.commands.opening import Opener
from embr_gui.modes.bookmark import Bookmark
from embr_gui.modes.switch import Modes
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.tour_bar import TourBar

Subject = Literal["cards", "class", "objects", "folder"]
Subjects = Mapping[Subject, QWidget]


@dataclass(frozen=True)
class Lesson:
    line: str
    subject: Subject | None = None  # the part of the window that it points at
    # How much of it the document shows. The lesson is done when that grows.
    achieved: Callable[[Document], Set[object]] = lambda document: set()


def _names(document: Document) -> set[object]:
    return {(item.id, item.label) for item in document.masks}


LESSONS = (
    Lesson(
        "The blue dot is one click, and each card is something that it may mean. "
        "Point at the cards, and click one.",
        "cards",
        lambda document: {item.mask for item in document.masks if item.state == "fixed"},
    ),
    Lesson(
        "Mend the mask on the photo: a left click adds, and a right click removes. "
        "{undo} undoes anything.",
        None,
        lambda document: {mark for item in document.masks for mark in item.marks},
    ),
    Lesson("Name it: press C, type a class such as “astronaut”, and press Enter.", "class", _names),
    Lesson(
        "Press N to start the next object, and click the black helmet.",
        None,
        lambda document: {item.id for item in document.masks if item.marks},
    ),
    Lesson(
        "A new object takes the last class. Name this one “helmet”. "
        "Each class then has a key, under the photo.",
        "class",
        _names,
    ),
    Lesson(
        "Often a box is enough. Press {box}, drag one around the shuttle, and name it. "
        "B goes back to masks.",
        None,
        lambda document: (
            {item.label for item in document.objects} - {item.label for item in document.masks}
        ),
    ),
    Lesson(
        "A mask’s risk is the error to expect, so check the riskiest first. "
        "Then press Enter to accept the photo.",
        "objects",
        lambda document: {True} if document.status == "accepted" else set(),
    ),
    Lesson(
        "Now open your own folder. Accept five photos, and {prelabel} labels the rest. "
        "{export} exports, and F1 lists the keys.",
        "folder",
    ),
)
KEYS = {"undo": "Ctrl+Z", "box": "Shift+R", "prelabel": "Ctrl+L", "export": "Ctrl+E"}


class LabellingTour(TourBar):
    def __init__(self, app: AppState, modes: Modes, opener: Opener, subjects: Subjects) -> None:
        super().__init__()
        self._app, self._modes, self._opener, self._subjects = app, modes, opener, subjects
        self._bookmark: Bookmark | None = None
        self._had: Set[object] = set()
        app.editor.changed.connect(self._follow)
        app.workspace.listed.connect(self._follow)

    def start(self) -> None:
        bookmark = self._close() or Bookmark(self._app, self._modes, self._opener)
        self._modes.open_sample()  # first, so that no folder remembers the change of mode
        self._modes.choose(self._modes["mask"])
        self._modes.current.tool_actions[0].trigger()
        self._bookmark = bookmark
        self.toggled.emit(True)
        self.go_to(0)

    def end(self) -> None:
        if bookmark := self._close():
            self._app.editor.open(None)
            bookmark.restore()

    def go_to(self, place: int) -> None:
        lesson = LESSONS[place]
        line = lesson.line.format(**{use: key_name(key) for use, key in KEYS.items()})
        self.narrate(place, len(LESSONS), line, lesson.subject and self._subjects[lesson.subject])
        self._had = self._achieved()

    def _achieved(self) -> Set[object]:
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
