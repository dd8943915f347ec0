"""Find the rest: proposals like the photo's labelled objects, for the user to prune and keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QFrame

from embr_engine.base.wording import counted
from embr_engine.fewshot.learner import DEFAULT_LIKENESS, NO_EXAMPLE, Found
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, ShapeObject
from embr_engine.project.reshaping import as_box_object
from embr_engine.project.shapes import as_polygon_object
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import draw_with_halo
from embr_gui.canvas.pictures import as_picture
from embr_gui.canvas.raster import Raster, edges_of
from embr_gui.canvas.tool import Tool
from embr_gui.canvas.view import View
from embr_gui.jobs.solver import Priority
from embr_gui.jobs.worker import Job
from embr_gui.modes.switch import Modes
from embr_gui.state.app_state import AppState
from embr_gui.state.session import NOTHING, Session
from embr_gui.widgets.controls import Slider, row_of, text_button
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.text import ElidedText, plain_label
from embr_gui.widgets.theme import OUTSIDE, translucent

if TYPE_CHECKING:
    from embr_engine.fewshot.similar import SimilarSearch

TITLE = "Find the rest"
LIKENESSES = 5, 95  # in per cent, as are the next two
FIRST_LIKENESS = round(100 * DEFAULT_LIKENESS)
LIKENESS_STEP = 5
REACH = 4  # on screen: a click this near a proposal is on it
CROSS = 5
DASH = 4
OUTLINE = 0xFFFFFFFF, 0xFF000000  # dashes of both, unlike any class and seen on any photo


@dataclass(frozen=True, eq=False)
class _Proposals:
    found: Sequence[Found] = ()
    numbers: Raster = field(default_factory=lambda: Raster(np.zeros((0, 0), np.int32)))  # from 1


@dataclass(eq=False)
class _Search:
    """Of one photo."""

    session: Session
    cues: DeepCues | None
    asked_of: tuple | None = None  # the objects that the latest request took as examples
    engine: "SimilarSearch | None" = None  # made on the worker
    proposals: _Proposals = field(default_factory=_Proposals)
    dropped: list[PixelMask] = field(default_factory=list)
    is_looking: bool = True


class Finder(QObject):
    changed = Signal()
    toggled = Signal(bool)  # whether it is at work

    def __init__(self, app: AppState, canvas: Canvas, modes: Modes, notices: Notices) -> None:
        super().__init__(app)
        self.search: _Search | None = None
        self.likeness = FIRST_LIKENESS
        self._app, self._canvas, self._modes, self._notices = app, canvas, modes, notices
        self._tool, self._earlier_tool = _FindTool(self, app), canvas.tool
        app.editor.changed.connect(self._follow)
        self.changed.connect(canvas.update)

    @property
    def shown(self) -> list[Found]:
        """What Enter would keep."""
        if self.search is None:
            return []
        dropped, least = set(self.search.dropped), self.likeness / 100
        found = self.search.proposals.found
        return [each for each in found if each.score >= least and each.mask not in dropped]

    def start(self) -> None:
        app, session = self._app, self._app.editor.session
        if self.search or session is None:
            return
        if session.obstacle or not session.document.objects:
            self._notices.show_news(session.obstacle or NO_EXAMPLE, topic=TITLE)
            return
        self._notices.withdraw(TITLE)
        app.editor.deselect()  # or its marker would invite a click
        if self._canvas.tool is not self._tool:
            self._earlier_tool = self._canvas.tool
        self._modes.current.use(self._tool)
        self.search = _Search(session, app.editor.depths.cues if app.encoder.has_networks else None)
        self._follow()
        self.toggled.emit(True)
        self.changed.emit()

    def stop(self) -> bool:
        """Says whether it was at work."""
        if self.search is None:
            return False
        self.search = None
        self._app.workers.solver.cancel(self)
        QTimer.singleShot(0, self, self._give_tool_back)  # another may be taking its place now
        self.toggled.emit(False)
        self.changed.emit()
        return True

    def set_likeness(self, percent: int) -> None:
        self.likeness = min(max(percent, LIKENESSES[0]), LIKENESSES[1])
        self.changed.emit()

    def toggle(self, mask: PixelMask) -> None:
        """Drop a proposal, which tells against those like it too, or bring it back."""
        if search := self.search:
            if mask in search.dropped:
                search.dropped.remove(mask)
            else:
                search.dropped.append(mask)
            self._ask(search)

    def keep(self) -> None:
        """Those on show, which are the ones that the user has seen."""
        from embr_engine.folder.prelabelling import found_object

        search, shown = self.search, self.shown
        if search is None or (search.is_looking and not shown):
            return
        self.stop()
        document, classes = search.session.document, self._app.workspace.classes
        examples = {item.label: item for item in (*document.shapes, *document.masks)}
        objects = [
            _like(found_object(each, number, classes, search.cues), examples.get(each.label))
            for number, each in enumerate(shown, document.next_id())
        ]
        if objects:
            document = document.model_copy(update={"objects": (*document.objects, *objects)})
            self._app.editor.edit(TITLE, document, select=NOTHING)

    def _give_tool_back(self) -> None:
        if self.search is None and self._canvas.tool is self._tool:
            self._modes.current.use(self._earlier_tool)

    def _follow(self) -> None:
        """An example's mask may still be on its way, or be replaced by a better one."""
        if (search := self.search) is None:
            return
        if search.session is not self._app.editor.session:
            self.stop()
        elif (
            not search.session.step.requests and search.asked_of != search.session.document.objects
        ):
            self._ask(search)

    def _ask(self, search: _Search) -> None:
        document = search.session.document
        search.asked_of, search.is_looking = document.objects, True
        work = partial(self._find, search, document, list(search.dropped))
        self._app.workers.solver.submit(self, work, self._take, self._give_up, Priority.PREVIEW)
        self.changed.emit()

    def _find(
        self, search: _Search, document: Document, dropped: list[PixelMask], job: Job
    ) -> _Proposals:
        """On the worker."""
        from embr_engine.fewshot.similar import SimilarSearch
        from embr_engine.folder.examples import known_objects

        if search.engine is None:
            image = self._app.photos.load(search.session.path).image
            search.engine = SimilarSearch(image, search.cues)
        examples = [known for _, known in known_objects(document)]
        found = search.engine.find(examples, dropped, job.checkpoint)
        numbers = np.zeros(document.shape, np.min_scalar_type(len(found)))
        for number, each in enumerate(found, 1):
            numbers[each.mask.window][each.mask.crop()] = number
        return _Proposals(found, Raster(numbers))

    def _take(self, proposals: _Proposals) -> None:
        if search := self.search:
            search.proposals, search.is_looking = proposals, False
            self.changed.emit()

    def _give_up(self, error: Exception) -> None:
        self.stop()
        self._notices.show_error(error, topic=TITLE)


