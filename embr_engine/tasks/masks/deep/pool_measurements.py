"""What is measured of each distinct mask of a pool, for the networks that weigh and rate it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embr_engine.networks.sam_decoder import MASKS
from embr_engine.tasks.masks.deep.encoding import MASK_SIDE, Encoding
from embr_engine.tasks.masks.deep.pool import MaskSource, Pool, bounds
from embr_engine.tasks.masks.deep.proposals import Marks, values_at
from embr_engine.tasks.masks.photo_features import PhotoFeatures

TWIN_IOU = 0.93  # masks this alike mean the same thing
MAX_DEPTH_CELLS = 48  # along a mask's longer side, when its depth is measured
MAX_PLACES = 60


@dataclass(frozen=True, eq=False)
class Question:
    """One object's hints on one photo."""

    encoding: Encoding
    scene: PhotoFeatures
    marks: Marks
    guess: np.ndarray  # each superpixel's chance by the other cues
    shown: np.ndarray | None = None  # the mask that is being corrected, on SAM's grid
    is_chosen: bool = False  # the user chose that one


@dataclass(frozen=True, eq=False)
class Measured:
    """K distinct masks. The first is the pool's first."""

    logits: np.ndarray
    ious: np.ndarray  # K×K
    columns: dict[str, np.ndarray]  # K values each

    @property
    def table(self) -> np.ndarray:
        return np.stack(list(self.columns.values()), axis=1)


def measure(pool: Pool, question: Question) -> Measured:
    masks = pool.logits > 0
    if (box := question.marks.box) is not None:
        centres = (np.arange(MASK_SIDE) + 0.5) / MASK_SIDE
        across, down = ((low <= centres) & (centres <= high) for low, high in box.T)
        masks &= down[:, None] & across
    overlaps = _overlaps(masks)
    areas = overlaps.diagonal()
    ious = overlaps / np.maximum(areas[:, None] + areas - overlaps, 1)
    is_usable = (pool.qualities > 0) & (areas > 0)
    kept = _without_twins(pool, ious, is_usable)
    twins = (ious[kept] >= TWIN_IOU) & is_usable
    twins[np.arange(len(kept)), kept] = True
    logits, masks = pool.logits[kept], masks[kept]
    columns = {
        **_of_sources(pool, kept, twins, ious[kept] * is_usable),
        **_of_relations(overlaps[kept] * is_usable, areas[kept], areas, pool.qualities),
        **_of_shapes(logits, masks, question),
        **_of_looks(masks, question),
        **_of_question(masks, question),
    }
    values = np.array(np.broadcast_arrays(*columns.values()), np.float32)
    distinct = np.maximum(ious[np.ix_(kept, kept)], np.eye(len(kept)))
    return Measured(logits, distinct, dict(zip(columns, values, strict=True)))


def _overlaps(masks: np.ndarray) -> np.ndarray:
    words = np.packbits(masks.reshape(len(masks), -1), axis=1).view(np.uint64)
    words = words.compress(words.any(axis=0), axis=1)
    upper = np.zeros((len(masks), len(masks)))
    for index, row in enumerate(words):
        upper[index, index:] = np.bitwise_count(words[index:] & row).sum(axis=1, dtype=np.int32)
    return np.maximum(upper, upper.T)


def _without_twins(pool: Pool, ious: np.ndarray, is_usable: np.ndarray) -> list[int]:
    """The first mask stays. Among other twins, the one that was decoded sharply and best."""
    kept, is_open = [0], is_usable & (ious[0] < TWIN_IOU)
    is_open[0] = False
    merits = pool.qualities + (pool.sources <= MaskSource.MENDED)
    while is_open.any():
        kept.append(int(np.where(is_open, merits, -1).argmax()))
        is_open &= ious[kept[-1]] < TWIN_IOU
    return kept


