"""The labelling that is on show, which may be newer than the stored one, and its selection."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from embr_engine.project.document import Document
from embr_gui.modes.scenes.layout import Entry, Layout, Point, candidate_layout, stored_layout
from embr_gui.modes.scenes.task import TASK, problem_of
from embr_gui.state.app_state import AppState
from embr_gui.state.gallery import GalleryState
from embr_gui.state.session import Session

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import SceneProblem


class LiveScene(QObject):
    """A solve replaces every segment, so the selection is a place, and whatever lies there."""

    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.layout: Layout | None = None
        self.preview: Layout | None = None  # of the hovered card
        self.problem: SceneProblem | None = None  # the photo's latest, also between two solves
        self._editor, self._search = app.editor, app.search
        self._worker = app.workers.display
        self._session: Session | None = None
        self._place: Point | None = None
        self._source: object = None  # what the layout is, or is about to be, made from
        self._stored_pick: object = None  # the card that a stored layout stands for
        self._previewed: object = None
        for signal in (self._editor.changed, self._search.changed, self._search.hover_changed):
            signal.connect(self._refresh)

    @property
    def gallery(self) -> GalleryState | None:
        return self._search.gallery if self._editor.task is TASK else None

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
        editor, gallery, before = (
            self._editor,
            self.gallery,
            (self.layout, self.preview, self.problem),
        )
        if editor.session is not self._session:
            self._session, self.problem, self._place = editor.session, None, None
            self._clear()
        if gallery:
            self.problem = problem_of(gallery)
        self._follow_hover(gallery)
        document = editor.document
        if document is None or not (document.scene or editor.task is TASK):
            self._clear()
        elif not (editor.task is TASK and document.scene and document.scene.state == "pending"):
            self._show_stored(document)
        elif gallery:
            card = gallery.pick if gallery.overrides.choice is None else gallery.chosen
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
        objects = [(item.id, item.label, item.mask) for item in document.masks]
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
