"""Masks that the hints may mean: the part, the whole, the group, with or without what it holds.

A promptable network is unsure which thing is meant rather than where its edge runs. So SAM is
asked again, as if the user had also drawn a box or made the next click.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, pairwise
from typing import Self

import numpy as np
from scipy import ndimage

from embr_engine.networks.runtime import in_background
from embr_engine.networks.sam_decoder import MASKS
from embr_engine.tasks.masks.deep.encoding import MASK_SIDE, Encoding
from embr_engine.tasks.masks.deep.fusion import SURE
from embr_engine.tasks.masks.deep.proposals import (
    Marks,
    make_prompt,
    places_of,
    spread_points,
    values_at,
)
from embr_engine.tasks.masks.deep.shapes import bounds

IMAGINED_AFTER_A_CLICK, IMAGINED_AFTER_STROKES = 4, 2  # clicks
# A box is imagined around the places of at least this affinity, as a share of the greatest: with
# a click, and with SAM's largest answer to it.
LIKE_THE_CLICK, LIKE_THE_ANSWER = (0.15, 0.4, 0.7), 0.5
SAME_BOX = 0.05  # the greatest shift of a side, as a share of the box
MIN_STEP = 0.8  # the greatest IoU between two answers that are each varied
MIN_CHANGE = 0.06  # as a share of the mask, for a derived mask to be worth a try


class MaskSource(IntEnum):
    MODEL = 0  # the answer of the fused cues, or of a correction
    ASKED = 1  # SAM's for the hints themselves
    BOXED = 2  # with a box that the other cues guessed
    MENDED = 3  # SAM's correction of the shown mask
    MORE = 4  # after an imagined click on what a larger answer has
    LESS = 5  # after an imagined click that takes something away
    FRAMED = 6  # with an imagined box
    BEYOND = 7  # after an imagined click outside every answer
    PIECE = 8  # only what hangs together with the hints
    FILLED = 9  # with what it surrounds
    # The shown mask, changed only at a correction:
    AS_MENDED = 10
    AS_ASKED = 11
    AS_HIT = 12  # with or without the thing that the correction hit
    PATCHED = 13  # as far as the correction lies from the outline


@dataclass(frozen=True, eq=False)
class Pool:
    """K masks on SAM's grid."""

    logits: np.ndarray
    qualities: np.ndarray  # the IoU that SAM expects of each
    sources: np.ndarray
    outputs: np.ndarray  # which of a prompt's four masks each is

    @classmethod
    def of(cls, source: MaskSource, logits: np.ndarray, qualities: np.typing.ArrayLike) -> Self:
        """From whole answers of SAM's, or from other masks."""
        qualities, logits = np.ravel(qualities), logits.reshape(-1, MASK_SIDE, MASK_SIDE)
        return cls(logits, qualities, np.full(len(logits), source), np.arange(len(logits)) % MASKS)

    @classmethod
    def joined(cls, pools: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(pool).values() for pool in pools), strict=True)))


def vary(pool: Pool, encoding: Encoding, marks: Marks, guess: np.ndarray) -> Pool:
    """``pool`` begins with the model's answer. ``guess`` is each superpixel's chance."""
    get_derived, answers = in_background(lambda: list(derived(pool, marks))), _steps(pool, marks)
    count = IMAGINED_AFTER_A_CLICK if marks.is_click else IMAGINED_AFTER_STROKES
    clicks = list(islice(_next_clicks(answers, pool.logits[0] > 0, encoding, marks, guess), count))
    inside = spread_points(marks.inside, 1 if marks.is_click else 3)
    prompts, extents = [], []
    for source, place, answer in clicks:
        outside = spread_points(marks.outside[values_at(answer, marks.outside)], 2)
        if source == MaskSource.LESS:
            prompt = make_prompt(inside, np.vstack([outside, place]), marks.box)
        else:
            prompt = make_prompt(np.vstack([inside, place]), outside, marks.box)
        prompts.append(prompt)
        held = np.vstack([_corners(answer), prompt.points])
        extents.append(np.array([held.min(axis=0), held.max(axis=0)]))
    sources = [click[0] for click in clicks]
    for box in _boxes(answers, encoding, marks) if marks.is_click else ():
        prompts.append(make_prompt(inside, marks.outside, box))
        extents.append(box)
        sources.append(MaskSource.FRAMED)
    imagined = map(Pool.of, sources, *encoding.sam.decode_quickly(prompts, extents))
    return Pool.joined([pool, *imagined, *get_derived()])


def _boxes(steps: list[np.ndarray], encoding: Encoding, marks: Marks) -> list[np.ndarray]:
    """Around what hangs together with a click, and seems to lie on the same object."""
    seeds = [(marks.inside, least) for least in LIKE_THE_CLICK]
    seeds += [(places_of(largest), LIKE_THE_ANSWER) for largest in steps[:1]]
    boxes: list[np.ndarray] = []
    for places, least in seeds:
        chances = encoding.affinity.pooling @ encoding.affinity.with_places(places)
        pieces = ndimage.label((chances > least * chances.max()).take(encoding.owners))[0]
        if piece := values_at(pieces, marks.inside).max():
            box = _corners(pieces == piece)
            if all((abs(box - other) > SAME_BOX * np.ptp(box, axis=0)).any() for other in boxes):
                boxes.append(box)
    return boxes


