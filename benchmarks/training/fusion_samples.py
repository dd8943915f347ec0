"""Hints with their true masks, to train the deep scribble cues on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
from scipy import ndimage

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import read_scribble_cases
from benchmarks.training.cues import MIN_OBJECT
from benchmarks.training.photos import voc_photos
from benchmarks.training.simulated_hints import HABITS, SimulatedUser
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import resize_mask, shrink_hints
from embr_engine.imaging.superpixel_features import appearance, memberships
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import patch_features
from embr_engine.tasks.masks.cues import object_odds, weigh_cues
from embr_engine.tasks.masks.deep.encoding import find_looks
from embr_engine.tasks.masks.deep.similarity import look_measurements
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.seeds import Seeds, find_seeds

SIMULATED_A_PHOTO = 3
ENCODED_VOC_PHOTOS = 34
VOC_MARGIN = 2  # pixels
WIDEST_GAP = 15  # in pixels, between two pieces of one object


@dataclass(frozen=True, eq=False)
class FusionSample:
    """All at the working size."""

    photo: PreparedPhoto
    hints: Hints
    seeds: Seeds
    looks: np.ndarray  # the measurements of each superpixel
    truth: np.ndarray
    counted: np.ndarray  # the pixels whose truth is known
    source: str  # the set that the strokes are from, or "simulated"


def tuning_samples(rng: np.random.Generator) -> Iterator[FusionSample]:
    """The tuning half with its own strokes and with simulated hints. The photos are encoded."""
    cases = sorted(read_scribble_cases(DATA, "tuning"), key=lambda case: case.photo)
    for path, group in groupby(cases, lambda case: case.photo):
        photo = prepare_photo(load_image(path), cues=DeepCues())
        assert photo.encoding is not None
        looks, shape = photo.encoding.looks, photo.scene.superpixels.regions.labels.shape
        for case in group:
            truth, counted = resize_mask(case.truth, shape), ~resize_mask(case.ignored, shape)
            if case.set_name == "voc":
                # VOC's masks stop short of the outline, and would teach the networks to shave it.
                counted &= truth | ~ndimage.binary_dilation(truth, iterations=VOC_MARGIN)
            hints = shrink_hints(Hints(case.scribbles), shape)
            yield from _sample(photo, looks, hints, truth, counted, case.set_name)
        objects = ndimage.label(ndimage.maximum_filter(truth, WIDEST_GAP))[0] * truth
        yield from _simulated(photo, looks, objects, counted, rng)


def encoded_voc_samples(rng: np.random.Generator) -> Iterator[FusionSample]:
    """The start of VOC 2007's val set, whose masks tell touching objects apart."""
    for image, objects in islice(voc_photos("val", np.random.default_rng(0)), ENCODED_VOC_PHOTOS):
        photo = prepare_photo(image, cues=DeepCues())
        assert photo.encoding is not None
        yield from _simulated(photo, photo.encoding.looks, objects, objects >= 0, rng)


def voc_samples(rng: np.random.Generator) -> Iterator[FusionSample]:
    """VOC 2007's train set, without SAM's costly encoding."""
    for image, objects in voc_photos("train", rng):
        photo = prepare_photo(image)
        looks = find_looks(patch_features(image, DeepCues.dino), photo.scene.superpixels)
        yield from _simulated(photo, looks, objects, objects >= 0, rng)


def _simulated(
    photo: PreparedPhoto,
    looks: np.ndarray,
    objects: np.ndarray,
    counted: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[FusionSample]:
    superpixels = photo.scene.superpixels
    colours = memberships(appearance(superpixels)).argmax(axis=1)[superpixels.regions.labels]
    numbers, areas = np.unique(objects, return_counts=True)
    chances = np.sqrt(areas) * (numbers > 0) * (areas > MIN_OBJECT * objects.size)
    if not chances.any():
        return
    for number in rng.choice(numbers, SIMULATED_A_PHOTO, p=chances / chances.sum()):
        habit = HABITS[rng.choice(len(HABITS), p=[habit.share for habit in HABITS])]
        hints = SimulatedUser(objects == number, colours, rng).hints(habit)
        yield from _sample(photo, looks, hints, objects == number, counted, "simulated")


def _sample(
    photo: PreparedPhoto,
    looks: np.ndarray,
    hints: Hints,
    truth: np.ndarray,
    counted: np.ndarray,
    source: str,
) -> Iterator[FusionSample]:
    """One, or none if the hints name no object."""
    seeds = find_seeds(photo.scene, hints.with_slack_in_box())
    if seeds.object.any():
        classic = object_odds(weigh_cues(photo.scene, seeds, photo.model), photo.model)
        measurements = look_measurements(looks, photo.scene, seeds, classic)
        yield FusionSample(photo, hints, seeds, measurements, truth, counted, source)
