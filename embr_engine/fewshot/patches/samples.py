"""Labelled views to learn from: a bounded number, spread over the classes, as labels of patches."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from embr_engine.fewshot.learner import Example, Known
from embr_engine.fewshot.patches.proposals import SAM_SIDE
from embr_engine.fewshot.patches.views import Features, Tiling, View
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, encode_for_sam
from embr_engine.networks.sam_decoder import SamPrompt

UNKNOWN, BACKGROUND = -1, 0
SUBDIVISION = 4  # cells of labels along a patch's side
MAX_OUTLINED = 40  # boxes in one view
MAX_POINT_SIDE = 9
BOX_COST = 2.5  # of a view whose boxes SAM must outline, in views


@dataclass(frozen=True, eq=False)
class Sample:
    features: Features
    cells: np.ndarray  # UNKNOWN, BACKGROUND, or n for the nth of ``classes``
    classes: np.ndarray  # of each object, from 1
    is_complete: bool

    def shares(self, class_count: int) -> np.ndarray:
        """Patches × (1 + classes). A row sums to the share of the patch that is known."""
        height, width = self.features.patches.shape[:2]
        patches = np.arange(height * width).reshape(height, width)
        patches = patches.repeat(SUBDIVISION, axis=0).repeat(SUBDIVISION, axis=1)
        known = self.cells != UNKNOWN
        places = patches[known] * (class_count + 1) + np.append(0, self.classes)[self.cells[known]]
        counts = np.bincount(places, minlength=height * width * (class_count + 1))
        return counts.reshape(height * width, -1).astype(np.float32) / SUBDIVISION**2


def choose_examples(examples: Sequence[Example], budget: float) -> list[Example]:
    """The class that has fewest chooses next. The order goes by content, so that a subset of the
    examples gives much the same choice, whose features are cached."""
    queues: dict[str | None, list[Example]] = {}
    for example in sorted(examples, key=_digest):
        labels: Sequence[str | None] = sorted({known.label for known in example.objects})
        for label in labels or [None]:
            queues.setdefault(label, []).append(example)
    chosen, counts = dict[Example, None](), Counter[str | None]()
    while queues:
        label = min(queues, key=lambda label: (counts[label], len(queues[label])))
        # However small the budget, every class is seen once.
        if budget <= 0 and counts[label]:
            break
        if (example := queues[label].pop()) not in chosen:
            chosen[example] = None
            counts.update({known.label for known in example.objects} or [None])
            budget -= 1 if all(known.is_outline for known in example.objects) else BOX_COST
        if not queues[label]:
            del queues[label]
    return list(chosen)


def _digest(example: Example) -> int:
    return zlib.crc32("".join(known.mask.counts for known in example.objects[:3]).encode())


def choose_views(example: Example, views: Sequence[View], count: int) -> list[View]:
    """First those that show every class, then those that show most of what was judged."""

    def worth(view: View) -> tuple[int, int]:
        shown = [known for known in example.objects if view.shared_box(known.mask)]
        rejected = sum(view.shared_box(mask) > 0 for mask in example.rejected)
        return len({known.label for known in shown} - seen), len(shown) + rejected

    left, chosen, seen = list(views), list[View](), set[str]()
    while left and (any(worth(view)[0] for view in left) or len(chosen) < count):
        left.remove(best := max(left, key=worth))
        if example.is_complete or worth(best)[1]:
            chosen.append(best)
            seen |= {known.label for known in example.objects if best.shared_box(known.mask)}
    return chosen


def samples_of(
    example: Example, classes: Sequence[str], tiling: Tiling, count: int, cues: DeepCues
) -> Iterator[Sample]:
    """Of about ``count`` views."""
    image = example.photo()
    for view in choose_views(example, tiling.views(image.shape[:2]), count):
        yield sample_of(example, classes, view, view.of(image), cues)


def sample_of(
    example: Example, classes: Sequence[str], view: View, pixels: np.ndarray, cues: DeepCues
) -> Sample:
    features = Features.of(pixels, cues.dino)
    shape = SUBDIVISION * features.patches.shape[0], SUBDIVISION * features.patches.shape[1]
    cells = np.full(shape, BACKGROUND if example.is_complete else UNKNOWN, np.int32)
    for mask in example.rejected:
        view.paint(cells, mask, BACKGROUND)
    shown = [known for known in example.objects if view.shared_box(known.mask)]
    sam = cache(lambda: encode_for_sam(pixels, cues.sam, SAM_SIDE))
    # Large ones first, since a box may hold the objects that stand in front of it.
    boxes = [(n, known) for n, known in enumerate(shown, 1) if not known.is_outline]
    boxes.sort(key=lambda each: -each[1].mask.area)
    for _, known in boxes[MAX_OUTLINED:]:
        view.paint(cells, known.mask, UNKNOWN)
    for number, known in boxes[:MAX_OUTLINED]:
        (masks,), (qualities,) = sam().decode([prompt := _prompt_for(known, view)])
        is_point = len(prompt.kinds) == 1
        inside = stretched(masks[1 + qualities[1:].argmax() if is_point else 0], shape) > 0
        given = np.zeros(shape, bool)
        view.paint(given, known.mask, True)
        cells[inside if is_point else inside & given if (inside & given).any() else given] = number
    for number, known in enumerate(shown, 1):
        if known.is_outline:
            view.paint(cells, known.mask, number)
        if known.mask.area < view.height * view.width / cells.size * SUBDIVISION:
            cells[_cell_under(known.mask, view, shape)] = number  # it may hold no cell's centre
    if example.ignored is not None:
        view.paint(cells, example.ignored, UNKNOWN)
    numbers = np.array([1 + classes.index(known.label) for known in shown], int)
    return Sample(features, cells, numbers, example.is_complete)


def cover_of(mask: PixelMask, view: View, features: Features) -> np.ndarray:
    """The share of each patch that it covers. However small, it covers some."""
    height, width = features.patches.shape[:2]
    shape = SUBDIVISION * height, SUBDIVISION * width
    view.paint(cells := np.zeros(shape, np.float32), mask, 1)
    if not cells.any():
        cells[_cell_under(mask, view, shape)] = 1
    return cells.reshape(height, SUBDIVISION, width, SUBDIVISION).mean(axis=(1, 3)).ravel()


def _cell_under(mask: PixelMask, view: View, shape: tuple[int, int]) -> tuple[int, int]:
    middle = mask.top + mask.height / 2 - view.top, mask.left + mask.width / 2 - view.left
    row, column = (np.divide(middle, view.shape) * shape).clip(0, np.subtract(shape, 1))
    return int(row), int(column)


def _prompt_for(known: Known, view: View) -> SamPrompt:
    """A small disc stands for a point, and any other shape for its box."""
    mask = known.mask
    left, top = mask.left - view.left, mask.top - view.top
    corners = np.array([(left, top), (left + mask.width, top + mask.height)])
    corners = (corners / view.shape[::-1]).clip(0, 1)
    if max(mask.width, mask.height) <= MAX_POINT_SIDE and mask.area < mask.width * mask.height:
        return SamPrompt(corners.mean(axis=0, keepdims=True), np.array([INSIDE]))
    return SamPrompt(corners, np.array([TOP_LEFT, BOTTOM_RIGHT]))
