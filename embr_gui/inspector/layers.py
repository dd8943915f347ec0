"""The model's layers and the marginals, as pictures that can be laid over the photo."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from embr_engine.tasks.answers import estimates_behind
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import TAG_HEIGHT, draw_pill
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.view import View
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.page import Latest
from embr_gui.jobs.worker import Job
from embr_gui.modes.adapter import Layer
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.text import sized_font

MARGIN, GAP, HEADING_HEIGHT, NAME_HEIGHT = 10, 8, 24, 17


class Layers(QWidget):
    title = "Layers"
    advice = "Click a layer to see it on the photo"

    def __init__(self, context: InspectorContext, canvas: Canvas) -> None:
        super().__init__()
        self._context, self._canvas = context, canvas
        self._made: Latest[tuple[Pyramid, Sequence[Layer]]] = Latest(
            context.workers.bench, self._show
        )
        self._chosen = ""  # a layer's title
        self._drawn: tuple[object, QPixmap] | None = None
        self.setAccessibleName(self.title)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    @property
    def layers(self) -> Sequence[Layer]:
        return self._made.result[1] if self._made.result else ()

    def refresh(self) -> None:
        if (gallery := self._context.search.gallery) is None:
            self.rest()
        else:
            self._ask(gallery)

    def _ask(self, gallery: GalleryState) -> None:
        found, adapter = gallery.search_result, self._context.adapter
        self._made.ask(
            found.problem, lambda job: (found.pyramid, adapter.layers(found, job.checkpoint))
        )

    def rest(self) -> None:
        self._made.forget()
        self._show()

    def frames(self) -> list[QRectF]:
        """Each layer's picture, in as many columns as make them largest."""
        if not (count := len(self.layers)):
            return []
        room = QRectF(self.rect()).adjusted(MARGIN, HEADING_HEIGHT, GAP - MARGIN, 0)
        shape = self._part(self.layers[0]).size()

        def size_in(columns: int) -> QSizeF:
            height = room.height() / math.ceil(count / columns) - NAME_HEIGHT - GAP / 2
            cell = QSizeF(max(room.width() / columns - GAP, 1), max(height, 1))
            return shape.scaled(cell, Qt.AspectRatioMode.KeepAspectRatio)

        columns = max(range(1, count + 1), key=lambda columns: size_in(columns).width())
        size = size_in(columns)
        across, down = room.width() / columns, size.height() + NAME_HEIGHT + GAP / 2
        across = min(across, max(size.width() + GAP, 90))
        return [
            QRectF(room.topLeft() + QPointF(n % columns * across, n // columns * down), size)
            for n in range(count)
        ]

    def paint_on(self, painter: QPainter) -> None:
        theme, area = self._context.themes.current, QRectF(self.rect())
        painter.fillRect(area, QColor(theme.window))
        painter.setPen(QColor(theme.text))
        painter.setFont(sized_font(self.font(), 13, bold=True))
        heading = QRectF(MARGIN, 3, area.width() - 2 * MARGIN, 18)
        painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter, self.title)
        heading.setLeft(MARGIN + painter.fontMetrics().horizontalAdvance(self.title) + 12)
        painter.setPen(QColor(theme.muted))
        if not self.layers:
            painter.setFont(self.font())
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(area, flags, self._placeholder())
            return
        painter.setFont(sized_font(self.font(), 11))
        painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter, self.advice)
        for layer, frame in zip(self.layers, self.frames(), strict=True):
            self._draw_layer(painter, layer, frame)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio, theme = self.devicePixelRatioF(), self._context.themes.current
        look = self._made.result, self._placeholder(), self._chosen, self.size(), ratio, theme
        if self._drawn is None or self._drawn[0] != look:
            self._drawn = look, QPixmap(self.size() * ratio)
            self._drawn[1].setDevicePixelRatio(ratio)
            with QPainter(self._drawn[1]) as painter:
                self.paint_on(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._drawn[1])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for layer, frame in zip(self.layers, self.frames(), strict=True):
            if frame.adjusted(0, 0, 0, NAME_HEIGHT).contains(event.position()):
                self._chosen = "" if layer.title == self._chosen else layer.title
                self._show()

    def _placeholder(self) -> str:
        if self._made.result:
            return "A candidates file contains no model, so there is nothing to show."
        is_coming = self._context.search.gallery is not None
        return str(self._made.error or ("" if is_coming else self._context.why_no_candidates()))

    def _part(self, layer: Layer) -> QRectF:
        assert self._made.result is not None
        pyramid = self._made.result[0]
        return layer.box & QRectF(0, 0, pyramid.width, pyramid.height)

    def _draw_layer(self, painter: QPainter, layer: Layer, frame: QRectF) -> None:
        assert self._made.result is not None
        theme, part = self._context.themes.current, self._part(layer)
        is_chosen = layer.title == self._chosen
        scale = frame.width() / part.width()
        corner = frame.topLeft() + (layer.box.topLeft() - part.topLeft()) * scale
        self._made.result[0].draw(painter, frame, part)
        _lay_over(painter, layer, QRectF(corner, layer.box.size() * scale), frame)
        if is_chosen:
            painter.setPen(QPen(QColor(theme.accent), 3))
            painter.drawRect(frame)
        painter.setPen(QColor(theme.accent if is_chosen else theme.text))
        name = QRectF(frame.left(), frame.bottom() + 1, frame.width(), NAME_HEIGHT)
        has_room = (
            painter.fontMetrics().horizontalAdvance(f"{layer.title}: {layer.key}") < name.width()
        )
        words = f"{layer.title}: {layer.key[0].lower()}{layer.key[1:]}" if has_room else layer.title
        painter.drawText(name, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, words)

    def _show(self) -> None:
        has_choice = any(layer.title == self._chosen for layer in self.layers)
        if has_choice or self._canvas.underlay:
            self._canvas.underlay = self._paint_canvas if has_choice else None
            self._canvas.redraw_all()
        self.update()

    def _paint_canvas(self, painter: QPainter, view: View) -> None:
        layer = next(layer for layer in self.layers if layer.title == self._chosen)
        _lay_over(painter, layer, view.transform.mapRect(layer.box), view.visible_rect)
        words = f"{layer.title}  ·  {layer.key}"
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(sized_font(self.font(), 11))
        width = painter.fontMetrics().horizontalAdvance(words) + 16
        draw_pill(painter, QRectF(8, view.height - 26, width, TAG_HEIGHT), words, "#ffffff")


class Marginals(Layers):
    title = "Marginals"
    advice = "Click to enlarge"

    def _ask(self, gallery: GalleryState) -> None:
        adapter = self._context.adapter

        def make(job: Job) -> tuple[Pyramid, Sequence[Layer]]:
            estimates = estimates_behind(gallery.steering, gallery.candidates, gallery.decision)
            return gallery.search_result.pyramid, adapter.marginals(
                gallery.search_result, estimates, gallery.pick
            )

        self._made.ask(gallery.decision, make)


def _lay_over(painter: QPainter, layer: Layer, target: QRectF, within: QRectF) -> None:
    painter.save()
    painter.setClipRect(within)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    picture, width = layer.picture, round(target.width() * painter.device().devicePixelRatioF())
    if 0 < width < picture.width():  # the painter alone would skip thin lines
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    painter.drawImage(target, picture)
    painter.restore()
