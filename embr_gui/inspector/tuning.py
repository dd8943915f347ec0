"""Tuning on the folder's accepted photos, while the work goes on."""

from functools import partial
from typing import TYPE_CHECKING, Any

from embr_engine.decision.generators import GENERATORS
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.long_job import LongJob
from embr_gui.inspector.presets import Presets

if TYPE_CHECKING:
    from embr_engine.evaluation.accepted import Tuned


class Tuning(LongJob):
    def __init__(self, context: InspectorContext, presets: Presets) -> None:
        super().__init__(context, "Tuning")
        self._presets = presets

    def start(self) -> None:
        self.run(_tune, self._hear)

    def _hear(self, report: "Tuned") -> None:
        preset, steering = report.preset, report.preset.steering
        found = f"T {steering.temperature:.3g}".replace("inf", "∞")
        if strength := GENERATORS[steering.generator].strength:
            found = f"{strength} {steering.diversity:.3g} and {found}"
        remark = "" if report.is_better else ", but your settings do at least as well"
        verdict = f"Tuning found {found}{remark}."
        offers = {
            "Use the tuned ones": partial(self._presets.apply, preset),
            "Save as a preset…": partial(self._presets.save, preset),
        }
        self._context.notices.show_news(f"{verdict} {report.summary}", offers, self._topic)


def _tune(*arguments: Any) -> "Tuned":
    from embr_engine.evaluation.accepted import tune_on_accepted

    return tune_on_accepted(*arguments)
