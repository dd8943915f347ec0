"""The sliders for λ, T, M and α, and the switches for the generator and the pick rule."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QLabel,
    QLineEdit,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from embr_engine.base.errors import EmbrError
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.steering import Steering
from embr_gui.jobs.requests import WindowTask
from embr_gui.jobs.worker import painting
from embr_gui.panels.mode import Controls, GeneratorChoice
from embr_gui.panels.pick_rule import PickRule
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import Slider, drop_down, small_button
from embr_gui.widgets.scales import STEPS, LogScale
from embr_gui.widgets.text import plain_label, plain_tooltip

# The field of Steering, its symbol and name, and what it does.
SETTINGS = (
    (
        "diversity",
        "λ  Diversity",
        "How hard each candidate is pushed away from the earlier ones. "
        "Low: near copies of the first. High: wild alternatives.",
    ),
    (
        "temperature",
        "T  Temperature",
        "How much say the model’s less favoured candidates have. "
        "At 0 only the best-scoring one counts: the MAP, or the re-ranker’s favourite. "
        "At ∞ all count equally.",
    ),
    (
        "candidates",
        "M  Candidates",
        "How many candidates are made. More cover more possibilities and take longer. "
        "With 1 the pick is the MAP.",
    ),
    (
        "alpha",
        "α  Loss cap",
        "The most that any one candidate can count against another. "
        "Lower it so that wild candidates sway the pick less. At 1 there is no cap.",
    ),
)

DISTANCE = (
    "k  Distance",
    "The share of each candidate that should differ from every earlier one. "
    "The λ that it takes is found for each candidate.",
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
        return SETTINGS[0][1], f"{choice.title} has no strength to set."
    return DISTANCE if GENERATORS[choice.name].strength == "k" else SETTINGS[0][1:]


class SteeringPanel(QWidget):
    refused = Signal(str)

    def __init__(self, editor: Editor, controls: Controls) -> None:
        super().__init__()
        self._editor, self._controls = editor, controls
        self._last_used: dict[tuple[WindowTask, bool, str], Steering] = {}
        self.generator = drop_down("Generator", [])
        self.generator.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.generator.setToolTip("How the candidates are made")
        self.generator.currentIndexChanged.connect(self._switch_generator)
        self._shown: object = None
        self._shown_choice: GeneratorChoice | None = None
        self.labels: dict[str, QLabel] = {}
        self.sliders: dict[str, Slider] = {}
        self.boxes: dict[str, QLineEdit] = {}
        self.resets: dict[str, QToolButton] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(10, 2, 8, 6)
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(1, 1)
        for row, setting in enumerate(SETTINGS):
            for column, widget in enumerate(self._make_row(*setting)):
                grid.addWidget(widget, row, column)
        self.pick = PickRule(editor, grid, len(SETTINGS))
        self.pick.paper.clicked.connect(self.follow_the_paper)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.adopt(controls)
        editor.changed.connect(self._follow)

    def adopt(self, controls: Controls) -> None:
        """Show a mode's generators, and the steering that it has now."""
        self._controls, self._shown_choice = controls, None
        with QSignalBlocker(self.generator):
            self.generator.clear()
            for row, choice in enumerate(controls.generators):
                self.generator.addItem(choice.title)
                tip = plain_tooltip(choice.explanation)
                self.generator.setItemData(row, tip, Qt.ItemDataRole.ToolTipRole)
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
        box.setFixedWidth(62)
        box.editingFinished.connect(partial(self._read_box, field))
        label = self.labels[field] = plain_label(title)
        for widget in (label, slider, box):
            widget.setToolTip(plain_tooltip(explanation))
        reset = make_action(self, f"Reset {title[0]}", partial(self._reset, field), icon="reset")
        self.resets[field] = small_button(reset)
        return [label, slider, box, self.resets[field]]

    @property
    def _choice(self) -> GeneratorChoice:
        name = self._editor.steering.generator
        return next(choice for choice in self._controls.generators if choice.name == name)

    def _defaults_of(self, generator: str) -> Steering:
        """A generator may be tuned once for plain EMBR, and again for the default pick rule."""
        usual = self._editor.default_steering(None)
        is_usual = usual.generator == generator and self._editor.steering.pick != "embr"
        return usual if is_usual else self._editor.default_steering(generator)

    def _place_of(self, generator: str) -> tuple[WindowTask, bool, str]:
        return self._editor.task, self._editor.wanted_cues is None, generator

    def _set(self, field: str, value: float) -> None:
        steering = replace(self._editor.steering, **{field: value})  # type: ignore[arg-type]
        with painting():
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

    def _switch_generator(self, row: int) -> None:
        self.switch_to(self.steering_for(self._controls.generators[row]))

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
        editor = self._editor
        return editor.steering, editor.wanted_cues, editor.settings[editor.kind].rerankers

    def _show_generator(self) -> None:
        choice, label = self._choice, self.labels["diversity"]
        self._shown_choice = choice
        with QSignalBlocker(self.generator):
            self.generator.setCurrentIndex(self._controls.generators.index(choice))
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
        self.pick.show(self._controls.picks)
        defaults = self._defaults_of(self._choice.name)
        for field, slider in self.sliders.items():
            value, scale = getattr(self._editor.steering, field), self.scale(field)
            text = "∞" if value == math.inf else f"{value:g}"
            text = text if slider.isEnabled() else "–"
            if self.boxes[field].text() != text:
                self.boxes[field].setText(text)
            self.resets[field].defaultAction().setEnabled(value != getattr(defaults, field))
            if scale.value(slider.value()) != value:
                with QSignalBlocker(slider):
                    slider.setValue(scale.position(value))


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
