"""What the networks say of a correction. SAM is asked twice: to mend the mask, and what was hit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.regions import Regions
from embr_engine.imaging.resample import stretched
from embr_engine.networks.runtime import in_background
from embr_engine.tasks.masks.correction_cues import Side, by_side
from embr_engine.tasks.masks.corrections import Correction
from embr_engine.tasks.masks.deep.encoding import MASK_SIDE, Encoding
from embr_engine.tasks.masks.deep.fusion import SURE
from embr_engine.tasks.masks.deep.pool import MaskSource, Pool, derived
from embr_engine.tasks.masks.deep.proposals import (
    Answer,
    Marks,
    make_prompt,
    places_of,
    read_marks,
    spread_points,
    values_at,
)
from embr_engine.tasks.masks.deep.similarity import greatest_cosine
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.refine import grown

MIN_PIECE = 0.08  # the share of a superpixel that a thing that was hit must cut off to divide it
MAX_POINTS = 10  # of one side's earlier strokes
# A patch reaches this far from a correction, and from the shown outline, in the correction's own
# distances from that outline: people aim at the middle of what is wrong.
PATCHES = (1.3, 2.3), (2.2, 2.2), (4.0, 1.8)
MAX_PATCH = 0.08  # that distance, over √area of the shown mask. A larger error is a thing.


@dataclass(frozen=True, eq=False)
class DeepCorrectionCues:
    """Maps are log-odds at the working size."""

    mended: np.ndarray  # the whole object, given the shown mask and all the strokes
    hits: np.ndarray  # three things that the correction alone may lie on, from the smallest
    qualities: np.ndarray  # the IoU that SAM expects of those four
    mended_masks: Pool  # on SAM's grid, as is the next
    hit_masks: Pool
    afresh: Callable[[], Answer] | None  # begun already, unless no stroke lies on the object


def ask_about_correction(
    encoding: Encoding, correction: Correction, hints: Hints
) -> Callable[[], DeepCorrectionCues]:
    """SAM works on other threads, until the call that is returned waits for it."""
    get_mended = in_background(partial(_mend, encoding, correction, hints.marks))
    get_hits = in_background(partial(_hit, encoding, correction))

    def afresh() -> Answer:
        get_hits()  # it is needed later than those, and must not take their cores
        return _ask_afresh(encoding, read_marks(hints, correction.shown))

    get_afresh = in_background(afresh) if (hints.marks == OBJECT).any() else None

    def advice() -> DeepCorrectionCues:
        (hits, qualities), shape = get_hits(), correction.shown.shape
        order = np.argsort([np.count_nonzero(hit > 0) for hit in hits], kind="stable")
        maps = np.array([stretched(hit.clip(-SURE, SURE), shape) for hit in hits[order]])
        mended, expected = get_mended()
        return DeepCorrectionCues(
            stretched(mended[0].clip(-SURE, SURE), shape),
            maps,
            np.append(expected[0], qualities[order]),
            Pool.of(MaskSource.MENDED, mended, expected),
            Pool.of(MaskSource.AS_HIT, hits, qualities),
            get_afresh,
        )

    return advice


def _mend(encoding: Encoding, correction: Correction, marks: np.ndarray) -> Answer:
    strokes = correction.strokes
    inside, outside = (
        np.vstack(
            [
                _points_on(stroked & ~strokes),
                spread_points(places_of(stroked & strokes), 2),
            ]
        )
        for stroked in (marks == OBJECT, marks == BACKGROUND)
    )
    prompt = make_prompt(inside, outside)
    previous = ndimage.uniform_filter(as_logits(correction.shown), 3)
    return encoding.sam.all_masks(prompt.points, prompt.kinds, previous)


def _hit(encoding: Encoding, correction: Correction) -> Answer:
    points = spread_points(places_of(correction.strokes), 3)
    prompt = make_prompt(points, points[:0])
    return encoding.sam.masks(prompt.points, prompt.kinds)


def _ask_afresh(encoding: Encoding, marks: Marks) -> Answer:
    prompt = make_prompt(spread_points(marks.inside, 5), spread_points(marks.outside, 4), marks.box)
    return encoding.sam.all_masks(prompt.points, prompt.kinds)


def _points_on(stroked: np.ndarray) -> np.ndarray:
    """Four, or one for each of more strokes."""
    count = ndimage.label(stroked, np.ones((3, 3)))[1] if stroked.any() else 0
    return spread_points(places_of(stroked), min(max(count, 4), MAX_POINTS))


def as_logits(mask: np.ndarray) -> np.ndarray:
    """On SAM's grid."""
    return SURE * (2 * stretched(mask, (MASK_SIDE, MASK_SIDE)) - 1)