def _corners(mask: np.ndarray) -> np.ndarray:
    rows, columns = bounds(mask)
    return np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / MASK_SIDE


def _steps(pool: Pool, marks: Marks) -> list[np.ndarray]:
    """The first answers that differ clearly and hold most of the strokes, from the largest."""
    steps: list[np.ndarray] = []
    for mask in pool.logits[pool.sources <= MaskSource.ASKED] > 0:
        shared = (np.count_nonzero(mask & one) / np.count_nonzero(mask | one) for one in steps)
        if values_at(mask, marks.inside).mean() > 0.5 and max(shared, default=0) < MIN_STEP:
            steps.append(mask)
    return sorted(steps, key=np.count_nonzero, reverse=True)


def _next_clicks(
    steps: list[np.ndarray], own: np.ndarray, encoding: Encoding, marks: Marks, guess: np.ndarray
) -> Iterator[tuple[MaskSource, np.ndarray, np.ndarray]]:
    """The most telling first, each with an answer that reaches as far as its masks may."""
    if not steps:
        return
    own = own if own.any() else steps[0]
    beyond = _neighbours(steps[0], encoding, guess, marks)
    yield from ((MaskSource.BEYOND, place, steps[0]) for place in beyond[:1])
    yield from ((MaskSource.LESS, place, own) for place in _far_place(own, marks))
    for larger, smaller in pairwise(steps[:2]):
        yield from ((MaskSource.MORE, one, larger) for one in _deep_places(larger & ~smaller, 1))
    yield from ((MaskSource.BEYOND, place, steps[0]) for place in beyond[1:])


def _deep_places(cells: np.ndarray, count: int, merits: np.ndarray | None = None) -> np.ndarray:
    """Up to ``count`` places (x, y) well inside the flagged cells, and well apart."""
    if not cells.any():
        return np.empty((0, 2))
    window = bounds(cells)
    step = max(cells[window].shape) // 64 + 1
    flags = cells[window][::step, ::step]
    depth = ndimage.distance_transform_edt(np.pad(flags, 1))[1:-1, 1:-1]
    if merits is not None:
        depth = np.minimum(depth, depth.max() / 2) * merits[window][::step, ::step]
    rows, columns = np.indices(flags.shape)
    places: list[tuple[int, int]] = []
    reach = np.sqrt(flags.sum()) + 1
    while len(places) < count and depth.max() > 0:
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        places.append((window[1].start + step * column, window[0].start + step * row))
        depth = depth * np.minimum(np.hypot(rows - row, columns - column) / reach, 1)
    return (np.reshape(places, (-1, 2)) + 0.5) / MASK_SIDE


def _far_place(mask: np.ndarray, marks: Marks) -> np.ndarray:
    """Inside the mask and far from the strokes, where it may have taken a neighbour."""
    centres = (np.arange(MASK_SIDE, dtype=np.float32) + 0.5) / MASK_SIDE
    squares = [
        (centres - x) ** 2 + (centres[:, None] - y) ** 2
        for x, y in spread_points(marks.inside, 4).tolist()
    ]
    return _deep_places(mask, 1, np.sqrt(np.min(squares, axis=0)))


def _neighbours(
    mask: np.ndarray, encoding: Encoding, guess: np.ndarray, marks: Marks
) -> np.ndarray:
    """Just outside the mask, where DINOv2 sees more of the same."""
    reach = 2 * round(0.3 * np.sqrt(np.count_nonzero(mask))) + 5
    ring = ndimage.maximum_filter(mask, reach) & ~mask
    likeness = encoding.affinity.pooling @ encoding.affinity.with_places(marks.inside)
    likeness[values_at(encoding.owners, marks.outside)] = 0
    return _deep_places(ring, 3, (likeness * (guess + 0.2))[encoding.owners])


def derived(pool: Pool, marks: Marks) -> Iterator[Pool]:
    """Of the first answers: each without its stray pieces, and with what it surrounds."""
    for index in np.flatnonzero(pool.sources <= MaskSource.ASKED):
        logits = pool.logits[index]
        if not (mask := logits > 0).any():
            continue
        window = bounds(mask)
        inner, pieces = mask[window], np.zeros(mask.shape, np.int32)
        pieces[window], count = ndimage.label(inner)
        gaps = ndimage.label(np.pad(~inner, 1, constant_values=True))[0]
        is_held = np.bincount(values_at(pieces, marks.inside), minlength=count + 1) > 0
        for source, changed, value in (
            (MaskSource.PIECE, inner & ~is_held.take(pieces[window]), -SURE),
            (MaskSource.FILLED, gaps[1:-1, 1:-1] > 1, SURE),
        ):
            if np.count_nonzero(changed) > MIN_CHANGE * np.count_nonzero(inner):
                other = logits.copy()
                other[window][changed] = value
                yield Pool.of(source, other, pool.qualities[index])
