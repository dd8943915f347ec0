"""SAM's masks of a whole photo: from a grid of points, and from each piece that has a class."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.imaging.resample import Shape, stretched
from embr_engine.networks.loading import fingerprint
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, encode_for_sam, stability
from embr_engine.networks.sam_decoder import SamPrompt
from embr_engine.tasks.scenes.proposals import Proposals, overlaps

SIDE = 512
GRID = 7
MAX_MASKS = 100
MIN_QUALITY = 0.3
SAME_MASK = 0.9  # IoU
_MIN_CELLS = 6


def find_masks(
    image: np.ndarray, name: str, pieces: Sequence[np.ndarray], shape: Shape
) -> tuple[Proposals, np.ndarray]:
    """Distinct masks of that shape, which ``pieces`` have too, and how sure SAM is of each."""
    encoded = cache(lambda: encode_for_sam(image, name, SIDE))

    def from_grid() -> Arrays:
        points = (np.array(list(product(range(GRID), repeat=2))) + 0.5) / GRID
        prompts = [SamPrompt(point[None], np.array([INSIDE])) for point in points]
        masks, qualities = encoded().decode(prompts)
        return _distinct(list(zip(masks[:, 1:], qualities[:, 1:], strict=True)))

    grid = cached(cache_key("sam grid", fingerprint(name), SIDE, GRID, image), from_grid)
    answers = [(grid["log_odds"].astype(np.float32), grid["qualities"])]
    for prompt in map(_box_and_core, pieces):
        answers.append(encoded().all_masks(prompt, np.array([TOP_LEFT, BOTTOM_RIGHT, INSIDE])))
        answers.append(encoded().masks(prompt[2:], np.array([INSIDE])))
    found = _distinct(answers)
    log_odds = found["log_odds"].astype(np.float32)
    masks = Proposals.from_masks((stretched(plane, shape) > 0 for plane in log_odds), shape)
    kept = masks.areas > 0
    return Proposals(masks.regions, masks.members[kept]), (
        found["qualities"] * stability(log_odds, 1)
    )[kept]


def _distinct(answers: list[tuple[np.ndarray, np.ndarray]]) -> Arrays:
    log_odds, qualities = map(np.concatenate, zip(*answers, strict=True))
    cells = (log_odds > 0).reshape(len(log_odds), -1)
    usable = np.flatnonzero((cells.sum(axis=1) >= _MIN_CELLS) & (qualities > MIN_QUALITY))
    order = usable[np.argsort(-qualities[usable], kind="stable")]
    kept: list[int] = []
    for index, ious in enumerate(overlaps(cells[order], np.ones(1, np.float32))):
        if len(kept) < MAX_MASKS and ious[kept].max(initial=0) < SAME_MASK:
            kept.append(index)
    return {
        "log_odds": log_odds[order[kept]].astype(np.float16),
        "qualities": qualities[order[kept]],
    }


def _box_and_core(piece: np.ndarray) -> np.ndarray:
    """Two corners and the deepest point, as (x, y) from 0 to 1."""
    rows, columns = window = ndimage.find_objects(piece.view(np.uint8))[0]
    depths = ndimage.distance_transform_cdt(np.pad(piece[window], 1))
    down, across = np.unravel_index(depths.argmax(), depths.shape)
    core = columns.start + across - 0.5, rows.start + down - 0.5
    points = [(columns.start, rows.start), (columns.stop, rows.stop), core]
    return np.array(points) / piece.shape[::-1]
