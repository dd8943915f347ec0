"""The sliders for λ, T, M and α."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QGridLayout,
    QLabel,
    QLineEdit,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from embr_engine.base.errors import EmbrError
from embr_engine.base.precedence import taking_precedence
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.steering import Steering
from embr_engine.tasks.task import Task
from embr_gui.panels.mode import Controls, GeneratorChoice
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import Slider, small_button
from embr_gui.widgets.scales import STEPS, LogScale
from embr_gui.widgets.text import plain_label, plain_tooltip

ROW_HEIGHT = 20
# The field of Steering, its symbol and name, and what it does.
SETTINGS = (
    (
        "diversity",
        "λ  Diversity",
        "How hard each candidate is pushed away from the earlier ones. "
        "Low values give near copies of the first, and high values give very different ones.",
    ),
    (
        "temperature",
        "T  Temperature",
        "How much weight the candidates with lower scores get. "
        "At 0 only the best-scoring one counts: the MAP, or the re-ranker’s favourite. "
        "At ∞ all count equally.",
    ),
    (
        "candidates",
        "M  Candidates",
        "How many candidates are made. More cover more possibilities and take longer. "
        "With 1, the pick is the model’s best guess (the MAP).",
    ),
    (
        "alpha",
        "α  Loss cap",
        "The largest loss that is counted between two candidates. "
        "Lower it so that outliers affect the pick less. At 1 there is no cap.",
    ),
)

DISTANCE = (
    "k  Distance",
    "The share of each candidate that should differ from every earlier one. "
    "EMBR finds the λ that achieves this for each candidate.",
)


def scale_of(field: str, controls: Controls, choice: GeneratorChoice) -> LogScale:
    weakest, strongest = choice.diversity_range or (0.01, 1)
    return {
        "diversity": LogScale(weakest, strongest, from_zero=True),
        "temperature": LogScale(*controls.temperature_range, True, to_infinity=True),
        "candidates": LogScale(1, max(controls.max_candidates, 2), is_whole=True),
        "alpha": LogScale(0.01, 1),
    }[field]


def strength_words(choice: GeneratorChoice) -> tuple[str, str]:
    """The title and the explanation of the first slider, which differ by generator."""
    if choice.diversity_range is None:
        return SETTINGS[0][1], f"{choice.title} does not use λ."
    return DISTANCE if GENERATORS[choice.name].strength == "k" else SETTINGS[0][1:]


class SteeringPanel(QWidget):
    refused = Signal(str)

    def __init__(self, editor: Editor, controls: Controls) -> None:
        super().__init__()
        self._editor, self._controls = editor, controls
        self._last_used: dict[tuple[Task, str, str], Steering] = {}
        self.summary = plain_label(role="muted")  # the values, for when the panel is folded
        self._shown: object = None
        self._shown_choice: GeneratorChoice | None = None
        self.labels: dict[str, QLabel] = {}
        self.sliders: dict[str, Slider] = {}
        self.boxes: dict[str, QLineEdit] = {}
        self.resets: dict[str, QToolButton] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(10, 0, 8, 5)
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(1, 1)
        for row, setting in enumerate(SETTINGS):
            for column, widget in enumerate(self._make_row(*setting)):
                grid.addWidget(widget, row, column)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.adopt(controls)
        editor.changed.connect(self._follow)

    def adopt(self, controls: Controls) -> None:
        """Show a mode's ranges, and the steering that it has now."""
        self._controls, self._shown_choice = controls, None
        self._show()

    def scale(self, field: str) -> LogScale:
        return scale_of(field, self._controls, self._choice)

    def steering_for(self, choice: GeneratorChoice) -> Steering:
        """λ, T and α are tuned for each generator, so each keeps its own. The pick rule stays."""
        now = self._editor.steering
        own = self._last_used.get(self._place_of(choice.name)) or self._defaults_of(choice.name)
        return replace(own, candidates=now.candidates, loss=now.loss, pick=now.pick)

    def follow_the_paper(self) -> None:
        self.switch_to(self._editor.default_steering("divmbest"))

    def follow_the_defaults(self) -> None:
        self.switch_to(self._editor.default_steering(None))

    def _make_row(self, field: str, title: str, explanation: str) -> list[QWidget]:
        slider = self.sliders[field] = Slider(title, 0, STEPS)
        slider.valueChanged.connect(lambda place: self._set(field, self.scale(field).value(place)))
        box = self.boxes[field] = QLineEdit(alignment=Qt.AlignmentFlag.AlignRight)
        box.setAccessibleName(title)
        box.setProperty("role", "value")
        box.setFixedSize(72, ROW_HEIGHT)
        box.editingFinished.connect(partial(self._read_box, field))
        label = self.labels[field] = plain_label(title)
        for widget in (label, slider, box):
            widget.setToolTip(plain_tooltip(explanation))
        reset = make_action(self, f"Reset {title[0]}", partial(self._reset, field), icon="reset")
        self.resets[field] = small_button(reset)
        self.resets[field].setFixedSize(ROW_HEIGHT, ROW_HEIGHT)
        return [label, slider, box, self.resets[field]]

    @property
    def _choice(self) -> GeneratorChoice:
        name = self._editor.steering.generator
        return next(choice for choice in self._controls.generators if choice.name == name)

    def _defaults_of(self, generator: str) -> Steering:
        """A generator may be tuned once for plain EMBR, and again for the default pick rule."""
        default = self._editor.default_steering(None)
        is_default = default.generator == generator and self._editor.steering.pick != "embr"
        return default if is_default else self._editor.default_steering(generator)

    def _place_of(self, generator: str) -> tuple[Task, str, str]:
        return self._editor.task, self._editor.wanted_model.cue_kind, generator

    def _set(self, field: str, value: float) -> None:
        steering = replace(self._editor.steering, **{field: value})  # type: ignore[arg-type]
        with taking_precedence():
            self._editor.steer(steering)

    def _reset(self, field: str) -> None:
        self._set(field, getattr(self._defaults_of(self._choice.name), field))

    def _read_box(self, field: str) -> None:
        box = self.boxes[field]
        if box.isModified():
            try:
                self._set(field, _parse(box.text(), field, self._controls.max_candidates))
            except EmbrError as error:
                self.refused.emit(str(error))
            box.setModified(False)
            self._show()

    def switch_to(self, steering: Steering) -> None:
        """Steer, and remember how the generator that is left behind was set."""
        now = self._editor.steering
        self._last_used.pop(self._place_of(now.generator), None)
        if now != self.steering_for(self._choice):
            self._last_used[self._place_of(now.generator)] = now
        self._editor.steer(steering)

    def _follow(self) -> None:
        """Plots, presets and the tour steer too."""
        if self._is_adopted and self._shown != self._state:
            self._show()

    @property
    def _is_adopted(self) -> bool:
        names = (choice.name for choice in self._controls.generators)
        return self._controls.task is self._editor.task and self._editor.steering.generator in names

    @property
    def _state(self) -> object:
        return self._editor.steering, self._editor.wanted_cues

    def _show_generator(self) -> None:
        choice, label = self._choice, self.labels["diversity"]
        self._shown_choice = choice
        title, explanation = strength_words(choice)
        label.setText(title)
        self.resets["diversity"].setToolTip(f"Reset {title[0]}")
        for widget in (label, self.sliders["diversity"], self.boxes["diversity"]):
            widget.setEnabled(choice.diversity_range is not None)
            widget.setToolTip(plain_tooltip(explanation))
            widget.setAccessibleName(title)

    def _show(self) -> None:
        self._shown = self._state
        if self._choice is not self._shown_choice:
            self._show_generator()
        defaults = self._defaults_of(self._choice.name)
        for field, slider in self.sliders.items():
            value, scale = getattr(self._editor.steering, field), self.scale(field)
            text = "∞" if value == math.inf else f"{value:g}"
            text = text if slider.isEnabled() else "–"
            if self.boxes[field].text() != text:
                self.boxes[field].setText(text)
            self.resets[field].defaultAction().setEnabled(value != getattr(defaults, field))
            slider.show_value(scale, value)
        values = (f"{self.labels[name].text()[0]} {box.text()}" for name, box in self.boxes.items())
        self.summary.setText("    ".join(values))


def _parse(text: str, field: str, max_candidates: int) -> float:
    try:
        value = float(text.replace("∞", "inf").replace(",", "."))
    except ValueError:
        raise EmbrError(f"“{text}” is not a number.") from None
    if field != "candidates":
        return value
    if not (value.is_integer() and 1 <= value <= max_candidates):
        raise EmbrError(f"M must be a whole number from 1 to {max_candidates}, not {text}.")
    return int(value)
