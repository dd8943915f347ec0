"""The tour of the method. It moves the sliders only on a sample, and then puts everything back."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QTimer

from embr_engine.tasks.samples import mask_sample
from embr_gui.commands.opening import Opener
from embr_gui.inspector.comparison import ComparisonPage
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.dock import InspectorDock
from embr_gui.modes.bookmark import Bookmark
from embr_gui.widgets.scales import STEPS
from embr_gui.widgets.tour_bar import TourBar

DEFAULT = None  # as a waypoint: where the slider stands by default

TICK_MS = 50
TICKS_A_LEG = 60


@dataclass(frozen=True)
class TourStep:
    kind: str  # of the mode, whose sample it is on
    page: str  # of the inspector, which is closed if there is none
    line: str
    slider: str = ""
    waypoints: tuple[float | None, ...] = ()  # as shares of the slider's length
    settings: dict[str, Any] = field(default_factory=dict)  # that differ from the defaults
    rival: str = ""  # the generator to compare
    # Classic cues answer at once, and err enough to show what EMBR is for; on scenes, too much.
    is_classic: bool = True


STOPS = (
    TourStep(
        "mask",
        "",
        "From a few strokes, the model finds its single best mask: the MAP. It is often wrong.",
        settings={"candidates": 1},
    ),
    TourStep(
        "mask",
        "Search",
        "M sets the number of candidates. EMBR picks the one that is nearest to all the others.",
        "candidates",
        (0, DEFAULT),
    ),
    TourStep(
        "mask",
        "Search",
        "λ pushes each candidate away from the earlier ones: the higher, the more they differ.",
        "diversity",
        (0.05, 0.95, DEFAULT),
    ),
    TourStep(
        "mask",
        "Decision",
        "T sets the weights. At 0 only the best-scoring candidate counts; at ∞ all count equally.",
        "temperature",
        (0, 1, DEFAULT),
    ),
    TourStep(
        "mask",
        "Decision",
        "α caps each loss (grey in the matrix), so that outliers affect the pick less.",
        "alpha",
        (1, 0.3, DEFAULT),
    ),
    TourStep(
        "mask",
        "Generators",
        "Why not the next-best answers? Exact M-best (right) changes only a few pixels of the MAP.",
        rival="mbest",
    ),
    TourStep(
        "pose",
        "Decision",
        "The same four sliders serve poses. As λ rises, the limbs try other places.",
        "diversity",
        (0.1, 0.9, DEFAULT),
    ),
    TourStep(
        "scene",
        "Decision",
        "It works for whole scenes too: EMBR needs only candidates, their scores and a loss.",
        "diversity",
        (0.1, 0.9, DEFAULT),
        is_classic=False,
    ),
)


class Tour(TourBar):
    def __init__(self, context: InspectorContext, opener: Opener, dock: InspectorDock) -> None:
        super().__init__()
        self._context, self._opener, self._dock = context, opener, dock
        self._before: _Before | None = None
        self._path: list[float] = []  # the values that the slider has yet to take
        self.mover = QTimer(self, interval=TICK_MS)
        self.mover.timeout.connect(self._move_slider)
        context.app.workspace.listed.connect(self._leave_for_other_work)
        context.editor.mode_changed.connect(self._leave_for_other_work)
        for slider in context.sliders.sliders.values():
            slider.sliderPressed.connect(self.mover.stop)

    def start(self) -> None:
        if self._before is None:
            before = _Before(self._context, self._dock, self._opener)
            self._context.modes["mask"].sample = mask_sample()  # with strokes, as in the paper
            self._context.modes.open_sample()
            self._before = before
            self.toggled.emit(True)
        self.go_to(0)

    def end(self) -> None:
        if before := self._close():
            self._context.editor.open(None)
            before.restore_settings(with_models=True)
            before.place.restore()

    def _leave_for_other_work(self) -> None:
        """The user opens something else, which must never meet the tour's settings."""
        is_foreign = (
            self._context.app.workspace.store or not self._context.modes.current.is_editable
        )
        if is_foreign and (before := self._close()):
            before.restore_settings(with_models=False)  # a folder brings its own

    def _close(self) -> "_Before | None":
        self.mover.stop()
        before, self._before = self._before, None
        if before:
            self.give_way()
            self._context.modes["mask"].sample = before.sample
        return before

    def go_to(self, place: int) -> None:
        context, stop = self._context, STOPS[place]
        self.mover.stop()
        self.narrate(place, len(STOPS), stop.line, context.sliders.sliders.get(stop.slider))
        cues = None if stop.is_classic or self._before is None else self._before.cues
        context.modes.choose(context.modes[stop.kind])
        if cues != context.editor.depths.cues:
            context.editor.set_cues(cues)
        context.editor.steer(replace(context.editor.default_steering("divmbest"), **stop.settings))
        if stop.page:
            self._dock.open_page(stop.page)
        else:
            self._dock.hide()
        if stop.rival and isinstance(page := self._dock.page, ComparisonPage):
            page.set_rival(context.editor.default_steering(stop.rival))
        if stop.slider:
            scale = context.sliders.scale(stop.slider)
            default = getattr(context.editor.steering, stop.slider)
            ends = [scale.position(default) if at is None else at * STEPS for at in stop.waypoints]
            legs = np.linspace(0, len(ends) - 1, TICKS_A_LEG * (len(ends) - 1) + 1)
            places = np.interp(legs, range(len(ends)), ends).round().astype(int).tolist()
            self._path = [*map(scale.value, places[:-1]), default]
            context.steer(**{stop.slider: self._path[0]})
            self.mover.start()

    def _move_slider(self) -> None:
        context, stop = self._context, STOPS[self.place]
        if not self._path or context.editor.kind != stop.kind:
            self.mover.stop()
        elif context.search.gallery:
            context.steer(**{stop.slider: self._path.pop(0)})


class _Before:
    """The window as the tour found it."""

    def __init__(self, context: InspectorContext, dock: InspectorDock, opener: Opener) -> None:
        self._context, self._dock = context, dock
        editor = context.editor
        self._settings = {kind: copy(setting) for kind, setting in editor.settings.items()}
        self.cues, self.sample = editor.depths.cues, context.modes["mask"].sample
        self.place = Bookmark(context.app, context.modes, opener)
        self._page, self._had_dock = dock.page_name, dock.isVisible()

    def restore_settings(self, with_models: bool) -> None:
        """Directly, because steering would solve the selected object again."""
        editor = self._context.editor
        if self.cues and not editor.depths.cues:
            editor.set_cues(self.cues)
        for kind, saved in self._settings.items():
            if self._context.modes[kind].is_editable:  # another candidates file may be opening
                source = saved if with_models else editor.settings[kind]
                saved.rerankers = source.rerankers
                saved.use(source.model, editor.depths.cues)
                editor.settings[kind] = saved
        if with_models:
            editor.model_changed.emit()
        self._dock.open_page(self._page)
        self._dock.setVisible(self._had_dock)
