"""The Model page: sliders for the model's settings, beside its layers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QLabel, QScrollArea, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.layers import Layers
from embr_gui.inspector.page import Page
from embr_gui.modes.adapter import Dial
from embr_gui.widgets.controls import Slider, text_button
from embr_gui.widgets.scales import STEPS
from embr_gui.widgets.text import plain_label, plain_tooltip

WIDTH = 270
REST_MS = 250  # a new model prepares the photo again, which cannot be interrupted


class Dials(QScrollArea):
    def __init__(self, context: InspectorContext) -> None:
        super().__init__()
        self.sliders: dict[str, Slider] = {}
        self._context = context
        self._dials: Sequence[Dial] | None = None
        self._readings: dict[str, QLabel] = {}
        self._wanted: dict[str, float] = {}
        self._timer = QTimer(self, singleShot=True, interval=REST_MS)
        self._timer.timeout.connect(self._apply)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidgetResizable(True)
        self.setFixedWidth(WIDTH)

    def refresh(self) -> None:
        model = self._context.editor.model
        if (dials := self._context.adapter.dials) != self._dials:
            self._dials, self._wanted = dials, {}
            self._build(dials)
        self.setVisible(bool(dials))
        settings = self._context.adapter.settings(model)
        for dial in dials:
            value = self._wanted.get(dial.field, getattr(settings, dial.field))
            self._readings[dial.field].setText(f"{value:g}")
            self.sliders[dial.field].show_value(dial.scale, value)
        self.reset.setEnabled(model != self._with(self._defaults()))

    def rest(self) -> None:
        """A slider that has just moved still takes effect."""

    def _build(self, dials: Sequence[Dial]) -> None:
        body, self.sliders, self._readings = QWidget(), {}, {}
        self.reset = text_button("Reset", self._reset)
        grid = QGridLayout(body)
        grid.setContentsMargins(10, 2, 8, 4)
        grid.setVerticalSpacing(5)
        grid.addWidget(plain_label("Settings", "heading"), 0, 0)
        grid.addWidget(self.reset, 0, 1, 1, 2, Qt.AlignmentFlag.AlignRight)
        for row, dial in enumerate(dials, 1):
            slider = self.sliders[dial.field] = Slider(dial.title, 0, STEPS)
            slider.valueChanged.connect(partial(self._slide, dial))
            reading = self._readings[dial.field] = plain_label(role="muted")
            reading.setFixedWidth(44)
            reading.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for column, widget in enumerate((plain_label(dial.title), slider, reading)):
                widget.setToolTip(plain_tooltip(dial.explanation))
                grid.addWidget(widget, row, column)
        grid.setColumnStretch(1, 1)
        grid.setRowStretch(len(dials) + 1, 1)
        self.setWidget(body)

    def _defaults(self) -> dict[str, float]:
        default = self._context.adapter.settings(self._context.editor.task.default_model)
        return {dial.field: getattr(default, dial.field) for dial in self._dials or ()}

    def _with(self, values: dict[str, float]) -> Any:
        return self._context.adapter.adjusted(self._context.editor.model, values)

    def _slide(self, dial: Dial, place: int) -> None:
        self._wanted[dial.field] = dial.scale.value(place)
        self._timer.start()
        self.refresh()

    def _reset(self) -> None:
        self._wanted = self._defaults()
        self._apply()

    def _apply(self) -> None:
        self.refresh()  # it drops what was wanted of another mode's model
        wanted, self._wanted = self._wanted, {}
        self._context.editor.set_model(self._with(wanted))


class ModelPage(Page):
    def __init__(self, context: InspectorContext, canvas: Canvas) -> None:
        super().__init__(context.themes)
        self.dials, self.layers = Dials(context), Layers(context, canvas)
        self.lay_out([(self.dials, 0), (self.layers, 1)])
