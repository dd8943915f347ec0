"""Joining what a photo's views found, so that no object is there twice and no pixel is in two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.matching import shared_areas
from embr_engine.fewshot.patches.instances import MIN_SCORE, WHOLE_FIRST, without, without_overlaps
from embr_engine.fewshot.patches.views import View
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape
from embr_engine.project.objects import StoredCard

MIN_KEPT = 0.5  # of an object's pixels, once likelier objects have taken theirs
MIN_AGREEMENT = 0.5  # the IoU of two pieces of one object, where both their tiles see it
APART_CHANCE = 0.15  # that pieces which agree are separate objects after all
_CUT_MARGIN = 0.015  # of a tile's side

Seen = tuple[View, Found]


def merged(seen: Sequence[Seen], shape: Shape, taken: Sequence[PixelMask] = ()) -> list[Found]:
    """The likeliest first. A piece that a tile cut off gives way to the whole object."""

    def rank(each: Seen) -> tuple[bool, bool, float]:
        view, found = each
        worth = found.score * found.mask.area**WHOLE_FIRST
        return found.score < MIN_SCORE, _is_cut(found.mask, view, shape), -worth

    pieces, others = list[Seen](), list[Seen]()
    for view, found in seen:
        if not found.mask.is_empty:
            is_piece = found.score >= MIN_SCORE and _is_cut(found.mask, view, shape)
            (pieces if is_piece else others).append((view, found))
    masks, kept = list(taken), []
    boxes = np.zeros((len(masks) + len(seen), 4), int)
    boxes[: len(masks)] = np.reshape([_box(mask) for mask in masks], (-1, 4))
    for _, found in sorted([*others, *_stitched(pieces)], key=rank):
        box, known = _box(found.mask), boxes[: len(masks)]
        near = np.flatnonzero(((known[:, :2] < box[2:]) & (known[:, 2:] > box[:2])).all(axis=1))
        mask = without(found.mask, [masks[index] for index in near])
        if mask.area >= MIN_KEPT * found.mask.area:
            boxes[len(masks)] = _box(mask)
            masks.append(mask)
            pick, *rest = found.cards
            cards = pick.model_copy(update={"masks": (mask,)}), *rest
            kept.append(replace(found, mask=mask, cards=cards))
    return sorted(kept, key=lambda found: -found.score)


def _is_cut(mask: PixelMask, view: View, shape: Shape) -> bool:
    """Whether it runs into a side of the view that is not the photo's."""
    margin = _CUT_MARGIN * max(view.shape)
    for span, start, length, whole in zip(
        mask.window, (view.top, view.left), view.shape, shape, strict=True
    ):
        stop = start + length
        if (start and span.start < start + margin) or (stop < whole and span.stop > stop - margin):
            return True
    return False


def _stitched(pieces: Sequence[Seen]) -> Iterator[Seen]:
    """An object that is wider than the tiles' overlap lies whole in none of them."""
    masks = [found.mask for _, found in pieces]
    shared = shared_areas(masks, masks)
    is_joined = np.zeros(shared.shape, bool)
    for one, two in np.argwhere(np.triu(shared, 1)):
        (first_view, first), (second_view, second) = pieces[one], pieces[two]
        both = _area_in(first.mask, second_view) + _area_in(second.mask, first_view)
        agreement = shared[one, two] / (both - shared[one, two])
        is_joined[one, two] = first.label == second.label and agreement >= MIN_AGREEMENT
    count, groups = connected_components(is_joined, directed=False)
    for group in range(count):
        own = [pieces[index] for index in np.flatnonzero(groups == group).tolist()]
        yield own[0] if len(own) == 1 else _joined(own)


def _joined(pieces: Sequence[Seen]) -> Seen:
    """With the view that spans theirs."""
    parts = [found for _, found in pieces]
    masks = [found.mask for found in parts]
    box = _spanning(masks)
    pixels = np.zeros(box.shape, bool)
    for mask in masks:
        box.paint(pixels, mask, True)
    whole = PixelMask.from_array(pixels, box.left, box.top)
    ratings = [(found.score, found.risk) for found in parts]
    score, risk = np.average(ratings, axis=0, weights=[mask.area for mask in masks]).tolist()
    cards = (
        StoredCard(masks=(whole,), chance=score * (1 - APART_CHANCE), risk=risk),
        StoredCard(masks=without_overlaps(masks), chance=score * APART_CHANCE, risk=(1 + risk) / 2),
        StoredCard(masks=(), chance=1 - score, risk=score),
    )
    return _spanning([view for view, _ in pieces]), Found(parts[0].label, whole, score, risk, cards)


def _area_in(mask: PixelMask, view: View) -> int:
    top, left, bottom, right = np.subtract(_box(view), (mask.top, mask.left) * 2).clip(0)
    return int(np.count_nonzero(mask.crop()[top:bottom, left:right]))


def _spanning(things: Sequence[PixelMask | View]) -> View:
    tops, lefts, bottoms, rights = zip(*map(_box, things), strict=True)
    return View(min(tops), min(lefts), max(bottoms) - min(tops), max(rights) - min(lefts))


def _box(thing: PixelMask | View) -> tuple[int, int, int, int]:
    return thing.top, thing.left, thing.top + thing.height, thing.left + thing.width
