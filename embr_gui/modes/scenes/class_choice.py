"""The tool bar's choice of the class that a click pastes."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QWidget

from embr_gui.modes.scenes.live import LiveScene
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.controls import drop_down
from embr_gui.widgets.text import plain_label

BEST = "its best class"


class ClassChoice(QWidget):
    names_changed = Signal()

    def __init__(self, workspace: Workspace, live: LiveScene) -> None:
        super().__init__()
        self.names: list[str] = []  # the folder's classes, and then the model's
        self._workspace, self._live = workspace, live
        self._models_own: tuple[str, ...] = ()
        self.box = drop_down("Paste as", [BEST])
        self.box.setToolTip("The class that a click pastes. For a new one, paste and press C.")
        self.box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.box.setFixedWidth(118)
        self.box.setMaxVisibleItems(24)
        row = QHBoxLayout(self)
        row.setContentsMargins(6, 0, 4, 0)
        row.addWidget(plain_label("Paste as", "muted"))
        row.addWidget(self.box)
        workspace.classes_changed.connect(self._list)
        live.changed.connect(self._list)

    @property
    def wanted(self) -> str:
        """Empty for each proposal's best class."""
        return self.box.currentText() if self.box.currentIndex() > 0 else ""

    def choose(self, name: str) -> None:
        """A new class is added to the folder's."""
        if name not in self.names:
            self._workspace.add_classes([name])
        self.box.setCurrentIndex(self.names.index(name) + 1)

    def _list(self) -> None:
        if problem := self._live.problem:
            self._models_own = problem.scene.scorer.classes
        names = list(dict.fromkeys([*self._workspace.classes.names, *self._models_own]))
        if names != self.names:
            self.names, wanted = names, self.wanted
            with QSignalBlocker(self.box):
                self.box.clear()
                self.box.addItems([BEST, *names])
                self.box.setCurrentIndex(names.index(wanted) + 1 if wanted in names else 0)
            self.names_changed.emit()
