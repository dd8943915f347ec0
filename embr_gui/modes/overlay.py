"""What the modes' overlays and cards share."""

from typing import Generic, TypeVar

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage, QPainter

from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.raster import Raster, draw_indexed
from embr_gui.canvas.view import View
from embr_gui.state.editor import Editor
from embr_gui.state.search import SearchController
from embr_gui.widgets.theme import DOUBT, translucent

SHADE = "#141b26"  # behind a card, and over its background
OTHERS_OPACITY = 0.7  # of the selected object's
_DOUBT_TABLE = [translucent(DOUBT, 0.8 * (level / 255) ** 0.8).rgba() for level in range(256)]

Drawing = TypeVar("Drawing")


class ModeOverlay(QObject, Generic[Drawing]):
    """Paints ``drawing``, and only when that changes. Most steps of a slider leave it as it is."""

    drawing: Drawing  # a subclass gives the empty one

    def __init__(self, editor: Editor, search: SearchController, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._editor, self._search, self._canvas = editor, search, canvas
        for signal in (editor.changed, search.changed, search.hover_changed):
            signal.connect(self.refresh)

    def compose(self) -> Drawing:
        """What is to be painted now. It is called in every mode."""
        raise NotImplementedError

    def refresh(self) -> None:
        if (drawing := self.compose()) != self.drawing:
            self.drawing = drawing
            self._canvas.redraw_overlay()

    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        """What seldom changes. The canvas keeps it with the photo."""

    def paint(self, painter: QPainter, view: View) -> None:
        raise NotImplementedError


def draw_disagreement(painter: QPainter, view: View, levels: Raster) -> None:
    """``levels`` is uint8, and 255 where the candidates split evenly."""
    if sampled := levels.sample(view):
        draw_indexed(painter, sampled[1], sampled[0], _DOUBT_TABLE)


def in_grey(picture: QImage) -> QImage:
    """For a card, so that no colour of the photo passes for a tint."""
    greys = picture.convertToFormat(QImage.Format.Format_Grayscale8)
    return greys.convertToFormat(QImage.Format.Format_RGB32)
