"""A case is a photo, what the model is told about it, and the truth.

Its labels turn it into a ``Problem``, and into a judge of that problem's labellings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from embr_engine.decision.problem import Problem
from embr_engine.networks.cues import DeepCues

Facts = dict[str, np.ndarray]
"""About K labellings: K values of each instance-level measure by its name, and for the corpus
either ``overlaps`` (K×2×C: each class's intersection and union) or APK's ``near`` (K×J),
``labelled`` (J) and ``suppresses`` (K×K)."""

Judge = Callable[[np.ndarray], Facts]


class Labels(Protocol):
    def set_up(self, image: np.ndarray, model: Any, cues: DeepCues | None) -> tuple[Problem, Judge]:
        """The slow step, which every λ shares."""


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    photo: Path  # cases of one photo stay together in folds and resamples
    read_labels: Callable[[], Labels]  # not at once: a data set's masks need not fit in memory


def spaced(cases: list[Case], most: int) -> list[Case]:
    """No more than ``most``, from all along the list."""
    return [cases[n * len(cases) // most] for n in range(most)] if len(cases) > most else cases