def corrected_pool(
    encoding: Encoding,
    marks: Marks,
    answer: np.ndarray,
    correction: Correction,
    advice: DeepCorrectionCues | None,
) -> Pool:
    """The corrected ``answer``, and SAM's masks with and without a look at the shown one. Each of
    those is also applied only where the correction lies."""
    get_afresh = (advice and advice.afresh) or partial(_ask_afresh, encoding, marks)

    def first_pools() -> tuple[Pool, list[Pool]]:
        afresh = Pool.of(MaskSource.ASKED, *get_afresh())
        first = Pool.joined([Pool.of(MaskSource.MODEL, answer, afresh.qualities.max()), afresh])
        return afresh, [first, *derived(first, marks)]

    if advice is None:
        return Pool.joined(first_pools()[1])
    shown, mended, hits = as_logits(correction.shown), advice.mended_masks, advice.hit_masks
    places = places_of(correction.strokes)
    sign = -1 if correction.shown[correction.strokes].mean() > 0.5 else 1

    def applied(source: MaskSource, logits: np.ndarray, qualities: np.ndarray) -> Pool:
        edited = [_edited(shown, one, places, sign) for one in logits]
        return Pool.of(source, np.array(edited), qualities)

    as_mended = applied(MaskSource.AS_MENDED, mended.logits, mended.qualities)
    as_hit = applied(MaskSource.AS_HIT, sign * hits.logits, hits.qualities)
    patched = [
        applied(MaskSource.PATCHED, sign * patch[None], mended.qualities[0])
        for patch in _patches(correction, places)
    ]
    afresh, pools = first_pools()
    as_asked = applied(MaskSource.AS_ASKED, afresh.logits, afresh.qualities)
    return Pool.joined([*pools, as_mended, as_asked, as_hit, *patched, mended])


def _edited(shown: np.ndarray, logits: np.ndarray, places: np.ndarray, sign: int) -> np.ndarray:
    """``shown`` with what ``logits`` add to it (sign 1) or take from it (−1) at the places."""
    changes = (sign * logits > 0) & (sign * shown < 0)
    # Two outlines never quite agree, and the slivers between them would join every change.
    thick = grown(~grown(~changes))
    changes = thick if values_at(thick, places).any() else changes
    pieces, count = ndimage.label(changes)
    is_meant = np.bincount(values_at(pieces, places), minlength=count + 1) > 0
    is_meant[0] = False
    changed = sign * np.maximum(sign * shown, sign * logits)
    return np.where(grown(is_meant.take(pieces)), changed, shown)


def _patches(correction: Correction, places: np.ndarray) -> list[np.ndarray]:
    """Log-odds around a correction that lies near the outline. They leave the edge to the CRF."""
    shown, grid = correction.shown, (MASK_SIDE, MASK_SIDE)
    depth = float(correction.depth[correction.strokes].mean())
    if depth > MAX_PATCH * np.sqrt(np.count_nonzero(shown)) + 3:
        return []
    centres = (np.arange(MASK_SIDE, dtype=np.float32) + 0.5) / MASK_SIDE
    squares = [
        ((centres - x) * shown.shape[1]) ** 2 + ((centres[:, None] - y) * shown.shape[0]) ** 2
        for x, y in spread_points(places, 6).tolist()
    ]
    away, deep = np.sqrt(np.min(squares, axis=0)) / depth, stretched(correction.depth, grid) / depth
    return [SURE * (1 - np.maximum(away / far, deep / wide)).clip(-1) for far, wide in PATCHES]


def advice_measurements(
    advice: DeepCorrectionCues,
    encoding: Encoding,
    scene: PhotoFeatures,
    parts: Regions,
    sides: list[Side],
    alikes: list[np.ndarray],
) -> np.ndarray:
    """variables×D, each from the side that it would change to. ``alikes`` are of the shown mask."""
    looks, regions = encoding.looks, scene.superpixels.regions
    logits = parts.means([advice.mended, *advice.hits]).T
    crossing = encoding.changes.astype(float) ** 2 * (0.1 + scene.boundaries)
    areas = (logits > 0) @ parts.sizes + 1
    kept = (logits[:, sides[1].members] > 0) @ parts.sizes[sides[1].members]
    agreement = kept[0] / (areas[0] + parts.sizes[sides[1].members].sum() - kept[0])

    def measure(side: Side) -> list[np.typing.ArrayLike]:
        mended, hits = logits[0, side.members], logits[1:, side.members]
        sizes, is_corrected = parts.sizes[side.members], side.corrected.any()
        mended_odds = np.bincount(side.parents, mended * sizes, len(regions)) / (
            side.shares * regions.sizes + 1
        )
        # A thing that holds a stroke which agrees with the mask cannot have been meant whole.
        confirmed = side.confirmed[side.parents]
        clashes = (hits > 0) @ confirmed / np.sqrt(confirmed.sum() + 1)
        beliefs = advice.qualities[1:] * np.exp(-4 * clashes) * is_corrected
        on_side = (hits > 0) @ sizes / areas[1:]
        votes = expit(hits) * beliefs[:, None]
        return [
            side.sign * mended,
            side.path_against(scene, mended_odds),
            *votes,
            on_side @ votes,
            (1 - on_side) @ votes,
            beliefs @ hits / (beliefs.sum() + 0.1),
            *(side.sign * view[side.parents] for view in alikes),
            greatest_cosine(looks, side.corrected)[side.parents],
            greatest_cosine(looks, side.confirmed)[side.parents],
            side.path(scene, crossing),
            advice.qualities[0],
            np.log(1.02 - agreement),
            beliefs.max(),
        ]

    return by_side(sides, [measure(side) for side in sides])


def outline_sides(
    superpixels: Regions, likeliest: np.ndarray, masks: list[np.ndarray]
) -> np.ndarray:
    """Each superpixel is divided once at most, by the most plausible outline that crosses it.

    Outlines that nearly agree would otherwise leave slivers, each with a whole variable's say.
    """
    outlines = np.stack([likeliest, *masks])
    shares = superpixels.means(outlines)
    smaller = np.minimum(shares, 1 - shares)
    smaller[:, 1:] -= MIN_PIECE
    crosses = smaller > 0
    starts = (crosses.argmax(axis=1) * likeliest.size).take(superpixels.labels)
    return outlines.take(starts + np.arange(likeliest.size).reshape(likeliest.shape))
