"""Under the photos: the button that learns, or how far learning and pre-labelling have got."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from embr_gui.modes.registry import Modes
from embr_gui.widgets.text import ElidedText


class LearningStrip(QWidget):
    """While work is going on it shows in every mode."""

    def __init__(self, modes: Modes) -> None:
        super().__init__()
        self._modes, self._background = modes, modes.scenes.background
        learn, prelabel = modes.scenes.review_actions
        self._idle = [_button(learn, learn.text(), ""), _button(prelabel, "Only pre-label", "link")]
        self.stage, self.bar = ElidedText(), QProgressBar(format="%v of %m")
        self.stage.setFixedHeight(22)
        self.bar.setFixedHeight(20)
        self.stop = stop = QPushButton("Stop")
        stop.setProperty("role", "link")
        stop.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        stop.clicked.connect(self._background.stop)
        self._busy = [self.stage, self.bar, stop]
        grid = QGridLayout(self)
        grid.setContentsMargins(10, 4, 8, 4)
        grid.setSpacing(2)
        for row, button in enumerate(self._idle):
            grid.addWidget(button, row, 0, 1, 2)
        grid.addWidget(self.stage, 0, 0, 1, 2)
        grid.addWidget(self.bar, 1, 0)
        grid.addWidget(stop, 1, 1)
        grid.setColumnStretch(0, 1)
        self._background.changed.connect(self.refresh)
        modes.changed.connect(self.refresh)

    def refresh(self) -> None:
        run = self._background.run
        self.setVisible(bool(run) or self._modes.current is self._modes.paste)
        for widget in [*self._idle, *self._busy]:
            widget.setVisible((widget in self._busy) == bool(run))
        if run:
            stage, done, total = run.progress
            self.stage.show_text(stage)
            self.bar.setMaximum(total)
            self.bar.setValue(done)


def _button(action: QAction, text: str, role: str) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", role)
    button.setToolTip(action.toolTip())
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(action.trigger)
    return button
