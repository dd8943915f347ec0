"""Asking SAM about one object's hints, in three rounds. Maps here are on SAM's square grid."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.networks.sam import SamImage
from embr_engine.tasks.masks.deep.prompts import (
    Marks,
    make_prompt,
    nearest_of,
    places_of,
    spread_points,
)

ROUNDS = 3
MASKS_A_ROUND = 4  # SAM's single mask, then its three alternatives, of which the first is the whole
MAX_OBJECTS = 4  # strokes that are asked about one by one

Answer = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class SamProposals:
    logits: np.ndarray  # (ROUNDS · MASKS_A_ROUND) × side × side
    qualities: np.ndarray  # the IoU that SAM expects of each


def propose(sam: SamImage, marks: Marks, guess: np.ndarray) -> SamProposals:
    """``guess`` holds each cell's chance of being the object, by the other cues.

    Points alone leave SAM unsure how far the object reaches, and a box settles that. So the second
    round adds the guess's box, and the third a box from all so far, for each stroke in turn.
    """
    answers: list[Answer] = []

    def ask(inside: np.ndarray, count: int, box: np.ndarray | None) -> Answer:
        # Background points that SAM would respect anyway only make its masks worse.
        mistaken = np.zeros(len(marks.outside), bool)
        for logits, _ in answers:
            mistaken |= (values_at(logits[:2], marks.outside) > 0).any(axis=0)
        outside = spread_points(marks.outside[mistaken], 3)
        prompt = make_prompt(spread_points(inside, count), outside, box)
        return sam.all_masks(prompt.points, prompt.kinds)

    if marks.is_guessed and marks.box is not None:
        answers.append(ask(marks.inside[:0], 0, marks.box))
        # The middle of a box may miss its object, and SAM's mask is a safer place for points.
        if len(found := places_of(answers[0][0][0] > 2)):
            marks = replace(marks, inside=found, strokes=np.zeros(len(found), int))
    else:
        answers.append(ask(marks.inside, 5, marks.box))
    guessed = _box_around(np.vstack([_reached(guess > 0.5, marks.inside), marks.inside]))
    answers.append(ask(marks.inside, 4, guessed))

    wholes = answers[0][0][1], answers[1][0][0], answers[1][0][1]
    belief = (guess + expit(wholes).sum(axis=0)) / 4
    believed = _reached(belief > 0.4, marks.inside)
    groups = marks.strokes if marks.strokes.max() < MAX_OBJECTS else np.zeros_like(marks.strokes)
    owners = groups[nearest_of(believed, marks.inside)]
    each = []
    for group in np.unique(groups):
        own = marks.inside[groups == group]
        box = _box_around(np.vstack([believed[owners == group], own]))
        each.append(ask(own, 4, box))
    logits, qualities = zip(*each, strict=True)
    answers.append((np.max(logits, axis=0), np.mean(qualities, axis=0)))
    return SamProposals(*map(np.concatenate, zip(*answers, strict=True)))


def values_at(maps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """…×side×side maps -> …×P values at places (x, y) from 0 to 1."""
    columns, rows = (places * maps.shape[-1]).astype(int).T
    return maps[..., rows, columns]


def _reached(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The places of the flagged cells that hang together with any of the given places."""
    pieces, _ = ndimage.label(cells)
    rows, columns = np.nonzero(cells & np.isin(pieces, values_at(pieces, places)))
    return (np.stack([columns, rows], axis=1) + 0.5) / len(cells)


def _box_around(places: np.ndarray) -> np.ndarray:
    return np.stack([places.min(axis=0) - 0.002, places.max(axis=0) + 0.002]).clip(0, 1)
