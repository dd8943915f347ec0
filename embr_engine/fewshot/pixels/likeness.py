"""Finding the rest by colour, size and shape, without a network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Found, Known
from embr_engine.fewshot.pixels.boxes import outlined
from embr_engine.fewshot.pixels.classes import describe_classes, max_scale
from embr_engine.fewshot.pixels.lookalikes import Region, best_level, padded, regions, salience
from embr_engine.fewshot.pixels.views import (
    corner_of,
    ellipse_fit,
    mask_at,
    measure_levels,
    resampled,
    scaled,
    view,
)
from embr_engine.imaging.pixel_mask import PixelMask

MIN_LIKENESS = 0.05
MAX_EXAMPLES = 30
MAX_COVERED = 0.3  # of a proposal, by likelier ones or by given objects

# How far objects of one kind differ in each trait, and the distance at which they are half alike.
# They are size, length, raggedness, contrast, edge, grain, and three of hue.
SIZE, LENGTH, RAGGEDNESS, EDGE = 0, 1, 2, 4
TOLERANCES = np.array([0.33, 0.45, 0.09, 0.55, 0.3, 0.25, 0.2, 0.2, 0.2])
HALF_ALIKE = 8.0


@dataclass(frozen=True, eq=False)
class _Proposal:
    label: str
    mask: PixelMask
    traits: np.ndarray
    distance: float  # from the examples, squared


class PixelSearch:
    """Keeps its proposals, so that a rejection only rates them again."""

    def __init__(self, image: np.ndarray) -> None:
        self._image, self._shape = image, (image.shape[0], image.shape[1])
        self._objects: tuple[Known, ...] = ()
        self._proposals: list[_Proposal] = []

    def find(
        self,
        objects: Sequence[Known],
        rejected: Sequence[PixelMask] = (),
        checkpoint: Checkpoint = no_progress,
    ) -> list[Found]:
        self._search(tuple(objects), checkpoint)
        dropped = np.zeros(self._shape, bool)
        for mask in rejected:
            dropped[mask.window] |= mask.crop()
        kept: list[_Proposal] = []
        wrong: list[_Proposal] = []
        for proposal in self._proposals:
            under = dropped[proposal.mask.window]
            is_dropped = under.any() and under[proposal.mask.crop()].mean() > 0.5
            (wrong if is_dropped else kept).append(proposal)
        found = []
        wrong_traits = np.array([proposal.traits for proposal in wrong]).reshape(
            -1, len(TOLERANCES)
        )
        for proposal in kept:
            odds = (HALF_ALIKE / (proposal.distance + 1e-6)) ** 2
            # A rejection tells against those that are nearer to it than to the examples. One may
            # be only a bad outline, so several that agree count for far more.
            apart = (((wrong_traits - proposal.traits) / TOLERANCES) ** 2).sum(axis=1)
            votes = 1 / (1 + ((2 * apart + 0.5) / (proposal.distance + 0.5)) ** 3)
            odds /= 1 + 5 * votes.sum() ** 3
            if (likeness := float(odds / (1 + odds))) >= MIN_LIKENESS:
                found.append(Found(proposal.label, proposal.mask, likeness, 1 - 0.85 * likeness))
        return sorted(found, key=lambda one: -one.score)

    def _search(self, objects: tuple[Known, ...], checkpoint: Checkpoint) -> None:
        if objects == self._objects:
            return
        known = outlined(self._image, objects)
        proposals = []
        with single_threaded_blas():
            for label in sorted({one.label for one in known}):
                examples = [one for one in known if one.label == label][-MAX_EXAMPLES:]
                proposals += self._propose(examples, checkpoint)
        self._proposals, self._objects = self._disjoint(proposals, known), objects

    def _propose(self, known: Sequence[Known], checkpoint: Checkpoint) -> list[_Proposal]:
        classes = describe_classes(known)
        is_thin, scale = bool(classes.is_thin[0]), min(classes.scale, max_scale(self._shape))
        shape = scaled(self._shape, scale)
        pixels = view(self._image, measure_levels(self._image), shape)
        examples = [Region(*mask_at(one.mask, self._shape, shape)) for one in known]
        scores = salience(pixels, examples, is_thin, checkpoint)
        wanted = np.array([_traits(example, pixels, scores, is_thin) for example in examples])
        wanted = np.vstack([wanted, wanted.mean(axis=0)])
        size = math.exp(classes.log_sizes[0]) * scale
        rated = []
        for region in regions(scores, best_level(scores, examples), size, is_thin, checkpoint):
            traits = _traits(region, pixels, scores, is_thin)
            gaps = (traits - wanted) / TOLERANCES
            # A smoother or a sharper outline than the examples' is no fault.
            gaps[:, RAGGEDNESS] = gaps[:, RAGGEDNESS].clip(0)
            gaps[:, EDGE] = gaps[:, EDGE].clip(max=0)
            if is_thin or _is_cut(region, shape):
                gaps[:, SIZE] *= np.where(gaps[:, SIZE] < 0, 0.5, not is_thin)
                gaps[:, LENGTH] *= 0.5
            distance = (gaps**2).sum(axis=1).min() + 3 * region.saddle**4 + 20 * region.dip
            if distance < HALF_ALIKE / math.sqrt(MIN_LIKENESS):
                rated.append((float(distance), traits, region))
        # Those that lose to a rival are dropped here, before they cost a mask at full size.
        taken, proposals = np.zeros(shape, bool), []
        for distance, traits, region in sorted(
            rated, key=lambda r: r[0] - 3 * r[1][SIZE] - 8 * r[1][EDGE]
        ):
            if taken[region.window][region.mask].mean() <= MAX_COVERED:
                taken[region.window] |= region.mask
                region = padded(region, 1, shape)
                cover, window = resampled(region.mask, corner_of(region.window), shape, self._shape)
                mask = PixelMask.from_array(cover >= 0.5, window[1].start, window[0].start)
                if not mask.is_empty:
                    proposals.append(_Proposal(known[0].label, mask, traits, distance))
        return proposals

    def _disjoint(self, proposals: Sequence[_Proposal], known: Sequence[Known]) -> list[_Proposal]:
        taken, kept = np.zeros(self._shape, bool), []
        for one in known:
            taken[one.mask.window] |= one.mask.crop()
        for proposal in sorted(proposals, key=lambda proposal: proposal.distance):
            mask, crop = proposal.mask, proposal.mask.crop()
            if taken[mask.window][crop].mean() <= MAX_COVERED:
                free = PixelMask.from_array(crop & ~taken[mask.window], mask.left, mask.top)
                taken[mask.window] |= crop
                kept.append(_Proposal(proposal.label, free, proposal.traits, proposal.distance))
        return kept


def _is_cut(region: Region, shape: tuple[int, int]) -> bool:
    return any(
        side.start == 0 or side.stop == end for side, end in zip(region.window, shape, strict=True)
    )


def _traits(region: Region, pixels: np.ndarray, scores: np.ndarray, is_thin: bool) -> np.ndarray:
    region = padded(region, 2, scores.shape)
    mask, part = region.mask, scores[region.window]
    area = region.area
    inner = part[mask]
    contrast = max(float(inner.mean()), 0.02)
    steps = np.concatenate(
        [
            (np.diff(part, axis=axis) * np.diff(mask.view(np.int8), axis=axis))[
                np.diff(mask, axis=axis)
            ]
            for axis in (0, 1)
        ]
    )
    edge = max(steps.sum() / max(len(steps), 1) / contrast, 0.01)
    colour = pixels[region.window][mask].mean(axis=0)
    hue = (colour - colour.mean()) / (np.linalg.norm(colour) + 0.2)
    if is_thin:
        shape = math.log(area) / 4, 2 * math.log(area / max(len(steps), 1)), 0.0
    else:
        length, raggedness = ellipse_fit(mask)
        shape = math.log(area) / 2, length, raggedness
    return np.array([*shape, math.log(contrast), math.log(edge), inner.std() / contrast, *hue])
