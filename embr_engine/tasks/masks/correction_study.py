"""From a correction to the variables of a CRF, and all that is measured of each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.imaging.hints import Hints
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.correction_cues import (
    classic_measurements,
    find_sides,
    place_measurements,
    restraint,
)
from embr_engine.tasks.masks.corrections import Correction
from embr_engine.tasks.masks.cues import Cues, object_chances, weigh_cues
from embr_engine.tasks.masks.deep.corrections import (
    DeepCorrectionCues,
    advice_measurements,
    ask_about_correction,
    outline_sides,
)
from embr_engine.tasks.masks.deep.similarity import look_alikes
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.seeds import Constraints, constrain, find_seeds

MAX_UNASKED = 0.45  # the chance of a change that no stroke asks for: only other cards make it


@dataclass(frozen=True, eq=False)
class CorrectionEvidence:
    correction: Correction
    constraints: Constraints
    cues: Cues
    layers: Mapping[str, np.ndarray]
    was_inside: np.ndarray  # for each variable
    is_open: np.ndarray  # for each variable: a correction lies on its side of the outline
    measurements: np.ndarray
    restraint: np.ndarray
    advice: DeepCorrectionCues | None

    def chances(self, network: Perceptron) -> np.ndarray:
        """Of being the object. The network gives the log-odds of a change."""
        changes = expit(network(self.measurements) - self.restraint)
        changes = np.where(self.is_open, changes, np.minimum(changes, MAX_UNASKED))
        return np.where(self.was_inside, 1 - changes, changes)


def study_correction(
    photo: PreparedPhoto, hints: Hints, correction: Correction
) -> CorrectionEvidence:
    """``hints`` are at the working size."""
    scene, encoding, superpixels = photo.scene, photo.encoding, photo.scene.superpixels.regions
    get_advice = None
    if encoding is not None and correction.strokes.any():
        get_advice = ask_about_correction(encoding, correction, hints)
    shares = superpixels.means([correction.shown])[:, 0]
    told = correction.without_strays(hints, superpixels, shares > 0.5)
    seeds = find_seeds(scene, told.with_slack_in_box())
    cues, pieces, advice = weigh_cues(scene, seeds, photo.model), correction.pieces, None
    if encoding and get_advice:
        alikes, advice = look_alikes(encoding.looks, scene, shares), get_advice()
        outlines = outline_sides(superpixels, advice.mended > 0, list(advice.hits > 0))
        pieces = 2 * pieces + (outlines & ~correction.strokes & ~correction.rim)
    constraints = constrain(scene, hints, seeds, pieces)
    parts, parents = constraints.parts, constraints.parents
    sides = find_sides(scene, correction, constraints, seeds)
    layers = {"classic": object_chances(cues, photo.model)[parents]}
    if encoding is not None and advice is not None:
        # These can tell a small stroke on a large thing from a stroke on a detail.
        evidence = advice_measurements(advice, encoding, scene, parts, sides, alikes)
        against = np.zeros(len(parts))
        layers["dino"] = expit(alikes[0])[parents]
        layers["sam"] = parts.means([advice.mended > 0])[:, 0]
    else:
        evidence = classic_measurements(scene, correction, parts, sides, cues)
        against = restraint(parts, sides)
    measurements = np.hstack([evidence, place_measurements(correction, parts, sides)])
    was_inside = np.bincount(sides[1].members, minlength=len(parts)) > 0
    is_open = np.where(was_inside, sides[1].corrected.any(), sides[0].corrected.any())
    return CorrectionEvidence(
        correction, constraints, cues, layers, was_inside, is_open, measurements, against, advice
    )
