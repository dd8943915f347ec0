"""The things that an object's hints may mean, as labellings of its CRF with a chance each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.decision.problem import Estimate, Labelling
from embr_engine.imaging.hints import BACKGROUND, OBJECT
from embr_engine.imaging.regions import Regions
from embr_engine.tasks.masks.deep.corrections import as_logits
from embr_engine.tasks.masks.deep.fusion import SURE
from embr_engine.tasks.masks.deep.pool_measurements import Measured
from embr_engine.tasks.masks.deep.weighing import Weighed
from embr_engine.tasks.masks.potts import GraphCut, PottsCrf
from embr_engine.tasks.masks.refine import grown
from embr_engine.tasks.masks.seeds import Constraints

MAX_READINGS = 22
MIN_GAIN = 1e-4  # in expected IoU, for one more
MIN_PIECE = 0.1  # the share of a variable that an outline must cut off to divide it
MIN_DEPARTURE = 0.3  # the share of a variable at which a mask must leave the shown one
DOUBTFUL = 0.1  # the CRF may overturn a reading where its chance is this far from 0 and from 1


@dataclass(frozen=True, eq=False)
class Readings:
    """The MAP first, then the others in the order of their use to a person who chooses."""

    labellings: np.ndarray  # K×N
    weighed: Weighed

    def estimate(self, labelling: Labelling, sizes: np.ndarray) -> Estimate:
        """That of the nearest reading, less what sets the two apart."""
        shared = (self.labellings & labelling) @ sizes
        ious = shared / np.maximum((self.labellings | labelling) @ sizes, 1)
        nearest, weighed = ious.argmax(), self.weighed
        likeness = (1 + ious[nearest]) / 2 if ious[nearest] > 0.9 else ious[nearest]
        return Estimate(
            float(likeness * weighed.accuracies[nearest]),
            float(likeness * weighed.outlines[nearest]),
        )

    def with_background_variable(self) -> Self:
        return replace(self, labellings=np.pad(self.labellings, ((0, 0), (0, 1))))


def shortlist(pool: Measured, weighed: Weighed) -> tuple[np.ndarray, Weighed]:
    """The masks that cover the doubt, the likeliest first. Each takes the chances of those that it
    stands for."""
    kept = [int(weighed.chances.argmax())]
    reach = pool.ious[kept[0]]
    while len(kept) < MAX_READINGS:
        gains = (pool.ious - reach).clip(0) @ weighed.chances
        if gains.max() < MIN_GAIN:
            break
        kept.append(int(gains.argmax()))
        reach = np.maximum(reach, pool.ious[kept[-1]])
    chances = np.bincount(pool.ious[kept].argmax(axis=0), weighed.chances, len(kept))
    order = np.argsort(np.arange(len(kept)) != chances.argmax(), kind="stable")
    indices = np.array(kept)[order]
    return indices, Weighed(chances[order], weighed.accuracies[indices], weighed.outlines[indices])


def departures_from(shown: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """For each of SAM's masks: the cells that lie at a difference between it and the shown one."""
    return grown((logits > 0) != (as_logits(shown) > 0))


def divide(
    constraints: Constraints, marks: np.ndarray, logits: np.ndarray, departures: np.ndarray | None
) -> tuple[Constraints, np.ndarray]:
    """Finer variables, cut along these masks of SAM's, and the former variable of each.

    Only the first two outlines that differ there cut one: more would leave nothing but slivers.
    Nor does a mask cut any where it keeps to a shown one.
    """
    parts, (height, width) = constraints.parts, marks.shape
    shares = parts.grid_means(logits > 0)
    if departures is not None:
        shares = np.where(parts.grid_means(departures) > 0, shares, shares.round())
    crosses = np.minimum(shares, 1 - shares) > MIN_PIECE
    crosses[0] |= (shares[0] > 0.01) & (shares[0] < 0.99)
    first = crosses.argmax(axis=0)
    differs = crosses & (np.abs(shares - shares[first, np.arange(len(parts))]) > 2 * MIN_PIECE)
    sides = np.zeros(marks.shape, np.int32)
    for bit, cuts in enumerate((crosses, differs)):
        rows, columns = np.divmod(np.flatnonzero(cuts.any(axis=0).take(parts.labels)), width)
        # The masks lie one above the other, so that one call reads each pixel's own.
        side, dividers = logits.shape[1], cuts.argmax(axis=0)[parts.labels[rows, columns]]
        down = ((rows + 0.5) * side / height - 0.5).clip(0, side - 1) + side * dividers
        places = down, (columns + 0.5) * side / width - 0.5
        values = ndimage.map_coordinates(logits.reshape(-1, side), places, order=1, mode="nearest")
        sides[rows, columns] += (values > 0) << bit
    finer, formers, _ = parts.split(sides)
    stroked = (marks == OBJECT) | (marks == BACKGROUND)
    is_released = parts.touching(stroked)[formers] & ~finer.touching(stroked)
    start = None if constraints.start is None else constraints.start[formers]
    clamps = np.where(is_released & (start is None), 0, constraints.clamps[formers])
    return Constraints(finer, constraints.parents[formers], clamps, start), formers


def views_of(
    parts: Regions, logits: np.ndarray, shown: np.ndarray | None, departures: np.ndarray | None
) -> np.ndarray:
    """K×N: each of SAM's masks as a chance for each variable.

    The ``shown`` mask is finer than SAM's grid, so it holds wherever a mask keeps to it.
    """
    views = parts.grid_means(logits.clip(-SURE, SURE))
    if shown is not None and departures is not None:
        kept = np.where(parts.touching(shown), SURE, -SURE)
        views = np.where(parts.grid_means(departures) > MIN_DEPARTURE, views, kept)
    return expit(views, order="C")


def refined(crf: PottsCrf, view: np.ndarray) -> Labelling:
    """The CRF's best labelling with ``view`` as its unaries, under its hard constraints."""
    sure = np.sign(view - 0.5).astype(int) * (np.minimum(view, 1 - view) < DOUBTFUL)
    own = PottsCrf(np.column_stack([1 - view, view]), crf.edges, crf.weights, crf.clamps, crf.sizes)
    return GraphCut(own, np.where(crf.clamps, crf.clamps, sure)).solve()
