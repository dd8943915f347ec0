"""Choosing the generator, the pick rule and the model, and saying which are not the default."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QMenu, QWidget

from embr_engine.decision.picks import PICKS
from embr_gui.modes.switch import Modes
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action, make_alternatives
from embr_gui.widgets.controls import StatusButton
from embr_gui.widgets.text import plain_tooltip


class MethodMenus(QMenu):
    """The Research menu has its items too. ``indicator`` opens it from the status bar."""

    def __init__(
        self, parent: QWidget, editor: Editor, modes: Modes, sliders: SteeringPanel
    ) -> None:
        super().__init__(parent)
        self._editor, self._modes, self._sliders = editor, modes, sliders
        self._shown: object = None
        self.generators = self.addMenu("Generator")
        self.picks = self.addMenu("Pick rule")
        self.models = self.addMenu("Model")
        for menu in (self.generators, self.picks):
            menu.setToolTipsVisible(True)
        self.addAction(make_action(self, "Use the default settings", sliders.follow_the_defaults))
        self.addAction(make_action(self, "Use the paper’s plain EMBR", sliders.follow_the_paper))
        self.indicator = StatusButton(self)
        for signal in (editor.changed, modes.library.changed, modes.changed):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        editor, controls = self._editor, self._modes.current.controls
        steering, default = editor.steering, editor.default_steering(None)
        setting = editor.settings[editor.kind]
        has_reranker = setting.wanted.cue_kind in setting.rerankers
        models = self._modes.library.models_of(editor.task)
        shown = steering.generator, steering.pick, editor.model, has_reranker, default, models
        generators = {choice.name: choice for choice in controls.generators}
        if shown == self._shown:
            return
        self._shown = shown
        generator = _fill(
            self.generators,
            {choice.title: name for name, choice in generators.items()},
            steering.generator,
            lambda name: self._sliders.switch_to(self._sliders.steering_for(generators[name])),
            lambda name: generators[name].explanation,
        )
        pick = _fill(
            self.picks,
            {_pick_title(name, has_reranker): name for name in controls.picks},
            steering.pick,
            lambda name: editor.steer(replace(editor.steering, pick=name)),
            lambda name: PICKS[name].explanation,
        )
        model = _fill(self.models, models, editor.model, editor.set_model)
        is_own_pick = has_reranker and PICKS[steering.pick].reranks
        changes = [
            ("Generator", generator, steering.generator != default.generator),
            ("Pick rule", pick, steering.pick != default.pick or is_own_pick),
            ("Model", model.replace("&&", "&"), model != next(iter(models))),
        ]
        titles = {name: title for name, title, differs in changes if differs}
        text = f"Using {'  ·  '.join(titles.values())}" if titles else ""
        tip = ["These are not the defaults. Click to change them.", *map(": ".join, titles.items())]
        self.indicator.show_text(text, "\n".join(tip))


def _pick_title(name: str, has_reranker: bool) -> str:
    title = PICKS[name].title
    return f"My {title[0].lower()}{title[1:]}" if has_reranker and PICKS[name].reranks else title


def _fill(
    menu: QMenu,
    values: Mapping[str, Any],
    current: object,
    choose: Callable[[Any], object],
    explain: Callable[[Any], str] | None = None,
) -> str:
    """Replace the menu's items, and return the title of the checked one."""
    for action in menu.actions():
        menu.removeAction(action)
        action.deleteLater()
    actions = make_alternatives(menu, values, current, choose)
    menu.addActions(actions)
    if explain:
        for action, value in zip(actions, values.values(), strict=True):
            action.setToolTip(plain_tooltip(explain(value)))
    return next(action.text() for action in actions if action.isChecked())
