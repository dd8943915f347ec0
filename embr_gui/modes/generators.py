"""The generators that a mode offers."""

from collections.abc import Iterable, Mapping

from embr_engine.decision.generators import GENERATORS
from embr_gui.panels.mode import GeneratorChoice


def generator_choices(
    offered: Iterable[str], ranges: Mapping[str, tuple[float, float]]
) -> list[GeneratorChoice]:
    return [
        GeneratorChoice(
            name, GENERATORS[name].title, GENERATORS[name].explanation, ranges.get(name)
        )
        for name in offered
    ]
