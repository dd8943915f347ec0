"""Brightness and contrast, which change the display only."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QVBoxLayout, QWidget, QWidgetAction

from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.pyramid import tone_table
from embr_gui.widgets.controls import LabelledSlider, text_button


class ToneMenu(QMenu):
    def __init__(self, parent: QWidget, canvas: Canvas) -> None:
        super().__init__("Brightness and contrast", parent)
        self._canvas = canvas
        self.sliders = []
        body = QWidget()
        column = QVBoxLayout(body)
        for name in ("Brightness", "Contrast"):
            row = LabelledSlider(name, -100, 100, 0, width=170)
            row.slider.valueChanged.connect(self._apply)
            self.sliders.append(row.slider)
            column.addWidget(row, alignment=Qt.AlignmentFlag.AlignRight)
        reset = text_button("Reset", self._reset)
        column.addWidget(reset, alignment=Qt.AlignmentFlag.AlignRight)
        holder = QWidgetAction(self)
        holder.setDefaultWidget(body)
        self.addAction(holder)

    def _apply(self) -> None:
        self._canvas.set_tones(tone_table(*(slider.value() / 100 for slider in self.sliders)))

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)
