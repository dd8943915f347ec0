"""The tracker of masks and poses alike: each frame has M candidates, or lacks the object, and
Viterbi's algorithm finds the cheapest way through them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from embr_engine.decision.viterbi import cheapest_path

ABSENT = -1


class States(NamedTuple):
    """A keyframe has one candidate and an infinite ``absence``, or none and a finite one."""

    costs: np.ndarray  # of each candidate
    absence: float  # what having no object costs beyond the cheapest candidate; may be below 0


def choose_path(
    frames: Sequence[States], strays: Sequence[np.ndarray | None], smoothness: float, switch: float
) -> list[int]:
    """Each frame's candidate, or ABSENT.

    ``strays[t][i, j]`` says how far frame t + 1's candidate j is from what frame t's candidate i
    leads one to expect, and is None across a cut. To come or go costs ``switch``, unless at a cut.
    """

    def steps() -> Iterator[np.ndarray]:
        for (before, frame), stray in zip(pairwise(frames), strays, strict=True):
            step = np.zeros((len(before.costs) + 1, len(frame.costs) + 1))
            if stray is not None:
                step[-1, :-1] = step[:-1, -1] = switch
                # What every way pays is no reason to lose the object.
                step[:-1, :-1] = smoothness * (stray - (stray.min() if stray.size else 0))
            yield step + _costs(frame)

    path = cheapest_path(_costs(frames[0]), steps())
    return [
        ABSENT if at == len(frame.costs) else at for at, frame in zip(path, frames, strict=True)
    ]


def _costs(frame: States) -> np.ndarray:
    costs = frame.costs.astype(float)
    return np.append(costs - (costs.min() if len(costs) else 0), frame.absence)