def _like(item: MaskObject, example: NamedObject | None) -> NamedObject:
    """In its example's form and colour, and fixed, since a person has kept it."""
    colour = example.colour if example else item.colour
    form = example.form if isinstance(example, ShapeObject) else None
    shaped: NamedObject = item
    if form in ("box", "polygon"):
        shaped = (as_box_object(item) if form == "box" else as_polygon_object(item)) or item
    return shaped.model_copy(update={"state": "fixed", "colour": colour})


class _FindTool(Tool):
    takes_steps = True
    repeats = False
    cursor = Qt.CursorShape.ArrowCursor

    def __init__(self, finder: Finder, app: AppState) -> None:
        self._finder, self._workspace = finder, app.workspace
        self._layer: tuple[tuple, QPointF, QImage] | None = None

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if mask := self._mask_at(point, view):
            self._finder.toggle(mask)

    def cursor_at(self, point: QPointF, view: View) -> Qt.CursorShape:
        return Qt.CursorShape.PointingHandCursor if self._mask_at(point, view) else self.cursor

    def step(self, offset: int) -> None:
        self._finder.set_likeness(self._finder.likeness + LIKENESS_STEP * offset)

    def confirm(self) -> bool:
        self._finder.keep()
        return True

    def take_back(self) -> bool:
        if (search := self._finder.search) and search.dropped:
            self._finder.toggle(search.dropped[-1])
            return True
        return self.cancel()

    def cancel(self) -> bool:
        self._layer = None
        return self._finder.stop()

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if (search := self._finder.search) is None:
            return
        look = view, search.proposals, self._finder.likeness, tuple(search.dropped)
        if self._layer is None or self._layer[0] != look:
            self._layer = look, *self._render(view, search.proposals)
        painter.drawImage(*self._layer[1:])

        def draw_crosses() -> None:
            for mask in search.dropped:
                centre = view.to_screen(*_centre(mask))
                for arm in QPointF(CROSS, CROSS), QPointF(CROSS, -CROSS):
                    painter.drawLine(centre - arm, centre + arm)

        draw_with_halo(painter, OUTSIDE, 2, draw_crosses)

    def _render(self, view: View, proposals: _Proposals) -> tuple[QPointF, QImage]:
        """All as one picture, so that the slider's cost follows the screen."""
        if (sampled := proposals.numbers.sample(view)) is None:
            return QPointF(), QImage()
        shown, classes = set(map(id, self._finder.shown)), self._workspace.classes
        labels = {each.label for each in proposals.found}
        fills = {label: translucent(classes.colour_of(label), 0.3).rgba() for label in labels}
        table = np.zeros((len(proposals.found) + 1, 3), np.uint32)
        for number, each in enumerate(proposals.found, 1):
            if id(each) in shown:
                table[number] = fills[each.label], *OUTLINE
        numbers, corner = sampled
        rows, columns = np.nonzero(edges := edges_of(numbers))
        parts = edges.astype(np.uint8)
        parts[rows, columns] += (rows // DASH + columns // DASH) % 2 == 1
        picture = as_picture(table[numbers, parts])
        picture.setDevicePixelRatio(view.ratio)
        return corner, picture

    def _mask_at(self, point: QPointF, view: View) -> PixelMask | None:
        """A proposal on show, or one that was dropped."""
        if (search := self._finder.search) is None:
            return None
        masks = [*(each.mask for each in self._finder.shown), *search.dropped]
        reach = REACH / view.zoom
        distances = {mask: _distance(mask, point.x(), point.y(), reach) for mask in masks}
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest and distances[nearest] <= reach + 1 else None


def _centre(mask: PixelMask) -> tuple[float, float]:
    """Its pixel nearest to its middle, so that a mark there lies on it."""
    places = np.argwhere(mask.crop())
    row, column = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
    return mask.left + column + 0.5, mask.top + row + 0.5


def _distance(mask: PixelMask, x: float, y: float, reach: float) -> float:
    """To its nearest pixel. Infinite where its box alone shows that this is out of reach."""
    x, y = x - mask.left, y - mask.top
    if not (-reach <= x <= mask.width + reach and -reach <= y <= mask.height + reach):
        return np.inf
    left, top = max(int(x - reach), 0), max(int(y - reach), 0)
    rows, columns = np.nonzero(mask.crop()[top : int(y + reach) + 1, left : int(x + reach) + 1])
    return float(np.hypot(rows + top + 0.5 - y, columns + left + 0.5 - x).min(initial=np.inf))


class FindBar(QFrame):
    """In place of the hint, while proposals are on show."""

    def __init__(self, finder: Finder) -> None:
        super().__init__()
        self._finder = finder
        self.setProperty("role", "tour")
        self.setFixedHeight(30)
        self.words = ElidedText()
        self.slider = Slider("How alike", *LIKENESSES)
        self.slider.setFixedWidth(130)
        self.slider.setToolTip(
            "To the left proposes more, to the right only the likest (Shift+wheel)"
        )
        self.keep = text_button("Keep (Enter)", finder.keep)
        cancel = text_button("Cancel", finder.stop)
        parts = self.words, plain_label("How alike", "muted"), self.slider, self.keep, cancel
        self.setLayout(row_of(*parts, margins=(14, 0, 8, 0), stretch=self.words))
        self.slider.setValue(finder.likeness)
        self.slider.valueChanged.connect(finder.set_likeness)
        finder.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        search, count = self._finder.search, len(self._finder.shown)
        self.setVisible(search is not None)
        self.slider.setValue(self._finder.likeness)
        self.keep.setEnabled(count > 0)
        if count:
            self.words.show_text(f"Found {counted(count, 'more object')}. Click any that is wrong.")
        elif search and search.is_looking:
            self.words.show_text("Looking for more like these…")
        elif search and search.proposals.found:
            self.words.show_text("None is so alike. Move the slider to the left.")
        else:
            self.words.show_text("Found nothing else like these.")
