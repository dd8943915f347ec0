"""The row of the steering panel that says how the answer is picked from the candidates."""

from dataclasses import replace

from PySide6.QtCore import QObject, QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QGridLayout, QHBoxLayout, QPushButton

from embr_engine.decision.picks import PICKS
from embr_gui.state.editor import Editor
from embr_gui.widgets.controls import drop_down
from embr_gui.widgets.text import plain_label, plain_tooltip

PAPER_TIP = "Use the paper’s method: plain EMBR on one DivMBest list, at its usual settings."


class PickRule(QObject):
    def __init__(self, editor: Editor, grid: QGridLayout, row: int) -> None:
        super().__init__(grid)
        self._editor = editor
        self._shown: object = None
        self.box = drop_down("Pick rule", [])
        self.box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.box.currentIndexChanged.connect(self._switch)
        self.paper = QPushButton("Paper’s")
        self.paper.setAccessibleName("Use the paper’s plain EMBR")
        self.paper.setProperty("role", "link")
        self.paper.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.paper.setToolTip(plain_tooltip(PAPER_TIP))
        line = QHBoxLayout()
        line.setSpacing(2)
        line.addWidget(self.box, 1)
        line.addWidget(self.paper)
        label = plain_label("Pick by")
        label.setToolTip(plain_tooltip("How the answer is picked from the candidates."))
        grid.addWidget(label, row, 0)
        grid.addLayout(line, row, 1, 1, -1)

    def show(self, picks: tuple[str, ...]) -> None:
        editor = self._editor
        setting, in_use = editor.settings[editor.kind], editor.steering.pick
        self.paper.setEnabled(editor.steering != editor.default_steering("divmbest"))
        is_own = setting.is_deep in setting.rerankers
        if self._shown == (picks, in_use, is_own):
            return
        self._shown = picks, in_use, is_own
        with QSignalBlocker(self.box):
            while self.box.count() > len(picks):
                self.box.removeItem(len(picks))
            self.box.addItems([""] * (len(picks) - self.box.count()))
            for row, name in enumerate(picks):
                rule = PICKS[name]
                own = f"My {rule.title[0].lower()}{rule.title[1:]}"
                self.box.setItemText(row, own if is_own and rule.reranks else rule.title)
                self.box.setItemData(row, name)
                tip = plain_tooltip(rule.explanation)
                self.box.setItemData(row, tip, Qt.ItemDataRole.ToolTipRole)
            self.box.setCurrentIndex(picks.index(in_use))
        self.box.view().setMinimumWidth(self.box.view().sizeHintForColumn(0) + 16)
        self.box.setToolTip(plain_tooltip(PICKS[in_use].explanation))

    def _switch(self, row: int) -> None:
        self._editor.steer(replace(self._editor.steering, pick=self.box.itemData(row)))
