"""The photo's masks and shapes on the canvas, at a cost that follows the edit and not their number.

All but the selected one are kept as a picture. An edit draws its own corner of it again. Anything
larger is drawn on a worker, and the last picture stands in until then.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, filterfalse
from operator import attrgetter
from typing import cast

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRect, QRectF, QTimer
from PySide6.QtGui import QImage, QPainter

from embr_engine.base.precedence import taking_precedence
from embr_engine.project.objects import Box
from embr_engine.project.reshaping import Region
from embr_engine.tasks.masks.task import MASKS
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.view import View
from embr_gui.jobs.worker import Job, Worker
from embr_gui.modes.masks.figures import MARGIN, Figure, draw_tags, look_of
from embr_gui.modes.overlay import OTHERS_OPACITY
from embr_gui.state.editor import Editor

REACH = 5.0  # on screen: a click this near an outline is on it
FINER = 4
MAX_TAGS = 30  # with more objects in sight, only the large ones are named
MAX_TAGS_OF_A_CLASS = 8  # past these, its colour says it and only its largest is named
LARGE = 70  # on screen
# What may be drawn between two frames: about 10 ms.
MAX_PATCHED_FIGURES = 24
MAX_PATCHED_PIXELS = 1_000_000
FIGURES_PER_CHECKPOINT = 8
MAX_LISTED_AT_ONCE = 500  # an edit of more objects has taken its time already
LATER_MS = 20

Shown = dict[Figure, bool]  # from back to front, and whether each is part of the selection


@dataclass(frozen=True, eq=False)
class _Picture:
    view: View
    opacity: float
    shown: Shown
    image: QImage


class ObjectLayer(QObject):
    def __init__(self, editor: Editor, canvas: Canvas, worker: Worker) -> None:
        super().__init__(canvas)
        self._editor, self._canvas, self._worker = editor, canvas, worker
        self._by_object: dict[int, Figure] = {}  # by Python's ``id`` of the object it holds
        self._figures: list[Figure] = []  # those that show, from back to front
        self._boxes = np.zeros((0, 4))
        self._shown: Shown = {}
        self._source: tuple[object, object] = None, None
        self._picture: _Picture | None = None
        self._is_drawing = False
        self._later = QTimer(self, singleShot=True, interval=LATER_MS)
        self._later.timeout.connect(partial(self._follow, may_wait=False))
        editor.changed.connect(self._follow)

    def at(self, point: QPointF, view: View) -> Figure | None:
        """The smallest object that holds the point, or a small one that is within reach."""
        x, y, reach = point.x(), point.y(), REACH / view.zoom
        near = self.touching((x - reach, y - reach, x + reach, y + reach))
        near.sort(key=lambda figure: -figure.area)
        near.reverse()  # of equals, the one in front comes first
        found = next((figure for figure in near if figure.contains(x, y)), None)
        # Beside an outline, an object is found only if it is a much finer thing than the holder.
        finer = [each for each in near if found is None or each.area < found.area / FINER]
        distances = {figure: figure.distance(x, y) for figure in finer}
        within_reach = [figure for figure in finer if distances[figure] <= reach]
        return min(within_reach, key=distances.__getitem__, default=found)

    def touching(self, box: Box) -> list[Figure]:
        self._catch_up()
        return self._drawn_in(box)

    def within(self, box: Box) -> list[Figure]:
        self._catch_up()
        insets = (self._boxes - box) * (1, 1, -1, -1)
        return self._among(insets.min(axis=1) >= 0)

    def paint(self, painter: QPainter, view: View) -> None:
        self._bring_up_to_date(view, OTHERS_OPACITY * self._canvas.opacity)
        if picture := self._picture:
            was = picture.view
            if was == view:
                painter.drawImage(0, 0, picture.image)
            else:
                corners = QPointF(), QPointF(was.width, was.height)
                start, end = (view.transform.map(was.to_photo(each)) for each in corners)
                painter.drawImage(QRectF(start, end), picture.image)

    def paint_tags(self, painter: QPainter, view: View, selected: Figure | None) -> None:
        sight = _sight(view)
        in_sight = _overlapping(self._boxes, sight)
        sides = (self._boxes[:, 2:] - self._boxes[:, :2]).max(axis=1) * view.zoom
        if np.count_nonzero(in_sight) > MAX_TAGS:
            in_sight &= sides >= LARGE
        rows = np.flatnonzero(in_sight)
        rows = rows[np.argsort(-sides[rows], kind="stable")[:MAX_TAGS]]
        others = [figure for row in rows if (figure := self._figures[row]) in self._shown]
        counts = Counter(figure.item.label for figure in others)
        largest = {figure.item.label: figure for figure in reversed(others)}
        others = [
            figure
            for figure in others
            if counts[label := figure.item.label] <= MAX_TAGS_OF_A_CLASS or largest[label] is figure
        ]
        is_seen = selected and selected.box and _overlapping(np.array([selected.box]), sight)[0]
        draw_tags(painter, view, [selected, *others] if selected and is_seen else others)

    def _among(self, flags: np.ndarray) -> list[Figure]:
        return [self._figures[row] for row in np.flatnonzero(flags)]

    def _drawn_in(self, box: Box) -> list[Figure]:
        return self._among(_overlapping(self._boxes, box))

    def _catch_up(self) -> None:
        if self._later.isActive():
            self._follow(may_wait=False)

    @taking_precedence()
    def _follow(self, *, may_wait: bool = True) -> None:
        editor, (session, document) = self._editor, self._source
        now = editor.document if editor.task is MASKS else None
        if editor.session is not session or now is None:
            self._worker.cancel(self)
            self._picture, self._is_drawing = None, False
        elif may_wait and document and now is not document and self._has_many_new():
            self._later.start()
            return
        self._later.stop()
        if now is not document:
            self._list(cast(list[Region], editor.objects) if now else [])
        self._source = editor.session, now
        shown, item = dict.fromkeys(self._figures, False), editor.item if now else None
        for each in editor.selection if now else ():
            if (figure := self._by_object[id(each)]) in shown:
                shown[figure] = True
        if item:
            shown.pop(self._by_object[id(item)], None)
        if shown != self._shown or list(shown) != list(self._shown):
            self._shown = shown
            self._canvas.redraw_overlay()

    def _has_many_new(self) -> bool:
        return (
            len(set(map(id, self._editor.objects)).difference(self._by_object)) > MAX_LISTED_AT_ONCE
        )

    def _list(self, items: Sequence[Region]) -> None:
        """Each edit comes through here, so only the objects that are new are looked into."""
        known, objects = self._by_object, dict(zip(map(id, items), items, strict=True))
        earlier = {each.item.id: each for each in map(known.pop, known.keys() - objects.keys())}
        for key in filterfalse(known.__contains__, objects):
            item = objects[key]
            figure = earlier.get(item.id)
            if figure is None or look_of(figure.item) != look_of(item):
                figure = Figure(item)
            figure.item, figure.is_shown = item, figure.box is not None and not item.hidden
            known[key] = figure
        figures = list(filter(attrgetter("is_shown"), map(known.__getitem__, objects)))
        if figures != self._figures:
            sides = chain.from_iterable(map(attrgetter("box"), figures))
            self._figures, self._boxes = figures, np.fromiter(sides, float).reshape(-1, 4)

    def _bring_up_to_date(self, view: View, opacity: float) -> None:
        picture, shown = self._picture, self._shown
        if not shown:
            self._worker.cancel(self)
            self._picture, self._is_drawing = None, False
            return
        if picture is None or (picture.view, picture.opacity) != (view, opacity):
            # Small work is done at once, so that it keeps step with a pan.
            picture = _Picture(view, opacity, {}, QImage())
        if picture.shown is shown:
            return
        if (patches := self._patches(picture)) is not None:
            image = view.blank_layer() if picture.image.isNull() else picture.image
            self._worker.cancel(self)
            self._picture, self._is_drawing = replace(picture, shown=shown, image=image), False
            for area, figures in patches:
                _patch(self._picture, area, figures)
        elif not self._is_drawing:  # one that each step of a pan cancelled would never arrive
            self._is_drawing = True
            figures = [each for each in self._drawn_in(_sight(view)) if each in shown]
            self._worker.submit(self, partial(_draw, view, opacity, shown, figures), self._keep)

    def _patches(self, picture: _Picture) -> list[tuple[QRect, list[Figure]]] | None:
        """The areas to draw again, in device pixels, with what lies there. None if that is much."""
        view, old, new = picture.view, picture.shown, self._shown
        whole = QRect(0, 0, round(view.width * view.ratio), round(view.height * view.ratio))
        changed = {figure for figure, _ in old.items() ^ new.items()}
        is_little = old and len(changed) <= MAX_PATCHED_FIGURES
        areas = [whole]
        if is_little and [f for f in old if f in new] == [f for f in new if f in old]:
            areas = [area for each in changed if (area := _on_device(each, view) & whole).isValid()]
        patches, count, pixels = [], 0, 0
        for area in areas:
            figures = [each for each in self._drawn_in(_sight(_part(view, area))) if each in new]
            if (count := count + len(figures)) > MAX_PATCHED_FIGURES:
                return None
            sizes = [_on_device(each, view) & area for each in figures]
            pixels += sum(size.width() * size.height() for size in sizes)
            patches.append((area, figures))
        return patches if pixels <= MAX_PATCHED_PIXELS else None

    def _keep(self, picture: _Picture) -> None:
        self._picture, self._is_drawing = picture, False
        self._canvas.redraw_overlay()


def _overlapping(boxes: np.ndarray, box: Box) -> np.ndarray:
    lefts, tops, rights, bottoms = boxes.T
    return (lefts <= box[2]) & (tops <= box[3]) & (rights >= box[0]) & (bottoms >= box[1])


def _sight(view: View) -> Box:
    """The part of the photo whose figures may show."""
    start = view.to_photo(QPointF(-MARGIN, -MARGIN))
    end = view.to_photo(QPointF(view.width + MARGIN, view.height + MARGIN))
    return start.x(), start.y(), end.x(), end.y()


def _on_device(figure: Figure, view: View) -> QRect:
    box = figure.box
    assert box is not None
    margin = QPointF(MARGIN, MARGIN)
    start, end = view.to_screen(*box[:2]) - margin, view.to_screen(*box[2:]) + margin
    canvas = QRectF(0, 0, view.width * view.ratio, view.height * view.ratio)
    return (QRectF(start * view.ratio, end * view.ratio) & canvas).toAlignedRect()


def _part(view: View, area: QRect) -> View:
    """What a canvas that lay on this area would show."""
    width, height = (int(side / view.ratio) + 1 for side in (area.width(), area.height()))
    x, y = view.x - area.left() / view.ratio, view.y - area.top() / view.ratio
    return replace(view, width=width, height=height, x=x, y=y)


def _patch(picture: _Picture, area: QRect, figures: list[Figure]) -> None:
    view = picture.view
    patch = _draw(_part(view, area), picture.opacity, picture.shown, figures).image
    patch = patch.copy(0, 0, area.width(), area.height())
    with QPainter(picture.image) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
        painter.drawImage(QPointF(area.topLeft()) / view.ratio, patch)


def _draw(
    view: View, opacity: float, shown: Shown, figures: list[Figure], job: Job | None = None
) -> _Picture:
    image = view.blank_layer()
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for number, figure in enumerate(figures):
            if job and number % FIGURES_PER_CHECKPOINT == 0:
                job.checkpoint()
            figure.draw(painter, view, opacity, shown[figure])
    return _Picture(view, opacity, shown, image)