def _of_sources(
    pool: Pool, kept: list[int], twins: np.ndarray, ious: np.ndarray
) -> dict[str, np.ndarray]:
    from_sam = pool.sources != MaskSource.MODEL
    closeness = ious**6 * from_sam
    asked = pool.sources == MaskSource.ASKED
    return {
        "quality": (closeness @ pool.qualities + 1e-3) / (closeness.sum(axis=1) + 2e-3),
        "best quality": (ious * from_sam * pool.qualities).max(axis=1),
        "support": np.log(closeness.sum(axis=1) + 0.1),
        **{f"is {source.name}": pool.sources[kept] == source for source in MaskSource},
        **{
            f"near {source.name}": (ious * (pool.sources == source)).max(axis=1)
            for source in MaskSource
            if source <= MaskSource.BEYOND
        },
        **{
            f"near answer {output}": (ious * (asked & (pool.outputs == output))).max(axis=1)
            for output in range(MASKS)
        },
        **{
            f"twin of output {output}": (twins & from_sam & (pool.outputs == output)).any(axis=1)
            for output in range(MASKS)
        },
    }


def _of_relations(
    overlaps: np.ndarray, own: np.ndarray, areas: np.ndarray, qualities: np.ndarray
) -> dict[str, np.ndarray]:
    """How each mask lies among all the pool's."""
    own, areas = own[:, None] + 1, areas + 1
    weights = qualities**2 / (qualities**2).sum().clip(1e-6)
    inside, holding = overlaps / own, overlaps / areas
    is_part = (inside > 0.85) & (holding < 0.7)
    is_whole = (holding > 0.85) & (inside < 0.7)
    return {
        "agreement": overlaps / (own + areas - overlaps) @ weights,
        "inside others": inside @ weights,
        "holds others": holding @ weights,
        "best whole": (is_part * qualities).max(axis=1),
        "best close whole": ((is_part & (holding > 0.3)) * qualities).max(axis=1),
        "best part": (is_whole * qualities).max(axis=1),
        "larger than the first": np.log(own[:, 0] / areas[0]).clip(0, 3),
        "smaller than the first": np.log(areas[0] / own[:, 0]).clip(0, 3),
    }


