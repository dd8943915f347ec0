"""How many unseen answers may be accepted, given a person's verdicts on a random sample.

Answers are ranked from the least risky. For a rising series of limits on that rank, fixed before
any verdict, an exact hypergeometric tail bounds the wrong ones under the limit. The series stops at
the first limit that fails, so all its claims hold together (fixed-sequence testing; Angelopoulos et
al., Learn then Test, 2021). The risk only has to rank: it need not be calibrated.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

Counts = int | np.ndarray

CONFIDENCE = 0.95
DEFAULT_TOLERANCE = 0.05
_MIN_SAVED = 1 / 3  # of the answers, if all are right: below it a sample is not worth the trouble
_BANDS = 20  # of the ranking; a limit lies between two
_LARGEST_SAMPLE = 6  # times the smallest
_TRIALS = 40
# Folders to plan for: the chance that an answer is wrong, at the least risky and at the riskiest,
# as multiples of the tolerance, and how late in the ranking it rises.
_FOLDERS = ((0.2, 0.2, 1), (0.1, 2, 2), (0.1, 6, 4), (0.1, 20, 8), (0.1, 20, 4))


@dataclass(frozen=True)
class SamplePlan:
    size: int
    limits: tuple[int, ...]  # each is a count of the least risky answers


def plan_sample(total: int, tolerance: float) -> SamplePlan | None:
    """The one that accepts most in imagined folders of this size. None if it would save little.

    A larger sample bears more wrong verdicts, and a first limit with too little of the sample
    under it stops the series at once.
    """
    fewest = fewest_to_judge(total, tolerance)
    largest = min(int(total * (1 - _MIN_SAVED)), _LARGEST_SAMPLE * fewest)
    if not total or fewest > largest:
        return None
    limits = np.unique(np.linspace(0, total, _BANDS + 1).round().astype(int))[1:]
    sizes = np.unique(np.geomspace(fewest, largest, 6).round().astype(int)).tolist()
    accepted = np.array([_accepted_from_each(limits, size, tolerance) for size in sizes])
    best, first = np.unravel_index(accepted.argmax(), accepted.shape)
    return SamplePlan(sizes[best], tuple(limits[first:].tolist()))


def _accepted_from_each(limits: np.ndarray, size: int, tolerance: float) -> np.ndarray:
    """How many answers are accepted on average, for each limit that the series may begin with."""
    random = np.random.default_rng(0)
    low, high, power = np.repeat(_FOLDERS, _TRIALS, axis=0).T[..., None]
    chances = (tolerance * (low + (high - low) * (limits / limits[-1]) ** power)).clip(0, 1)
    judged = random.multivariate_hypergeometric(np.diff(limits, prepend=0), size, len(chances))
    wrong, judged = random.binomial(judged, chances).cumsum(axis=1), judged.cumsum(axis=1)
    passes, unseen = _passes(limits, judged, wrong, tolerance), limits - judged
    reached, means = np.zeros(len(chances)), []
    for band in reversed(range(len(limits))):
        reached = passes[:, band] * np.maximum(reached, unseen[:, band])
        means.append(reached.mean())
    return np.array(means[::-1])


def fewest_to_judge(total: int, tolerance: float) -> int:
    """The smallest sample that vouches for all the rest, if none of it is wrong."""
    sizes = np.arange(min(total, int(6 / tolerance)))
    enough = np.flatnonzero(_passes(total, sizes, 0, tolerance))
    return int(enough[0]) if len(enough) else total


def accepted_ranks(
    limits: Collection[int],
    is_wrong: Mapping[int, bool],
    tolerance: float,
    withdrawn: Collection[int] = (),
) -> list[int]:
    """The unjudged ranks to accept. ``is_wrong`` has a verdict for every rank of the sample.

    ``withdrawn`` ones can no longer be accepted. They may all have been right, so they leave
    the wrong ones a smaller number to hide in.
    """
    passed, gone = 0, set(withdrawn) - is_wrong.keys()
    for limit in sorted(limits):
        verdicts = [wrong for rank, wrong in is_wrong.items() if rank < limit]
        lost = sum(rank < limit for rank in gone)
        if not _passes(limit, len(verdicts), sum(verdicts), tolerance, lost):
            break
        passed = limit
    return [rank for rank in range(passed) if rank not in is_wrong and rank not in gone]


def _passes(
    total: Counts, judged: Counts, wrong: Counts, tolerance: float, lost: int = 0
) -> np.ndarray:
    """Whether so few wrong verdicts would be unlikely, had the rest one wrong answer too many."""
    from scipy.stats import hypergeom

    unseen = np.maximum(total - judged - lost, 0)
    too_many = np.minimum(wrong + np.floor(tolerance * unseen + 1e-9) + 1, total)
    return (unseen > 0) & (hypergeom.cdf(wrong, total, too_many, judged) <= 1 - CONFIDENCE)
