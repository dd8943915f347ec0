"""Train the scribble model's three small networks, and write them to resources/models."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.training.photos import training_photos
from benchmarks.training.simulated_hints import HABITS, SimulatedUser
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.superpixel_features import appearance, boundary_measurements, memberships
from embr_engine.imaging.superpixels import Superpixels, find_superpixels
from embr_engine.networks.perceptron import Perceptron, save_network
from embr_engine.tasks.masks.cues import first_look, second_look, svm_outputs
from embr_engine.tasks.masks.model import DEFAULT_MODEL
from embr_engine.tasks.masks.photo_features import PhotoFeatures, describe_scene
from embr_engine.tasks.masks.seeds import Seeds, find_seeds

MODELS = Path(__file__).parents[2] / "resources" / "models"
LESSONS_A_PHOTO = 8
ROWS_A_LESSON = 150
MIN_OBJECT = 0.005  # as a share of the photo


@dataclass(frozen=True)
class CuePhoto:
    superpixels: Superpixels
    owners: np.ndarray  # N: the object that covers most of each superpixel
    hints: list[tuple[int, Hints]]  # each with the number of its object


@dataclass(frozen=True)
class CueSample:
    scene: PhotoFeatures
    seeds: Seeds
    truth: np.ndarray  # N flags


def study(image: np.ndarray, objects: np.ndarray, rng: np.random.Generator) -> CuePhoto:
    superpixels = find_superpixels(image, DEFAULT_MODEL.superpixels)
    numbers = np.unique(objects)
    shares = superpixels.regions.means(objects == number for number in numbers)
    return CuePhoto(
        superpixels, numbers[shares.argmax(axis=1)], list(draw_hints(superpixels, objects, rng))
    )


def draw_hints(
    superpixels: Superpixels, objects: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, Hints]]:
    looks = memberships(appearance(superpixels)).argmax(axis=1)[superpixels.regions.labels]
    numbers, areas = np.unique(objects, return_counts=True)
    chances = areas * (numbers > 0) * (areas > MIN_OBJECT * objects.size)
    if chances.any():
        chosen = rng.choice(numbers, LESSONS_A_PHOTO, p=chances / chances.sum())
        for number, count in zip(*np.unique(chosen, return_counts=True), strict=True):
            user = SimulatedUser(objects == number, looks, rng)
            for habit in rng.choice(len(HABITS), count, p=[habit.share for habit in HABITS]):
                yield number, user.hints(HABITS[habit])


def fit(rows: list[np.ndarray], answers: list[np.ndarray], hidden: tuple[int, ...]) -> Perceptron:
    inputs, truth = np.concatenate(rows, dtype=np.float32), np.concatenate(answers)
    mean, deviation = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
    inputs = ((inputs - mean) / deviation).astype(np.float32)
    classifier = MLPClassifier(hidden, batch_size=512, alpha=0.03, random_state=0, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, epochs in ((3e-3, 6), (1e-3, 3), (1e-4, 2)):
            classifier.set_params(learning_rate_init=rate, max_iter=epochs).fit(inputs, truth)
    weights, biases = classifier.coefs_, classifier.intercepts_
    # The first layer takes the standardisation in.
    weights[0] = weights[0] / deviation[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    layers = (np.vstack(layer, dtype=np.float32) for layer in zip(weights, biases, strict=True))
    return Perceptron(tuple(np.where(np.abs(layer) < 1e-8, 0, layer) for layer in layers))


def train_boundaries(photos: list[CuePhoto], rng: np.random.Generator) -> Perceptron:
    rows, answers = [], []
    for photo in track(photos, "Boundaries"):
        superpixels = photo.superpixels
        owners = photo.owners[superpixels.regions.edges]
        is_outline = owners[:, 0] != owners[:, 1]
        # The background holds many real outlines that nobody labelled, so it counts for less.
        kept = is_outline | (rng.random(len(owners)) < np.where(owners[:, 0] > 0, 0.2, 0.08))
        rows.append(boundary_measurements(superpixels, memberships(appearance(superpixels)))[kept])
        answers.append(is_outline[kept])
    return fit(rows, answers, (48, 16))


def samples_from(photos: list[CuePhoto], detector: Perceptron) -> list[CueSample]:
    samples = []
    for photo in track(photos, "Seeds"):
        scene = describe_scene(photo.superpixels, DEFAULT_MODEL, detector)
        for number, hints in photo.hints:
            seeds = find_seeds(scene, hints)
            if seeds.object.any() and not (seeds.object | seeds.background).all():
                samples.append(CueSample(scene, seeds, photo.owners == number))
    return samples


def train_look(
    samples: list[CueSample], first: Perceptron | None, rng: np.random.Generator
) -> Perceptron:
    """The first look's network or, given that one, the second's."""
    rows, answers = [], []
    for sample in track(samples, "First look" if first is None else "Second look"):
        scene, seeds = sample.scene, sample.seeds
        measurements = first_look(scene, seeds)
        if first is not None:
            guess = first(measurements)
            outputs = svm_outputs(scene, seeds, guess > 0)
            measurements = second_look(scene, seeds, measurements, guess, outputs)
        unmarked = np.flatnonzero(~seeds.background & (seeds.object_is_from_box | ~seeds.object))
        drawn = rng.choice(unmarked, ROWS_A_LESSON * len(unmarked) // len(sample.truth) + 20)
        rows.append(measurements[drawn])
        answers.append(sample.truth[drawn])
    return fit(rows, answers, (48, 16))


def ship(prefix: str, **networks: Perceptron) -> None:
    for name, network in networks.items():
        with (MODELS / f"{prefix}_{name}.npz").open("wb") as file:
            save_network(file, network)


def main() -> None:
    rng = np.random.default_rng(0)
    photos = [study(*photo, rng) for photo in track(training_photos(rng), "Superpixels")]
    detector = train_boundaries(photos, rng)
    samples = samples_from(photos, detector)
    first = train_look(samples, None, rng)
    second = train_look(samples, first, rng)
    ship("scribble", boundary=detector, first_look=first, second_look=second)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
