"""A whole mode from outside the window, for the toy task. A click sets the threshold."""

from PySide6.QtCore import QRectF

from embr_gui.canvas.tool import Tool
from embr_gui.modes.base import Mode
from embr_gui.modes.overlay import ModeOverlay
from embr_gui.panels.mode import Wording
from embr_gui.widgets.theme import INSIDE, translucent
from tests.toy_task import QUARTERS, QuartersObject


def draw_quarters(painter, area, bright):
    size = area.size() / 2
    for place, is_bright in enumerate(bright):
        if is_bright:
            quarter = QRectF(area.topLeft(), size)
            quarter.translate(place % 2 * size.width(), place // 2 * size.height())
            painter.fillRect(quarter, translucent(INSIDE, 0.8))


class QuartersCards:
    legend = ((INSIDE, "bright"),)
    tallness = 0.7

    def draw(self, painter, target, gallery, card):
        draw_quarters(painter, target, gallery.labelling(card))


class QuartersOverlay(ModeOverlay):
    drawing = ()

    def compose(self):
        item = self._editor.item_of(QuartersObject)
        return item.bright if item else ()

    def paint(self, painter, view):
        draw_quarters(painter, view.photo_rect, self.drawing)


class ThresholdTool(Tool):
    hint = "Click to set the threshold: 0 at the left edge, 255 at the right."

    def __init__(self, commit):
        self._commit = commit

    def press(self, point, is_left, view):
        self._commit(255 * point.x() / view.photo_width)


class QuartersMode(Mode):
    task = QUARTERS
    cards = QuartersCards()
    wording = Wording(title="Quarters", noun="answer", invitation="Click the photo.")

    def __init__(self, context):
        super().__init__(context)
        self.overlay = QuartersOverlay(context.app.editor, context.app.search, context.canvas)
        self.set_tools(("Threshold", "", "", ThresholdTool(self._set_threshold)))

    def _set_threshold(self, threshold):
        editor = self._editor
        item = editor.item or self._objects.fresh_object(editor.document)
        item = item.model_copy(update={"threshold": threshold, "state": "pending"})
        editor.edit("Set the threshold", editor.document.with_object(item), select=item.id)
