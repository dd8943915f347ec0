"""How likely each proposal is to be one whole object of its likeliest class.

Two perceptrons weigh measurements that know no class. See resources/models/instances.md: a change
to a measurement needs a new training run.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.measure import label

from embr_engine.fewshot.patches.exemplars import Exemplars
from embr_engine.fewshot.patches.probabilities import ClassMaps
from embr_engine.fewshot.patches.proposals import BOXED, CELLS, GRID, Proposals, with_pieces
from embr_engine.fewshot.patches.views import Features, unit
from embr_engine.imaging.resample import stretched
from embr_engine.networks.perceptron import shipped_network

WITHIN = 0.8  # of a mask's cells, for it to be a part of another
RING = 7  # cells across the filter that grows a mask


@dataclass(frozen=True, eq=False)
class Measured:
    proposals: Proposals
    maps: ClassMaps  # pooled within the proposals
    classes: np.ndarray  # each proposal's likeliest, from 1
    table: np.ndarray  # a row for each
    margins: np.ndarray  # in cosine, by which an example of that class is nearer than any other


@dataclass(frozen=True, eq=False)
class Ratings:
    scores: np.ndarray  # the chance that an object of that class overlaps it by half
    ious: np.ndarray  # the IoU that it is expected to have with one

    @classmethod
    def of(cls, measured: Measured) -> Self:
        networks = (shipped_network(name, "instances") for name in ("score", "iou"))
        return cls(*(expit(network(measured.table)) for network in networks))


def measure(
    proposals: Proposals,
    maps: ClassMaps,
    features: Features,
    exemplars: Exemplars,
    given: np.ndarray | None,
) -> Measured | None:
    """SAM's proposals, and the pieces that they and the maps agree on. None if there are none."""
    pooled = maps.pooled(proposals)
    if not len(proposals := with_pieces(proposals, pooled)):
        return None
    means, everyone = proposals.means(pooled), np.arange(len(proposals))
    planes = 1 + means[:, 1:].argmax(axis=1)
    beliefs, raw = means[everyone, planes], proposals.means(maps.planes)
    sizes = np.log(proposals.areas / CELLS**2)

    grid = features.patches.shape[:2]
    patches = features.rows
    covers = np.array([stretched(each.reshape(GRID), grid).ravel() for each in proposals.members])
    looks = covers @ patches / covers.sum(axis=1, keepdims=True)
    likeness = exemplars.compare(maps.classes[planes], looks, sizes)
    columns = [
        beliefs,
        raw[everyone, planes],
        raw[:, 0],
        raw[everyone, planes] / (1 - raw[:, 0] + 1e-6),
        maps.peaks[planes],
        maps.certainties[planes],
        sizes,
        _of_sam(proposals),
        _of_outlines(proposals, pooled, planes),
        _of_relatives(proposals, planes, beliefs, looks),
        _of_patches(covers, patches, grid),
        likeness,
        _of_given(proposals, given),
    ]
    table = np.column_stack(columns).astype(np.float32)
    margins = likeness[:, 0] - likeness[:, 1]
    return Measured(proposals, replace(maps, planes=pooled), maps.classes[planes], table, margins)


def _of_given(proposals: Proposals, given: np.ndarray | None) -> np.ndarray:
    """Whether the examples are on this very photo, and how much of a mask is on or beside them."""
    if given is None:
        return np.zeros((len(proposals), 3))
    planes = np.array([np.ones(GRID), given, ndimage.maximum_filter(given, RING)], np.float32)
    return proposals.means(planes)


def _of_sam(proposals: Proposals) -> np.ndarray:
    """SAM's own opinion, and how many of the points within a mask gave that mask."""
    points, votes = proposals.members[:, proposals.points].sum(axis=1), proposals.origins[:, :BOXED]
    return np.column_stack(
        [
            proposals.qualities,
            proposals.stabilities,
            np.log1p(points),
            np.minimum(votes / (points[:, None] + 1), 1),
            np.log1p(votes.sum(axis=1)),
            np.log1p(proposals.origins[:, BOXED:]),
        ]
    )


def _of_outlines(proposals: Proposals, pooled: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Whether the class goes on beyond the mask, and how compact the mask is."""
    rows = []
    for log_odds, area, plane in zip(proposals.log_odds, proposals.areas, planes, strict=True):
        mask = log_odds > 0
        down, across = ndimage.find_objects(mask.view(np.uint8))[0]
        window = tuple(slice(max(s.start - RING, 0), s.stop + RING) for s in (down, across))
        inside = mask[window]
        ring = ndimage.maximum_filter(inside, RING) & ~inside
        around = pooled[plane][window][ring].sum() / (ring.sum() + 1)
        pieces = np.bincount(label(inside)[inside])
        height, width = down.stop - down.start, across.stop - across.start
        rows.append(
            (
                around,
                pooled[0][window][ring].sum() / (ring.sum() + 1),
                pooled[plane][mask].sum() / (pooled[plane].sum() + 1),
                area / (height * width),
                pieces.max() / area,
                np.log((ring.sum() + 1) / np.sqrt(area)),
                abs(np.log(height / width)),
                sum(side.any() for side in (mask[0], mask[-1], mask[:, 0], mask[:, -1])),
            )
        )
    return np.array(rows)


def _of_relatives(
    proposals: Proposals, planes: np.ndarray, beliefs: np.ndarray, looks: np.ndarray
) -> np.ndarray:
    """Whether a sound mask of its class holds it, or lies within it, or is its twin."""
    areas, qualities = proposals.areas, proposals.qualities * proposals.stabilities
    soundness = (planes[:, None] == planes) * (qualities * beliefs)
    ratios = areas / areas[:, None]
    is_whole = (proposals.shared > WITHIN * areas[:, None]) & (ratios > 1.3)
    is_part = is_whole.T & (ratios > 0.15)
    cosines = unit(looks) @ unit(looks).T
    is_apart = proposals.ious < 0.1
    # Two parts that look alike are two objects, and a part that looks like its whole is one.
    twins = is_apart * cosines * np.minimum(soundness, soundness.T)
    splits = [twins[np.ix_(parts, parts)].max(initial=0) for parts in is_part]
    is_larger = is_whole & (ratios > 2)
    return np.column_stack(
        [
            (is_whole * soundness).max(axis=1),
            (is_larger * soundness).max(axis=1),
            np.where(is_larger & (soundness > 0.2), cosines, 0).max(axis=1),
            (is_part * soundness).max(axis=1),
            (is_part * soundness * cosines**4).max(axis=1),
            splits,
            twins.max(axis=1),
            ((proposals.ious > 0.5) * soundness).max(axis=1) - qualities * beliefs,
            np.log1p(proposals.ious**2 @ proposals.origins.sum(axis=1)),
        ]
    )


def _of_patches(covers: np.ndarray, patches: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Whether its patches find their likes far off within it, as two objects' do, or outside it."""
    patches = unit(patches)
    cosines, places = patches @ patches.T, np.indices(grid, np.float32).reshape(2, -1)
    rows = []
    for cover in covers:
        is_inside = cover >= 0.5 * cover.max()
        inside = np.flatnonzero(is_inside)
        probes = inside[:: 1 + len(inside) // 32]
        gaps = np.hypot(*(places[:, probes, None] - places[:, None, inside]))
        own = cosines[np.ix_(probes, inside)]
        far = np.where(gaps > 0.4 * gaps.max(), own, 0).max(axis=1)
        outer = np.where(cover < 0.1, cosines[probes], 0).max(axis=1)
        rows.append((own.mean(), far.mean(), np.quantile(far, 0.2), outer.mean(), outer.min()))
    return np.array(rows)
