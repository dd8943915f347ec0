"""What the inspector asks of a task. All but ``dials`` is called on a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.networks.cues import DeepCues
from embr_gui.inspector.references import Reference
from embr_gui.jobs.solver import SearchResult
from embr_gui.widgets.scales import LogScale


class CardJudge(NamedTuple):
    measure: str
    accuracies: Callable[[np.ndarray], np.ndarray]  # of K stacked labellings


@dataclass(frozen=True, eq=False)
class Layer:
    title: str
    key: str  # what its colours mean
    picture: QImage
    box: QRectF  # where it lies on the photo


@dataclass(frozen=True)
class Dial:
    """A field of the model, which is a dataclass."""

    field: str
    title: str
    explanation: str
    scale: LogScale


class Adapter(Protocol):
    task: str  # as presets name it; empty if nothing can be tuned

    def dials(self, model: Any) -> Sequence[Dial]: ...

    def layers(
        self, search_result: SearchResult, checkpoint: Callable[[], None]
    ) -> Sequence[Layer]: ...

    def marginals(
        self, search_result: SearchResult, estimates: Estimates, pick: int
    ) -> Sequence[Layer]:
        """``pick`` is an index into the estimates' labellings."""

    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        """Of several true objects, it takes the one that the MAP is nearest to."""

    def answer(self, problem: Any, labelling: Labelling) -> np.ndarray:
        """The mask, label map or pose in the photo's pixels."""

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        """For JSON: what made the candidates, besides the steering."""

    def engine_model(self, model: Any, cues: DeepCues | None) -> Any:
        """The model as the engine takes it."""
