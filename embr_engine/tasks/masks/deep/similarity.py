"""What DINOv2's features say about each superpixel. Only cosines are used, so any width will do."""

import numpy as np
from scipy.special import expit

from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Seeds

MAX_ANCHORS = 300
SHARPNESS = 12  # how fast likeness falls with the cosine
NEARBY = 0.15  # in √area
RIDGE = 0.002
DIRECT = 9  # the first measurements speak of the seeds alone


def look_measurements(
    looks: np.ndarray, scene: PhotoFeatures, seeds: Seeds, classic: np.ndarray
) -> np.ndarray:
    """N×D: how each superpixel looks and lies beside the seeds, given the classic log-odds."""
    superpixels, paths = scene.superpixels, scene.paths
    outside = seeds.background | (superpixels.on_frame & (classic < -1))
    changes = superpixels.regions.gaps(looks).astype(float) ** 2
    like_object, like_background = (
        greatest_cosine(looks, side) for side in (seeds.object, outside)
    )
    crossing = changes * (0.1 + scene.boundaries)
    unlike = (1 - like_object.clip(0, 1))[superpixels.regions.edges].mean(axis=1) ** 2 * paths.steps
    distances = [
        paths.distance(seeds.object, crossing),
        paths.distance(outside, crossing),
        paths.distance(seeds.object, 0.2 * unlike),
    ]
    typical = looks[seeds.object].mean(axis=0)
    chances = np.where(seeds.object, 1, np.where(seeds.background, 0, expit(2 * classic)))
    columns = [
        classic.clip(-5, 5),
        like_object,
        like_background,
        greatest_cosine(looks, seeds.background),
        looks @ typical / (np.linalg.norm(typical) + 1e-6),
        np.linalg.norm(typical),
        *np.log(np.add(distances, 0.02)),
        *look_alikes(looks, scene, chances),
        np.log(chances.mean()),
        seeds.box_places is not None,
    ]
    return np.array(np.broadcast_arrays(*columns), np.float32).T


def look_alikes(looks: np.ndarray, scene: PhotoFeatures, chances: np.ndarray) -> list[np.ndarray]:
    """The chances as DINOv2 would spread them: over the photo, nearby, and by a linear rule."""
    inside, outside = (_sample(weights, MAX_ANCHORS // 2) for weights in (chances, 1 - chances))
    anchors = np.concatenate([inside, outside])
    places = (scene.superpixels.places / NEARBY).astype(np.float32)
    sides = np.repeat(np.eye(2, dtype=np.float32), [len(inside), len(outside)], axis=0)
    amounts = np.array([chances.mean(), 1 - chances.mean()])

    def votes(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
        """Each anchor's is exp(left · right), so that the large matrix is passed over only once."""
        own, theirs = (np.column_stack(each).astype(np.float32) for each in (left, right))
        exponents = own @ theirs[anchors].T
        return np.log(np.exp(exponents, out=exponents) @ sides * amounts + 1e-3) @ (1, -1)

    # SHARPNESS × (cosine − 1), and then also less half the squared distance.
    ones, halves = np.ones(len(looks), np.float32), -(places**2).sum(axis=1) / 2
    left, right = [SHARPNESS * looks, -SHARPNESS * ones], [looks, ones]
    far = votes(left, right)
    near = votes([*left, places, halves, ones], [*right, places, ones, halves])
    rows = np.column_stack([looks[anchors], np.ones(len(anchors))])
    gram = rows.T @ rows + RIDGE * len(rows) * np.eye(rows.shape[1])
    rule = np.linalg.solve(gram, rows.T @ (sides @ (1, -1)))
    return [far, near, looks @ rule[:-1] + rule[-1]]


def greatest_cosine(looks: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The greatest cosine with any of the chosen superpixels, or of an even sample of them."""
    sample = np.flatnonzero(chosen)[:: chosen.sum() // MAX_ANCHORS + 1]
    return (looks[sample] @ looks.T).max(axis=0, initial=0)


def _sample(weights: np.ndarray, count: int) -> np.ndarray:
    """Indices in proportion to the squares of the weights, without chance."""
    totals = np.cumsum(weights**2.0)
    return np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
