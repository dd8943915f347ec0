"""The classes that the gallery's label maps show, with their colours."""

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from embr_gui.modes.scenes.cards import classes_among
from embr_gui.modes.scenes.mode import SceneMode
from embr_gui.state.search import SearchController
from embr_gui.widgets.controls import draw_elided
from embr_gui.widgets.text import plain_tooltip, sized_font
from embr_gui.widgets.theme import Themes

LINES, LINE_HEIGHT = 2, 17  # a height that followed the classes would shake the cards
MARGIN, DOT, GAP, WIDEST_NAME, OVERFLOW = 11, 12, 10, 110, 30


class ClassKey(QWidget):
    def __init__(self, themes: Themes, search: SearchController, mode: SceneMode) -> None:
        super().__init__()
        self.names: list[str] = []
        self._themes, self._mode = themes, mode
        self.setFixedHeight(LINES * LINE_HEIGHT + 2)
        search.changed.connect(self._refresh)

    def _refresh(self) -> None:
        gallery = self._mode.live.gallery
        if (names := classes_among(gallery) if gallery else []) != self.names:
            self.names = names
            self.setToolTip(plain_tooltip(", ".join(names)) if names else "")
            self.setAccessibleName(", ".join(names))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        muted, x, line = self._themes.current.muted, MARGIN, 0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(sized_font(self.font(), 12))
            for shown, name in enumerate(self.names):
                width = min(painter.fontMetrics().horizontalAdvance(name) + 1, WIDEST_NAME)
                if x + DOT + width > self.width() - OVERFLOW:
                    if line == LINES - 1:
                        area = QRect(x, line * LINE_HEIGHT, OVERFLOW, LINE_HEIGHT)
                        draw_elided(painter, area, f"+{len(self.names) - shown}", muted)
                        return
                    x, line = MARGIN, line + 1
                area = QRect(x + DOT, line * LINE_HEIGHT, width, LINE_HEIGHT)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(self._mode.colours.of(name)))
                painter.drawEllipse(QPointF(x + 4, area.center().y() + 1), 4, 4)
                draw_elided(painter, area, name, muted)
                x += DOT + width + GAP
