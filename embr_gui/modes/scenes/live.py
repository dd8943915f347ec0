"""The labelling on show, which may be newer than the stored one: its selection and colours."""

import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QObject, Signal

from embr_engine.formats.voc import PASCAL_CLASSES
from embr_engine.project.document import Document
from embr_engine.project.shapes import outlined_masks
from embr_engine.tasks.scenes.task import SCENES
from embr_gui.jobs.worker import Worker
from embr_gui.modes.scenes.layout import Entry, Layout, Point, candidate_layout, stored_layout
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import SceneProblem


# In the order of PASCAL's classes, so that those which often meet look unlike. None is yellow.
SPARE_COLOURS = (
    *("#5aa9ff", "#3ddc84", "#ff9d2e", "#19c3c9", "#b8f27c", "#ff7a1a", "#3f6fff"),
    *("#ffb36b", "#2ec4ff", "#b07cff", "#a9744f", "#7d5cff", "#1fae8a", "#c9a6ff"),
    *("#ff4f87", "#2fae3b", "#e8e8f2", "#0f8f9c", "#d95cf0", "#9db4d6"),
)


class ClassColours:
    def __init__(self, workspace: Workspace, sessions: Sessions) -> None:
        self._workspace = workspace
        sessions.changed.connect(self._adopt_accepted)

    def of(self, name: str) -> str:
        known = (entry.colour for entry in self._workspace.classes.classes if entry.name == name)
        return next(known, None) or _own_colour(name)

    def adopt(self, names: Iterable[str]) -> None:
        """Into the folder's classes, where each keeps the colour that it is shown in."""
        colours = {name: self.of(name) for name in names}
        self._workspace.add_classes(colours, colours)

    def _adopt_accepted(self, session: Session) -> None:
        """Until a photo is accepted, its classes may be only the model's guesses."""
        scene, is_accepted = session.document.scene, session.document.status == "accepted"
        if scene and is_accepted and scene.state == "fixed" and self._workspace.key_of(session):
            self.adopt(segment.label for segment in (*scene.pinned, *scene.pasted))


def _own_colour(name: str) -> str:
    number = PASCAL_CLASSES.index(name) if name in PASCAL_CLASSES else zlib.crc32(name.encode())
    return SPARE_COLOURS[number % len(SPARE_COLOURS)]


def problem_of(gallery: GalleryState) -> "SceneProblem":
    return cast("SceneProblem", gallery.search_result.problem)


class LiveScene(QObject):
    """A solve replaces every segment, so the selection is a place, and whatever lies there."""

    changed = Signal()

    def __init__(self, editor: Editor, search: SearchController, worker: Worker) -> None:
        super().__init__(editor)
        self.layout: Layout | None = None
        self.preview: Layout | None = None  # of the hovered card
        self.problem: SceneProblem | None = None  # the photo's latest, also between two solves
        self._editor, self._search, self._worker = editor, search, worker
        self._session: Session | None = None
        self._place: Point | None = None
        self._source: object = None  # what the layout is, or is about to be, made from
        self._stored_pick: object = None  # the card that a stored layout stands for
        self._previewed: object = None
        for signal in (self._editor.changed, self._search.changed, self._search.hover_changed):
            signal.connect(self._refresh)

    @property
    def gallery(self) -> GalleryState | None:
        return self._search.gallery if self._editor.task is SCENES else None

    @property
    def rows(self) -> list[Entry]:
        """The segments that show, front first."""
        return list(self.layout.middles)[::-1] if self.layout else []

    @property
    def selected(self) -> Entry | None:
        return self.layout.at(*self._place) if self.layout and self._place else None

    def aim_at(self, place: Point | None) -> None:
        """Select what will lie there in the layout that an edit is about to bring."""
        self._place = place

    def select_at(self, place: Point | None) -> None:
        self._place = place
        self.changed.emit()

    def select(self, entry: Entry | None) -> None:
        self.select_at(self.layout.middles.get(entry) if self.layout and entry else None)

    def select_neighbour(self, offset: int) -> None:
        """Down the list by ``offset`` rows. Without a selection, its first."""
        rows, selected = self.rows, self.selected
        row = rows.index(selected) + offset if selected else 0
        if 0 <= row < len(rows):
            self.select(rows[row])

    def _refresh(self) -> None:
        editor, gallery = self._editor, self.gallery
        before = self.layout, self.preview, self.problem
        if editor.session is not self._session:
            self._session, self.problem, self._place = editor.session, None, None
            self._clear()
        if gallery:
            self.problem = problem_of(gallery)
        self._follow_hover(gallery)
        document = editor.document
        if document is None or not (document.scene or editor.task is SCENES):
            self._clear()
        elif not (editor.task is SCENES and document.scene and document.scene.state == "pending"):
            self._show_stored(document)
        elif gallery:
            card = gallery.answer
            if card is not None and (source := _source(gallery, card)) != self._source:
                self._show_card(gallery, card, source)
        elif self._source is None:
            self._show_stored(document)
        if before != (self.layout, self.preview, self.problem):
            self.changed.emit()

    def _clear(self) -> None:
        self._worker.cancel(self)
        self.layout = self._source = None

    def _follow_hover(self, gallery: GalleryState | None) -> None:
        card = self._search.hovered
        if gallery is None or card is None:
            self.preview = self._previewed = None
        elif (source := _source(gallery, card)) != self._previewed:
            self._previewed, self.preview = source, _layout(gallery, card)

    def _show_card(self, gallery: GalleryState, card: int, source: object) -> None:
        """Until a new search is heard from, its old pick is on show already."""
        if gallery.is_complete or source != self._stored_pick:
            self._worker.cancel(self)
            self._source, self._stored_pick, self.layout = source, None, _layout(gallery, card)

    def _show_stored(self, document: Document) -> None:
        scene, gallery = document.scene, self.gallery
        is_pick = scene and scene.state == "picked"
        self._stored_pick = _source(gallery, gallery.pick) if gallery and is_pick else None
        objects = [(item.id, item.label, item.mask) for item in outlined_masks(document)]
        if (source := [scene and (scene.pinned, scene.pasted), objects]) != self._source:
            self._source = source
            self._worker.submit(
                self, lambda job: stored_layout(document, job.checkpoint), self._keep
            )

    def _keep(self, layout: Layout) -> None:
        self.layout = layout
        self.changed.emit()


def _source(gallery: GalleryState, card: int) -> object:
    return gallery.search_result.problem, gallery.labelling(card).tobytes()


def _layout(gallery: GalleryState, card: int) -> Layout:
    document = gallery.search_result.problem_key.document
    return candidate_layout(problem_of(gallery), gallery.labelling(card), document)
