"""All that the cues need of a photo, before any stroke."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.imaging.appearance import (
    PROTOTYPES,
    appearance,
    find_prototypes,
    kernel_features,
    memberships,
    squared_distances,
)
from embr_engine.imaging.boundaries import boundary_measurements, colour_contrast
from embr_engine.imaging.superpixels import Superpixels
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.geodesics import Geodesics
from embr_engine.tasks.masks.model import ScribbleModel

NEIGHBOURHOOD_RADIUS = 0.2  # in units of √area


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    superpixels: Superpixels
    memberships: np.ndarray  # N×P
    svm_features: np.ndarray  # N×D
    neighbourhoods: np.ndarray  # N×A: how near each superpixel is to a few spread-out anchors
    boundaries: np.ndarray  # E: how likely an outline is on each edge
    contrasts: np.ndarray  # E: how unlike the colours are across each edge
    paths: Geodesics


def describe_scene(
    superpixels: Superpixels, model: ScribbleModel, detector: Perceptron
) -> PhotoFeatures:
    looks = appearance(superpixels)
    prototypes = find_prototypes(looks, PROTOTYPES)
    bins = memberships(looks, prototypes)
    boundaries = expit(detector(boundary_measurements(superpixels, bins)))
    if (model.colour, model.texture) != (1, 1):
        looks = appearance(superpixels, model.colour, model.texture)
        prototypes = find_prototypes(looks, PROTOTYPES)
    svm_features = kernel_features(looks, prototypes)
    anchors = superpixels.places[:: max(len(superpixels) // 61, 1)]
    nearness = 1 - squared_distances(superpixels.places, anchors) / NEIGHBOURHOOD_RADIUS**2
    neighbourhoods = np.maximum(nearness, 0, dtype=np.float32)
    contrasts, paths = colour_contrast(superpixels), Geodesics(superpixels, boundaries)
    return PhotoFeatures(
        superpixels, bins, svm_features, neighbourhoods, boundaries, contrasts, paths
    )
