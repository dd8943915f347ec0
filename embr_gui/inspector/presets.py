"""Presets: loading and saving them, and tuning one on the folder's accepted photos."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.decision.generators import GENERATORS, check_generator
from embr_engine.decision.presets import Preset, load_preset, save_preset
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.fitting import run_on_accepted
from embr_gui.widgets import dialogs

if TYPE_CHECKING:
    from embr_engine.evaluation.accepted import Tuned


PRESETS = "Presets (*.json);;All files (*)"
TUNING = "Tuning"


class Presets:
    def __init__(self, parent: QWidget, context: InspectorContext) -> None:
        self._parent, self._context = parent, context

    def load(self) -> None:
        if path := dialogs.ask_file(
            self._parent, "Load a preset", self._context.app.workspace.dialog_folder, PRESETS
        ):
            self._context.notices.guard(
                lambda: self.apply(load_preset(path, self._context.editor.task.name))
            )

    def save(self, preset: Preset | None = None) -> None:
        """The sliders as they stand, unless a preset is given."""
        context = self._context
        cues, steering = context.editor.wanted_model.cue_kind, context.editor.steering
        saved = preset or Preset(task=context.editor.task.name, cues=cues, steering=steering)
        suggestion = self._context.app.workspace.dialog_folder / f"{saved.task}-preset.json"
        if path := dialogs.ask_to_save(self._parent, "Save a preset", suggestion, PRESETS):
            context.notices.guard(lambda: self._write(path, saved))

    def apply(self, preset: Preset) -> None:
        context, steering = self._context, replace(preset.steering, reranker=None)
        mode, remarks = context.modes.current, []
        if preset.task != context.editor.task.name:
            raise EmbrError(f"These settings are for the task {preset.task}. Switch to its mode.")
        offered = (choice.name for choice in mode.controls.generators)
        check_generator(steering.generator, mode.wording.title.lower(), offered)
        check_choice("The preset’s loss", steering.loss, mode.task.losses)
        if steering.candidates > (most := mode.controls.max_candidates):
            steering = replace(steering, candidates=most)
            remarks.append(f"M is lowered to the window’s limit of {most}.")
        if preset.cues != (cues := context.editor.wanted_model.cue_kind):
            remarks.append(f"It was made for {preset.cues} cues, and may not suit {cues} ones.")
        context.sliders.switch_to(steering)
        context.notices.show_news(" ".join(["The preset is in use.", *remarks]))

    def tune(self) -> None:
        run_on_accepted(self._context, TUNING, _tune, self._hear)

    def _hear(self, report: "Tuned") -> None:
        preset, steering = report.preset, report.preset.steering
        found = f"T {steering.temperature:.3g}".replace("inf", "∞")
        if strength := GENERATORS[steering.generator].strength:
            found = f"{strength} {steering.diversity:.3g} and {found}"
        remark = "" if report.is_better else ", but your settings do at least as well"
        verdict = f"Tuning found {found}{remark}."
        offers = {
            "Use the tuned ones": partial(self.apply, preset),
            "Save as a preset…": partial(self.save, preset),
        }
        self._context.notices.show_news(f"{verdict} {report.summary}", offers, TUNING)

    def _write(self, path: Path, preset: Preset) -> None:
        save_preset(path, preset)
        self._context.notices.show_news(f"Saved {path}. The commands take it as --preset.")


def _tune(*arguments: Any) -> "Tuned":
    from embr_engine.evaluation.accepted import tune_on_accepted

    return tune_on_accepted(*arguments)
