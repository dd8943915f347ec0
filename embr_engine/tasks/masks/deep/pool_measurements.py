"""What is measured of each distinct mask of a pool, for the networks that weigh and rate it."""

from dataclasses import dataclass

import numpy as np

from embr_engine.networks.sam import stability
from embr_engine.networks.sam_decoder import MASKS
from embr_engine.tasks.masks.corrections import Correction
from embr_engine.tasks.masks.deep.corrections import as_logits
from embr_engine.tasks.masks.deep.encoding import MASK_SIDE, Encoding
from embr_engine.tasks.masks.deep.pool import MaskSource, Pool
from embr_engine.tasks.masks.deep.proposals import Marks, places_of, spread_points, values_at
from embr_engine.tasks.masks.deep.shapes import shape_measurements
from embr_engine.tasks.masks.photo_features import PhotoFeatures

TWIN_IOU = 0.93  # masks this alike mean the same thing
TWIN_EDIT_IOU = 0.994  # the same, for a change to the shown mask
EDGES = "left", "top", "right", "bottom"
OF_CHANGES = (
    "shallowness",
    "depth",
    "off the innermost",
    "off centre",
    "size",
    "thickness",
    "outline",
)


@dataclass(frozen=True, eq=False)
class Question:
    """One object's hints on one photo."""

    encoding: Encoding
    scene: PhotoFeatures
    marks: Marks
    guess: np.ndarray  # each superpixel's chance by the other cues
    correction: Correction | None = None
    is_chosen: bool = False  # the user chose the mask that it corrects


