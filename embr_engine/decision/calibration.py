"""From a risk to the accuracy that answers of such a risk really have, on average."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embr_engine.decision.problem import HasFeatures, Problem
from embr_engine.decision.steering import Steering

SHIPPED = Path(str(files("embr_resources") / "models" / "picks" / "calibrations.json"))
MAX_CALIBRATION_ERROR = 0.05


class Bin(NamedTuple):
    """Answers of like expected accuracy: one point of a reliability plot."""

    expected: float
    measured: float
    cases: int


@dataclass(frozen=True)
class Calibration:
    """accuracy = sigmoid(offset + slope × √risk), which falls as the risk rises.

    A problem with estimates of its own needs no curve, and has only their check.
    """

    offset: float = math.nan
    slope: float = math.nan
    reliability: tuple[Bin, ...] = ()  # on photos that it was not fitted on

    @property
    def has_curve(self) -> bool:
        return not math.isnan(self.slope)

    @property
    def passed_check(self) -> bool:
        bins = self.reliability
        return bool(bins) and calibration_error(bins) <= MAX_CALIBRATION_ERROR

    def accuracy(self, risk: np.typing.ArrayLike) -> np.ndarray:
        return 1 / (1 + np.exp(-self.offset - self.slope * np.sqrt(np.clip(risk, 0, 1))))


def calibration_error(bins: Sequence[Bin]) -> float:
    expected, measured, counts = np.array(bins).T
    return float(np.average(np.abs(expected - measured), weights=counts))


def calibration_for(problem: Problem, steering: Steering) -> Calibration | None:
    """Risk depends on the model and on every setting, so only some have a calibration."""
    if not isinstance(problem, HasFeatures) or steering.reranker:
        return None
    task, cues, is_shipped, _ = problem.origin
    return shipped_calibrations().get((task, cues, steering)) if is_shipped else None


Calibrations = dict[tuple[str, str, Steering], Calibration]  # by task, cues and steering


@cache
def shipped_calibrations() -> Calibrations:
    return {
        (entry["task"], entry["cues"], Steering(**entry["steering"])): Calibration(
            entry.get("offset", math.nan),
            entry.get("slope", math.nan),
            tuple(Bin(*each) for each in entry["reliability"]),
        )
        for entry in json.loads(SHIPPED.read_text("utf-8"))["calibrations"]
    }