def _of_shapes(logits: np.ndarray, masks: np.ndarray, question: Question) -> dict[str, np.ndarray]:
    """Also where the strokes lie in each mask, since people aim at the middle of what they mean."""
    height, width = question.scene.superpixels.regions.labels.shape
    cell = np.array([height, width]) / np.sqrt(height * width)
    inside = question.marks.inside
    if question.marks.is_click:  # the size of the brush says nothing
        inside = inside.mean(axis=0, keepdims=True)
    places = inside[:: len(inside) // MAX_PLACES + 1, ::-1] * MASK_SIDE - 0.5
    rows = []
    for values, mask in zip(logits, masks, strict=True):
        window = bounds(mask) if mask.any() else (slice(0, 1), slice(0, 1))
        step = max(mask[window].shape) // MAX_DEPTH_CELLS + 1
        flags = np.pad(mask[window][step // 2 :: step, step // 2 :: step], 1)
        own = (places - [window[0].start, window[1].start] - step // 2) / step + 1
        depth = ndimage.distance_transform_edt(flags, cell)
        deepest, cells = depth.max() + 1e-3, np.argwhere(flags | (depth == depth.max()))
        depths = ndimage.map_coordinates(depth, own.T, order=1) / deepest
        size, middle = np.sqrt(len(cells)), own.mean(axis=0)
        innermost = np.unravel_index(depth.argmax(), depth.shape)
        pieces = np.bincount(ndimage.label(flags)[0].ravel(), minlength=2)[1:]
        rows.append(
            (
                np.log(1.03 - depths.max()),
                depths.mean(),
                np.log(np.linalg.norm((middle - innermost) * cell) / deepest + 0.1).clip(max=3),
                np.log(np.linalg.norm((middle - cells.mean(axis=0)) * cell) / size + 0.05),
                np.log(np.linalg.norm(np.ptp(own, axis=0) * cell) / size + 0.1).clip(max=2),
                np.log(size * step / MASK_SIDE),
                np.log(deepest / size + 0.02),
                len(cells) / flags.size,
                pieces.max() / len(cells),
                np.log(np.count_nonzero(pieces) + 1),
                (np.count_nonzero(values > 1) + 1) / (np.count_nonzero(values > -1) + 1),
                sum((side.start == 0) + (side.stop == MASK_SIDE) for side in window),
            )
        )
    names = (
        *("shallowness", "depth", "off the innermost", "off centre", "stroke length", "size"),
        *("thickness", "solidity", "largest piece", "pieces", "stability", "sides touched"),
    )
    return dict(zip(names, np.transpose(rows), strict=True))


def _of_looks(masks: np.ndarray, question: Question) -> dict[str, np.ndarray]:
    encoding, scene, guess = question.encoding, question.scene, question.guess
    regions, looks = scene.superpixels.regions, encoding.looks.astype(np.float32)
    cells = np.ascontiguousarray(masks.reshape(len(masks), -1).T)
    shares = (encoding.pooling @ cells.astype(np.float32)).T
    covered = shares * regions.sizes.astype(np.float32)
    areas, guessed, shared = covered.sum(axis=1) + 1, guess @ regions.sizes + 1, covered @ guess
    outlines = np.abs(np.subtract(*shares.T[regions.edges.T])).T * regions.lengths
    lengths = outlines.sum(axis=1) + 1
    beside = (regions.adjacency(regions.lengths.astype(np.float32)) @ shares.T).T * (1 - shares)
    typical, around = covered @ looks / areas[:, None], beside @ looks
    unity = np.linalg.norm(typical, axis=1) + 1e-6
    cosines = typical @ looks.T / unity[:, None]
    alike = (cosines > 0.85 * unity[:, None]) * regions.sizes.astype(np.float32)
    stroked = looks[values_at(encoding.owners, question.marks.inside)].mean(axis=0)
    changes = regions.gaps(looks)
    return {
        "fit": shared / (areas + guessed - shared),
        "within the guess": shared / areas,
        "covers the guess": shared / guessed,
        "boundary": outlines @ scene.boundaries / lengths,
        "weak boundary": outlines @ (scene.boundaries < 0.15) / lengths,
        "change of look": outlines @ changes / lengths,
        "no change of look": outlines @ (changes < np.median(changes)) / lengths,
        "raggedness": np.log(lengths / np.sqrt(areas) + 1),
        "frame": shares[:, scene.superpixels.on_frame].mean(axis=1),
        "unity": unity,
        "like its surroundings": (typical * around).sum(axis=1) / unity / (beside.sum(axis=1) + 1),
        "look-alikes beside it": ((alike > 0) * beside).sum(axis=1) / (beside.sum(axis=1) + 1),
        "look-alikes elsewhere": np.log((alike * (1 - shares)).sum(axis=1) / areas + 0.05),
        "like the strokes": typical @ stroked / unity / (np.linalg.norm(stroked) + 1e-6),
        "like the frame": cosines[:, scene.superpixels.on_frame].clip(0).mean(axis=1),
    }


def _of_question(masks: np.ndarray, question: Question) -> dict[str, np.typing.ArrayLike]:
    marks, shown = question.marks, question.shown
    wrongly_in = values_at(masks, marks.outside).sum(axis=1) / max(len(marks.outside), 1)
    kept = added = np.zeros(len(masks))
    if shown is not None:
        shared = np.array([np.count_nonzero(mask & shown) for mask in masks])
        kept = shared / (np.count_nonzero(shown) + 1)
        added = 1 - shared / (np.array([np.count_nonzero(mask) for mask in masks]) + 1)
    return {
        "strokes left out": np.log(1.02 - values_at(masks, marks.inside).mean(axis=1)),
        "background taken": np.log(0.01 + wrongly_in),
        "shown kept": kept,
        "added to the shown": added,
        "after a click": marks.is_click,
        "after background strokes": len(marks.outside) > 0,
        "after a box": marks.box is not None,
        "after a correction": shown is not None,
        "after a choice": question.is_chosen,
    }
