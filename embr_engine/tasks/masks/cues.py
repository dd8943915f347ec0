"""From seeds to evidence for each superpixel.

A first look at paths and colours guesses the object. The transductive SVM starts from that guess.
A second look adds the paths that the SVM's output opens, and gives the geodesic cue.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Seeds
from embr_engine.tasks.masks.tsvm import transduce

SURE = 10.0
SECTORS = 36
SVM_RIDGE = 3e-3
UNLABELLED_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Cues:
    """For each superpixel; above 0 speaks for the object."""

    svm: np.ndarray
    geodesic: np.ndarray


def weigh_cues(scene: PhotoFeatures, seeds: Seeds, model: ScribbleModel) -> Cues:
    if not seeds.object.any():
        # Nothing stands out. A box is then the best guess, and otherwise there is no object.
        sure = np.full(len(seeds.object), -SURE if seeds.box_places is None else SURE)
        return Cues(sure, sure)
    if model.geodesic == 0:
        return Cues(svm_outputs(scene, seeds, None), np.zeros(len(seeds.object)))
    first = first_look(scene, seeds)
    guess = shipped_network("first_look")(first)
    outputs = svm_outputs(scene, seeds, guess > 0)
    second = second_look(scene, seeds, first, guess, outputs)
    return Cues(outputs, shipped_network("second_look")(second))


def object_odds(cues: Cues, model: ScribbleModel) -> np.ndarray:
    """The log-odds that each superpixel is the object."""
    return model.svm * cues.svm + model.geodesic * cues.geodesic


def object_chances(cues: Cues, model: ScribbleModel) -> np.ndarray:
    """The unary: how likely each superpixel is to be the object."""
    return expit(object_odds(cues, model))


def svm_outputs(scene: PhotoFeatures, seeds: Seeds, guess: np.ndarray | None) -> np.ndarray:
    background = seeds.background
    if not background.any():
        background = scene.superpixels.on_frame if guess is None else ~guess
        background = background & ~seeds.object
    if not background.any():
        return np.ones(len(background))
    outputs = transduce(
        scene.svm_features,
        seeds.object.astype(int) - background,
        ridge=SVM_RIDGE,
        unlabelled_weight=UNLABELLED_WEIGHT,
        first_guess=guess,
    ).outputs
    return outputs.clip(-1.5, 1.5).astype(float)


def first_look(scene: PhotoFeatures, seeds: Seeds) -> np.ndarray:
    """N×D measurements of how each superpixel lies and looks, relative to the seeds."""
    paths, superpixels = scene.paths, scene.superpixels
    to_object, to_background = paths.distance(seeds.object), paths.distance(seeds.background)
    to_sides = np.sort(paths.to_sides, axis=0)
    heat = paths.heat(seeds.object)
    sharpness = superpixels.textures[:, 4]
    box = np.zeros(2) if seeds.box_places is None else np.abs(seeds.box_places.T)
    columns = [
        *soft_log([to_object, to_background, to_sides[0], to_sides[1:3].mean(axis=0)], 0.1),
        soft_log(np.minimum(to_background, to_sides[0] + 0.3), 0.1),
        soft_log(np.median(to_sides[0, seeds.object]), 0.1),
        soft_log(np.median(to_background[seeds.object]), 0.1),
        *soft_log([heat, paths.heat(seeds.background), paths.heat_of_frame], 1e-3),
        soft_log(heat / np.median(heat[seeds.object]), 1e-3),
        *_straight_distances(scene, seeds),
        *_enclosure(superpixels.places, seeds),
        colour_evidence(scene, seeds.object, seeds.background),
        colour_evidence(scene, np.ones(len(heat)), seeds.background),
        colour_evidence(scene, 1 / (1 + to_object) ** 2, seeds.background | superpixels.on_frame),
        colour_evidence(scene, seeds.object, superpixels.on_frame),
        colour_evidence(scene, seeds.object, np.ones(len(heat))),
        sharpness - sharpness[seeds.object].mean(),
        np.minimum(np.maximum(*box), 1.2),
        np.minimum(np.minimum(*box), 1.2),
        seeds.box_places is not None,
        seeds.object_is_from_box,
        seeds.background.any(),
    ]
    return np.array(np.broadcast_arrays(*columns), np.float32).T


def second_look(
    scene: PhotoFeatures, seeds: Seeds, first: np.ndarray, guess: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """The first look's measurements, and those that its log-odds and the SVM's outputs allow."""
    paths, superpixels = scene.paths, scene.superpixels
    chances = np.where(seeds.object, 1, np.where(seeds.background, 0, expit(guess.clip(-12, 12))))
    evidence = [
        outputs,
        colour_evidence(scene, chances**2, (1 - chances) ** 2),
        local_colour_evidence(scene, chances),
        chances,
    ]
    one_end, other_end = expit(3 * outputs).take(superpixels.regions.edges).T
    changes = np.abs(one_end - other_end) + 0.3 * paths.boundary_costs
    unlike_object = 0.2 * (2 - one_end - other_end) ** 2 * paths.steps
    distances = [
        paths.distance(seeds.object, changes),
        paths.distance(seeds.background | (guess < -4), changes),
        paths.distance(seeds.object, unlike_object),
    ]
    columns = [
        guess,
        *evidence,
        *paths.smooth(np.stack(evidence, axis=1)).T,
        *soft_log(distances, 0.1),
        soft_log(_spread_distance(superpixels.places, chances**2), 0.3),
        np.full(len(guess), np.log(chances.mean())),
    ]
    return np.vstack([first.T, *columns], dtype=np.float32).T


def _straight_distances(scene: PhotoFeatures, seeds: Seeds) -> list[np.ndarray]:
    places = scene.superpixels.places
    to_object, to_background = map(scene.paths.straight_distance, (seeds.object, seeds.background))
    to_frame = np.minimum(*(np.minimum(way - way.min(), way.max() - way) for way in places.T))
    stroke_size = np.sqrt(places[seeds.object].var(axis=0).sum())
    gap = np.median(to_object[seeds.background]) if seeds.background.any() else 1.0
    lengths = np.broadcast_arrays(to_object, to_background, to_frame, stroke_size, gap)
    return [*soft_log(lengths, 0.03), soft_log(_spread_distance(places, seeds.object), 0.3)]


def _enclosure(places: np.ndarray, seeds: Seeds) -> list[np.ndarray]:
    """Seen from the object: how far behind background seeds each place is, and how they ring it."""
    offsets = places - places[seeds.object].mean(axis=0)
    ranges = np.hypot(*offsets.T) + 0.02
    sectors = (np.arctan2(*offsets.T) / (2 * np.pi) * SECTORS // 1).astype(int) % SECTORS
    fence = np.full(SECTORS, 1.5)
    np.minimum.at(fence, sectors[seeds.background], ranges[seeds.background])
    ring = np.exp(2j * np.pi * sectors[seeds.background] / SECTORS)
    one_sidedness = np.abs(ring.mean()) if len(ring) else 1
    angles = np.arange(SECTORS) * 2 * np.pi / SECTORS
    softened = (fence * (1 + np.arccos(np.cos(angles[:, None] - angles)))).min(axis=1)
    return [
        np.log(ranges / softened[sectors]).clip(-2, 1),
        np.array(one_sidedness),
        np.array(np.mean(fence < 1.5)),
    ]


def _spread_distance(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Mahalanobis distance from the weighted places."""
    shares = weights / weights.sum()
    offsets = places - shares @ places
    spread = offsets.T @ (offsets * shares[:, None]) + 0.02**2 * np.eye(2)
    return np.sqrt(np.einsum("nc,nc->n", offsets @ np.linalg.inv(spread), offsets))


def colour_evidence(scene: PhotoFeatures, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio of each superpixel's look, between two weighted sets."""
    weights = np.stack([inside, outside], dtype=np.float32)
    histograms = (weights @ scene.memberships) / (weights.sum(axis=1, keepdims=True) + 1e-6)
    likelihoods = soft_log(histograms @ scene.memberships.T, 0.002)
    return likelihoods[0] - likelihoods[1]


def local_colour_evidence(scene: PhotoFeatures, chances: np.ndarray) -> np.ndarray:
    """The log-odds that look-alikes nearby are the object."""
    nearness, bins = scene.neighbourhoods, scene.memberships
    inside, outside = (
        np.einsum("np,np->n", nearness @ (nearness.T @ (bins * weights[:, None])), bins)
        for weights in np.array([chances**2, (1 - chances) ** 2], np.float32)
    )
    return np.log((inside + 0.5) / (outside + 0.5))


def soft_log(values: np.typing.ArrayLike, floor: float) -> np.ndarray:
    return np.log(np.add(values, floor))
