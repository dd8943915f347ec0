"""A simulated user, who strokes the largest wrong region until the mask is good enough."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import ndimage

from benchmarks.scribble_sets import ScribbleCase
from embr_engine.project.marks import Stroke

GOALS = LESSER_GOAL, GOAL = 0.85, 0.9  # IoU
WORTH_CHOOSING = 0.1  # a card's gain in IoU
MAX_INTERACTIONS = 20
MAX_STROKE = 0.1  # as a share of the photo's diagonal
WIDEST_RADIUS = 2  # a brush five pixels wide
DIRECTIONS = 16
RULES = GOALS, WORTH_CHOOSING, MAX_INTERACTIONS, MAX_STROKE, WIDEST_RADIUS, DIRECTIONS

# A method at work on one photo: from all strokes so far, the newest last, to its mask.
Segmenter = Callable[[tuple[Stroke, ...]], np.ndarray]


@runtime_checkable
class HasCards(Protocol):
    """A method that offers other masks beside its answer."""

    expected: float | None  # the IoU that it expects of its answer

    def cards(self) -> Sequence[np.ndarray]: ...

    def choose(self, index: int) -> None: ...


@dataclass(frozen=True)
class Turn:
    iou: float
    seconds: float  # of processor time
    is_choice: bool = False  # of a card, rather than a stroke
    expected: float = math.nan


def annotate(
    case: ScribbleCase, segmenter: Segmenter, longest: float = MAX_STROKE, cards: bool = True
) -> Iterator[Turn]:
    """From an empty mask, so the first stroke is on the object. With ``longest`` 0 it clicks.

    Choosing a card is one interaction. The user does so if that reaches a goal, or gains much.
    """
    mask, strokes, iou, may_choose = np.zeros_like(case.truth), [], 0.0, False
    for _ in range(MAX_INTERACTIONS):
        offered: list[np.ndarray] = []
        if may_choose and isinstance(segmenter, HasCards):
            offered = segmenter.cards()
        ious = [case.iou(card) for card in offered]
        best = max(ious, default=0)
        is_choice = best >= iou + WORTH_CHOOSING or any(iou < goal <= best for goal in GOALS)
        if not is_choice:
            strokes.append(next_stroke(case, mask, longest))
        start = time.process_time()
        if is_choice:
            assert isinstance(segmenter, HasCards)
            segmenter.choose(ious.index(best))
            mask = offered[ious.index(best)]
        else:
            mask = segmenter(tuple(strokes))
        seconds, may_choose = time.process_time() - start, cards and not is_choice
        expected = segmenter.expected if isinstance(segmenter, HasCards) else None
        iou = case.iou(mask)
        yield Turn(iou, seconds, is_choice, math.nan if expected is None else expected)
        if iou >= GOAL:
            return


def interactions(runs: Sequence[list[Turn]], goal: float = GOAL) -> np.ndarray:
    """For each run. One that never reaches the goal counts as the cap."""
    reaching = ([n for n, turn in enumerate(turns, 1) if turn.iou >= goal] for turns in runs)
    return np.array([min(numbers, default=MAX_INTERACTIONS) for numbers in reaching])


def next_stroke(case: ScribbleCase, mask: np.ndarray, longest: float = MAX_STROKE) -> Stroke:
    """A straight stroke of three points: an end, the region's deepest pixel, and the other end.

    It keeps to where the region is at least half as deep, and takes the direction with most room.
    """
    wrong = (mask != case.truth) & ~case.ignored
    region = max(_largest(wrong & case.truth), _largest(wrong & ~case.truth), key=np.count_nonzero)
    window = ndimage.find_objects(region.view(np.uint8))[0]
    depth = ndimage.distance_transform_edt(np.pad(region[window], 1))
    middle = np.array(np.unravel_index(depth.argmax(), depth.shape))

    angles = np.arange(2 * DIRECTIONS) * np.pi / DIRECTIONS
    steps = np.arange(round(longest * np.hypot(*mask.shape) / 2) + 1)
    offsets = np.array([np.sin(angles), np.cos(angles)])[..., None] * steps
    rays = np.rint(middle[:, None, None] + offsets).astype(int)
    depths = ndimage.map_coordinates(depth, rays, order=0)
    within = np.logical_and.accumulate(depths >= depth.max() / 2, axis=1)
    best = (depths * within).reshape(2, DIRECTIONS, -1).sum(axis=(0, 2)).argmax()
    first, last = (rays[:, ray, within[ray].sum() - 1] for ray in (best, best + DIRECTIONS))

    corner = np.array([window[0].start, window[1].start]) - 1
    rows, columns = (np.array([first, middle, last]) + corner).T
    reach = min(max(int(depth.max() / 2) - 1, 0), WIDEST_RADIUS)
    return Stroke(
        ink="object" if case.truth[rows[1], columns[1]] else "background",
        points=tuple(zip((columns + 0.5).tolist(), (rows + 0.5).tolist(), strict=True)),
        radius=reach + 0.5,
    )


def _largest(pixels: np.ndarray) -> np.ndarray:
    numbers, count = ndimage.label(pixels)
    return numbers == np.bincount(numbers[pixels]).argmax() if count else pixels