@dataclass(frozen=True, eq=False)
class Measured:
    """K distinct masks. The first is the pool's first."""

    logits: np.ndarray
    ious: np.ndarray  # K×K
    columns: dict[str, np.ndarray]  # K values each

    @property
    def has_changes(self) -> bool:
        """Whether a stroke contradicts a shown mask, which adds columns."""
        return "changed" in self.columns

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
    is_edit = pool.sources >= MaskSource.AS_MENDED
    kept = _without_twins(pool, ious, is_usable, np.where(is_edit, TWIN_EDIT_IOU, TWIN_IOU))
    twins = (ious[kept] >= TWIN_IOU) & is_usable
    twins[np.arange(len(kept)), kept] = True
    logits, own = pool.logits[kept], masks[kept]
    columns = {
        **_of_sources(pool, kept, twins, ious[kept] * is_usable),
        **_of_relations(overlaps[kept] * is_usable, areas[kept], areas, pool.qualities),
        **_of_shapes(logits, own, question),
        **_of_looks(own, question),
        **_of_question(own, question),
        **_of_changes(pool, masks, kept, question.correction),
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


def _without_twins(
    pool: Pool, ious: np.ndarray, is_usable: np.ndarray, limits: np.ndarray
) -> list[int]:
    """The first mask stays. Among other twins, the one that keeps to the shown mask, or else that
    was decoded sharply and best."""
    kept, is_open = [0], is_usable & (ious[0] < limits)
    is_open[0] = False
    is_sharp, is_edit = pool.sources <= MaskSource.MENDED, pool.sources >= MaskSource.AS_MENDED
    merits = pool.qualities + is_sharp + 2 * is_edit
    while is_open.any():
        kept.append(int(np.where(is_open, merits, -1).argmax()))
        is_open &= ious[kept[-1]] < limits
    return kept


def _of_sources(
    pool: Pool, kept: list[int], twins: np.ndarray, ious: np.ndarray
) -> dict[str, np.ndarray]:
    from_sam = (pool.sources >= MaskSource.ASKED) & (pool.sources <= MaskSource.BEYOND)
    closeness = ious**6 * from_sam
    asked = pool.sources == MaskSource.ASKED
    return {
        "quality": (closeness @ pool.qualities + 1e-3) / (closeness.sum(axis=1) + 2e-3),
        "own quality": pool.qualities[kept],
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
    marks, shape = question.marks, question.scene.superpixels.regions.labels.shape
    # The size of a click's brush says nothing.
    inside = marks.inside.mean(axis=0, keepdims=True) if marks.is_click else marks.inside
    columns = shape_measurements(masks, inside, shape)
    edges = np.column_stack([columns.pop(name) for name in EDGES])
    slack = np.zeros_like(edges)
    if marks.box is not None:
        slack = np.abs(edges - marks.box.ravel()) / np.tile(np.ptp(marks.box, axis=0) + 1e-3, 2)
    return columns | {
        "stability": stability(logits, 1),
        "sides touched": ((edges == 0) | (edges == 1)).sum(axis=1),
        # The share of the mask that an error of one pixel, or of one of SAM's cells, would cost.
        "rim": columns["outline"] - columns["size"] - np.log(min(*shape, MASK_SIDE)),
        "slack in the box": np.log(slack.mean(axis=1).clip(0.04, 1)),
        "most slack in the box": np.log(slack.max(axis=1).clip(0.08, 1)),
    }


def _of_looks(masks: np.ndarray, question: Question) -> dict[str, np.ndarray]:
    encoding, scene, guess = question.encoding, question.scene, question.guess
    regions, looks = scene.superpixels.regions, encoding.looks.astype(np.float32)
    shares = regions.grid_means(masks).astype(np.float32)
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
    changes, steps = encoding.changes, regions.gaps(scene.superpixels.colours)
    return encoding.affinity.measurements(shares, question.marks.inside) | {
        "fit": shared / (areas + guessed - shared),
        "within the guess": shared / areas,
        "covers the guess": shared / guessed,
        "boundary": outlines @ scene.boundaries / lengths,
        "weak boundary": outlines @ (scene.boundaries < 0.15) / lengths,
        "change of look": outlines @ changes / lengths,
        "no change of look": outlines @ (changes < np.median(changes)) / lengths,
        "change of colour": np.log(outlines @ steps / lengths / (np.median(steps) + 0.5) + 0.3),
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
    marks, is_correction = question.marks, question.correction is not None
    wrongly_in = values_at(masks, marks.outside).sum(axis=1) / max(len(marks.outside), 1)
    return {
        "strokes left out": np.log(1.02 - values_at(masks, marks.inside).mean(axis=1)),
        "background taken": np.log(0.01 + wrongly_in),
        "after a click": marks.is_click and not is_correction,
        "after background strokes": len(marks.outside) > 0,
        "after a box": marks.box is not None,
        "after a correction": is_correction,
        "after a choice": question.is_chosen,
        "object strokes": np.log(marks.strokes.max() + 1),
        "background strokes": np.log(len(spread_points(marks.outside, 6)) + 1),
    }


def _of_changes(
    pool: Pool, masks: np.ndarray, kept: list[int], correction: Correction | None
) -> dict[str, np.typing.ArrayLike]:
    """What each mask changes of the shown one. Without a correction there are no such columns."""
    if correction is None or not correction.strokes.any():
        return {}
    shown, strokes = as_logits(correction.shown) > 0, correction.strokes
    places, changes, area = places_of(strokes), masks ^ shown, np.count_nonzero(shown) + 1
    overlaps = _overlaps(changes)
    sizes = overlaps.diagonal()
    alike = (overlaps / np.maximum(sizes[:, None] + sizes - overlaps, 1))[kept]
    removed = np.array([np.count_nonzero(change & shown) for change in changes[kept]])
    is_removal = correction.shown[strokes].mean() > 0.5
    unasked = sizes[kept] - removed if is_removal else removed
    shapes = shape_measurements(changes[kept], places, strokes.shape)
    depth = correction.depth[strokes].mean() / np.sqrt(np.count_nonzero(correction.shown))
    return {
        **{f"change: {name}": shapes[name] for name in OF_CHANGES},
        **{
            f"changes as {source.name}": (alike * (pool.sources == source)).max(axis=1)
            for source in MaskSource
            if source == MaskSource.MODEL or source >= MaskSource.AS_MENDED
        },
        "changes as others": alike.mean(axis=1),
        "changed": np.log(sizes[kept] / area + 0.005).clip(max=2),
        "changed the other way": np.log(unasked / area + 0.005).clip(max=2),
        "shown kept": 1 - removed / area,
        "correction followed": values_at(changes[kept], places).mean(axis=1),
        "after a removal": is_removal,
        "quality of the mending": pool.qualities[pool.sources == MaskSource.MENDED][0],
        "depth of the correction": np.log(depth).clip(max=0),
    }
