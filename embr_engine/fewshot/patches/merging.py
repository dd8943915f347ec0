"""Joining what a photo's views found, so that no object is there twice and no pixel is in two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.patches.instances import MIN_SCORE, without
from embr_engine.fewshot.patches.views import View
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape

MIN_KEPT = 0.5  # of an object's pixels, once likelier objects have taken theirs
_CUT_MARGIN = 0.015  # of a tile's side


def is_cut(mask: PixelMask, view: View, shape: Shape) -> bool:
    """Whether it runs into a side of the view that is not the photo's."""
    margin = _CUT_MARGIN * max(view.shape)
    for span, start, length, whole in zip(
        mask.window, (view.top, view.left), view.shape, shape, strict=True
    ):
        stop = start + length
        if (start and span.start < start + margin) or (stop < whole and span.stop > stop - margin):
            return True
    return False


def merged(
    by_view: Sequence[tuple[View, Sequence[Found]]], shape: Shape, taken: Sequence[PixelMask] = ()
) -> list[Found]:
    """The likeliest first. A piece that a tile cut off gives way to the whole object."""
    ranked = [
        ((found.score < MIN_SCORE, is_cut(found.mask, view, shape), -found.score), found)
        for view, objects in by_view
        for found in objects
        if not found.mask.is_empty
    ]
    masks, kept = list(taken), []
    boxes = np.zeros((len(masks) + len(ranked), 4), int)
    boxes[: len(masks)] = np.reshape([_box(mask) for mask in masks], (-1, 4))
    for _, found in sorted(ranked, key=lambda each: each[0]):
        box, known = _box(found.mask), boxes[: len(masks)]
        near = np.flatnonzero(((known[:, :2] < box[2:]) & (known[:, 2:] > box[:2])).all(axis=1))
        mask = without(found.mask, [masks[index] for index in near])
        if mask.area >= MIN_KEPT * found.mask.area:
            boxes[len(masks)] = _box(mask)
            masks.append(mask)
            pick, *others = found.cards
            cards = pick.model_copy(update={"masks": (mask,)}), *others
            kept.append(replace(found, mask=mask, cards=cards))
    return sorted(kept, key=lambda found: -found.score)


def _box(mask: PixelMask) -> tuple[int, int, int, int]:
    return mask.top, mask.left, mask.top + mask.height, mask.left + mask.width
