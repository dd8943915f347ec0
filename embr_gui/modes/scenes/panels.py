"""What the scene mode adds to the docks: the legend and the learning strip."""

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from embr_gui.modes.registry import Modes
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


class LearningStrip(QWidget):
    def __init__(self, modes: Modes) -> None:
        super().__init__()
        self._modes = modes
        learn, prelabel = modes.scenes.review_actions
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 4, 8, 4)
        column.setSpacing(2)
        column.addWidget(_button(learn, learn.text(), ""))
        column.addWidget(_button(prelabel, "Only pre-label", "link"))
        modes.changed.connect(self.refresh)

    def refresh(self) -> None:
        self.setVisible(self._modes.current is self._modes.scenes)


def _button(action: QAction, text: str, role: str) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", role)
    button.setToolTip(action.toolTip())
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(action.trigger)
    action.enabledChanged.connect(button.setEnabled)
    return button
