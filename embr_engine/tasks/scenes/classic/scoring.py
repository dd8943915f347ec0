"""Classic proposals, scored by a regressor for each class."""

import numpy as np

from embr_engine.tasks.scenes.classic.pooling import folded
from embr_engine.tasks.scenes.classic.proposing import described_proposals
from embr_engine.tasks.scenes.proposals import Proposals, at_working_size
from embr_engine.tasks.scenes.scorer import Scorer

CONTEXT_SHARE = 0.4
_DEFAULT_QUALITY = 0.4
_LENGTH = 1.2  # of a descriptor, beside the constant 1


def scored_proposals(image: np.ndarray, scorer: Scorer) -> tuple[Proposals, np.ndarray]:
    proposals, qualities, descriptors = described_proposals(at_working_size(image))
    features = features_of(descriptors, scorer.centre) * emphasis(qualities, scorer.ranker_trust)
    return proposals, in_context(features @ scorer.weights)


def features_of(descriptors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """A second signed power, about the usual descriptor, keeps large values from ruling."""
    offsets = folded(descriptors) - centre
    roots = np.sign(offsets) * np.sqrt(np.abs(offsets))
    roots *= _LENGTH / (np.linalg.norm(roots, axis=1, keepdims=True) + 1e-9)
    return np.hstack([roots, np.ones((len(roots), 1))], dtype=np.float32)


def emphasis(qualities: np.ndarray, trust: float) -> np.ndarray:
    """K×1. The overlap with a class is that with any object, times the chance of the class.

    A linear model cannot multiply the two, so the ranker's guess at the first scales its input.
    """
    return (trust * qualities + (1 - trust) * _DEFAULT_QUALITY)[:, None].astype(np.float32)


def in_context(scores: np.ndarray) -> np.ndarray:
    """Each segment leans toward the classes that all the photo's segments favour."""
    favour = scores.clip(0).mean(axis=0)
    best = scores.max(axis=1, keepdims=True)
    return (1 - CONTEXT_SHARE) * scores + CONTEXT_SHARE * best * favour / (favour.max() + 1e-6)
