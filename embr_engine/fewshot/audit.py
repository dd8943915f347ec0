"""How far a photo's labels lie from the candidates of a model that never saw them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from embr_engine.fewshot.learner import Findings, Found, Known
from embr_engine.fewshot.matching import MATCH_IOU, areas, filled_box, shared_areas
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.audit import Fault

_INSIDE = 0.6  # of a found object, for it to count as a part of a label
_MIN_PART = 0.15  # of the label
_TOUCHES = 0.1  # IoU
_UNSEEN = 0.5  # a model misses more objects than a person makes up


@dataclass(frozen=True)
class Doubt:
    fault: Fault  # the likeliest, if there is any
    risk: float  # from 0 to 1, for ranking
    index: int | None  # of the label; None for a missing object
    fix: Sequence[Found]  # what should take its place
    is_confirmed: bool = False  # the model found this object, and gave it this class


def doubts(
    labels: Sequence[Known],
    findings: Findings,
    learned: Collection[str],
    ignored: PixelMask | None = None,
) -> list[Doubt]:
    """One for each label, then one for each found object that has none.

    ``learned`` are the model's classes: it has no say on a label of any other.
    """
    found = [*findings.objects, *findings.doubtful]
    masks = [each.mask for each in found]
    shared = shared_areas([known.mask for known in labels], masks)
    result = []
    for index, (known, row) in enumerate(zip(labels, shared, strict=True)):
        near = [(found[n], n < len(findings.objects)) for n in np.flatnonzero(row).tolist()]
        doubt = _doubt(index, known, near, findings.risk)
        result.append(doubt if known.label in learned else Doubt(doubt.fault, 0, index, ()))
    covered = shared.sum(axis=0)
    for each, pixels in zip(findings.objects, covered, strict=False):
        pixels += each.mask.shared_area(ignored) if ignored else 0
        if (free := 1 - pixels / each.mask.area) > 1 - _MIN_PART * 2:
            result.append(
                Doubt("missing object", each.score * (1 - each.risk) * free, None, [each])
            )
    return result


def _doubt(
    index: int, known: Known, near: Sequence[tuple[Found, bool]], photo_risk: float
) -> Doubt:
    """``near`` are the proposals that touch the label, each with whether it was kept."""
    fits = [_fit(known, [each.mask]) for each, _ in near]
    if max(fits, default=0) < _TOUCHES:
        return Doubt("nothing there", _UNSEEN * (1 - photo_risk), index, ())
    best, fit = max(zip((each for each, _ in near), fits, strict=True), key=lambda pair: pair[1])
    # A label that agrees with any likely card is no worse than the model's own doubt.
    cards = [(card.chance, _fit(known, card.masks)) for card in best.cards if card.masks]
    chance = sum(chance for chance, _ in cards)
    expected = sum(chance * fit for chance, fit in cards) / chance if chance else fit
    distance = 1 - (expected + max([fit, *(fit for _, fit in cards)])) / 2
    options = [Doubt("bad outline", distance * best.score * (1 - best.risk) ** 0.5, index, [best])]
    if best.label != known.label and fit >= MATCH_IOU:
        options.append(Doubt("wrong class", best.score * fit, index, [best]))
    parts = [each for each, is_kept in near if is_kept and _is_part(each.mask, known.mask)]
    if len(parts) > 1 and (whole := _fit(known, [each.mask for each in parts], True)) > fit:
        second = sorted(each.score for each in parts)[-2]
        options.append(Doubt("two in one", second * max(whole - fit, distance), index, parts))
    likeliest = max(reversed(options), key=lambda doubt: doubt.risk)
    return replace(likeliest, is_confirmed=best.label == known.label and fit >= MATCH_IOU)


def _is_part(mask: PixelMask, whole: PixelMask) -> bool:
    return mask.shared_area(whole) >= max(_INSIDE * mask.area, _MIN_PART * whole.area)


def _fit(known: Known, masks: Sequence[PixelMask], together: bool = False) -> float:
    """The IoU with the best of these, or with all of them. A box is compared with boxes."""
    masks = masks if known.is_outline else list(map(filled_box, masks))
    shared, sizes = shared_areas([known.mask], masks)[0], areas(masks)
    if together:
        shared, sizes = shared.sum(keepdims=True), sizes.sum(keepdims=True)
    return float(min((shared / (known.mask.area + sizes - shared).clip(1)).max(), 1))
