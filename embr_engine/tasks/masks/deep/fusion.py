"""All the cues as one map of log-odds. See resources/models/scribble.md for its three networks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from embr_engine.networks.perceptron import shipped_network
from embr_engine.networks.runtime import in_background
from embr_engine.networks.sam_decoder import MASKS
from embr_engine.tasks.masks.deep.encoding import Encoding
from embr_engine.tasks.masks.deep.proposals import (
    Answer,
    Marks,
    SamProposals,
    ask_about_click,
    ask_about_strokes,
    mask_measurements,
    propose,
)
from embr_engine.tasks.masks.deep.similarity import DIRECT, look_alikes, look_measurements
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Seeds

SURE = 8  # log-odds beyond this say no more


@dataclass(frozen=True, eq=False)
class Fusion:
    """Maps are log-odds on SAM's square grid."""

    fused: np.ndarray
    proposals: SamProposals
    beliefs: np.ndarray  # in each of SAM's masks; they sum to 1
    guess: np.ndarray  # each superpixel's chance before SAM is asked


def begin_asking(encoding: Encoding, marks: Marks) -> Callable[[], Answer]:
    """SAM works out its first answer while the other cues are weighed."""
    ask = ask_about_click if marks.is_click else ask_about_strokes
    return in_background(partial(ask, encoding.sam, marks))


def fuse(
    encoding: Encoding,
    scene: PhotoFeatures,
    marks: Marks,
    seeds: Seeds,
    classic: np.ndarray,
    first_answer: Callable[[], Answer],
) -> Fusion:
    """``classic`` is each superpixel's log-odds."""
    looks = look_measurements(encoding.looks, scene, seeds, classic)
    guess = guessed_chances(shipped_network("deep_guess")(looks), seeds)
    if marks.is_click:
        # The other cues cannot tell how far one click reaches, so SAM's best mask stands for now.
        proposals = SamProposals(*first_answer())
        beliefs = np.eye(MASKS)[proposals.qualities.argmax()]
        return Fusion(proposals.logits[beliefs.argmax()], proposals, beliefs, guess)
    proposals = propose(encoding.sam, marks, guess[encoding.owners], first_answer())
    measurements = mask_measurements(proposals, marks, guess, encoding, scene)
    beliefs = softmax(shipped_network("deep_ranking")(measurements))
    cells = cell_measurements(proposals.logits, beliefs, looks, guess, encoding, scene)
    fused = shipped_network("deep_fusion")(cells).reshape(encoding.owners.shape)
    return Fusion(fused.astype(np.float32), proposals, beliefs, guess)


def guessed_chances(log_odds: np.ndarray, seeds: Seeds) -> np.ndarray:
    sure = seeds.object & (not seeds.object_is_from_box)
    return np.where(sure, 1, np.where(seeds.background, 0, expit(log_odds)))


def cell_measurements(
    logits: np.ndarray,
    beliefs: np.ndarray,
    looks: np.ndarray,
    guess: np.ndarray,
    encoding: Encoding,
    scene: PhotoFeatures,
) -> np.ndarray:
    """cells×D: what SAM's masks say of each cell, and the other cues of its superpixel."""
    logits, beliefs = logits.clip(-SURE, SURE), beliefs.astype(np.float32)
    mean = np.tensordot(beliefs, logits, 1)
    vote = np.tensordot(beliefs, np.tanh(logits), 1)
    chances = (encoding.pooling @ (vote.ravel() + 1) / 2).clip(1e-3, 1 - 1e-3)
    of_superpixels = [
        *looks[:, :DIRECT].T,
        guess,
        np.log((guess + 1e-3) / (1.001 - guess)),
        chances,
        scene.paths.smooth(chances[:, None])[:, 0],
        *look_alikes(encoding.looks, scene, chances),
    ]
    of_cells = [
        mean,
        vote,
        np.tensordot(np.sqrt(beliefs), logits > 0, 1) / np.sqrt(beliefs).sum(),
        ndimage.uniform_filter(mean, 3),
        ndimage.uniform_filter(vote, 5),
        ndimage.uniform_filter(vote, 15),
    ]
    spread = np.array(of_superpixels, np.float32).take(encoding.owners.ravel(), axis=1)
    return np.vstack([np.reshape(of_cells, (len(of_cells), -1)), spread], dtype=np.float32).T
