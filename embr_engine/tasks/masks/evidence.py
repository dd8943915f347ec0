"""From an object's hints to the variables of its CRF, and what the cues say of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from embr_engine.imaging.hints import Hints
from embr_engine.imaging.resample import stretched
from embr_engine.networks.perceptron import Perceptron, shipped_network
from embr_engine.networks.runtime import in_background
from embr_engine.networks.sam_decoder import MASKS
from embr_engine.tasks.masks.correction_study import CorrectionEvidence, study_correction
from embr_engine.tasks.masks.corrections import find_correction
from embr_engine.tasks.masks.cues import Cues, object_chances, object_odds, weigh_cues
from embr_engine.tasks.masks.deep.corrections import as_logits, corrected_pool
from embr_engine.tasks.masks.deep.fusion import Fusion, begin_asking, fuse
from embr_engine.tasks.masks.deep.pool import MaskSource, Pool, vary
from embr_engine.tasks.masks.deep.pool_measurements import Measured, Question, measure
from embr_engine.tasks.masks.deep.proposals import read_marks
from embr_engine.tasks.masks.deep.similarity import look_alikes
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.seeds import Constraints, Seeds, constrain, find_seeds


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays hold a value for each variable."""

    constraints: Constraints
    chances: np.ndarray  # of being the object
    layers: Mapping[str, np.ndarray]  # by name: each cue's view, from 0 to 1
    cues: Cues
    study: CorrectionEvidence | None = None
    pool: Measured | None = None  # with deep cues: what else the hints may mean


def gather_evidence(photo: PreparedPhoto, hints: Hints, working: Hints) -> Evidence:
    """``working`` is ``hints`` at the working size."""
    scene = photo.scene
    given = working if working.strokes is None else replace(working, marks=working.strokes)
    # The network learned from the geodesic cue, which the paper's model lacks.
    if photo.model.geodesic and (correction := find_correction(hints, given.marks)):
        study = study_correction(photo, given, correction)
        network = shipped_network("deep_correction" if study.advice else "correction")
        return _with_pool(corrected(study, network), photo, given, hints.is_chosen)
    seeds = find_seeds(scene, given.with_slack_in_box())
    is_settled = seeds.correctable is not None and not seeds.correctable.any()
    if photo.encoding is not None and not is_settled and seeds.object.any():
        return _fused(photo, given, seeds)
    cues = weigh_cues(scene, seeds, photo.model)
    constraints = constrain(scene, given, seeds)
    classic = object_chances(cues, photo.model)[constraints.parents]
    return Evidence(constraints, classic, {"classic": classic}, cues)


def corrected(study: CorrectionEvidence, network: Perceptron) -> Evidence:
    return Evidence(study.constraints, study.chances(network), study.layers, study.cues, study)


def _fused(photo: PreparedPhoto, hints: Hints, seeds: Seeds) -> Evidence:
    scene, encoding = photo.scene, photo.encoding
    assert encoding is not None
    marks = read_marks(hints, seeds.object.take(scene.superpixels.regions.labels))
    first_answer = begin_asking(encoding, marks)
    cues = weigh_cues(scene, seeds, photo.model)
    fusion = fuse(encoding, scene, marks, seeds, object_odds(cues, photo.model), first_answer)
    get_evidence = in_background(partial(_of_fusion, photo, hints, seeds, cues, fusion))
    logits, qualities = fusion.proposals.logits, fusion.proposals.qualities
    first = [
        Pool.of(MaskSource.MODEL, fusion.fused, fusion.beliefs @ qualities),
        Pool.of(MaskSource.ASKED, logits[:MASKS], qualities[:MASKS]),
        Pool.of(MaskSource.BOXED, logits[MASKS:], qualities[MASKS:]),
    ]
    pool = vary(Pool.joined(first), encoding, marks, fusion.guess)
    measured = measure(pool, Question(encoding, scene, marks, fusion.guess))
    return replace(get_evidence(), pool=measured)


def _of_fusion(
    photo: PreparedPhoto, hints: Hints, seeds: Seeds, cues: Cues, fusion: Fusion
) -> Evidence:
    scene, superpixels = photo.scene, photo.scene.superpixels.regions
    chances = expit(stretched(fusion.fused, superpixels.labels.shape))
    if seeds.object_is_from_box:
        # The middle of a box may miss its object, so the surest superpixel is held instead.
        surest = np.where(seeds.background, -1, superpixels.means([chances])[:, 0]).argmax()
        seeds = replace(seeds, object=np.arange(len(superpixels)) == surest)
    constraints = constrain(scene, hints, seeds, chances > 0.5)
    vote = stretched(np.tensordot(fusion.beliefs, fusion.proposals.logits > 0, 1), chances.shape)
    means, votes = constraints.parts.means([chances, vote]).T
    layers = {
        "classic": object_chances(cues, photo.model)[constraints.parents],
        "dino": fusion.guess[constraints.parents],
        "sam": votes.clip(0, 1),
    }
    return Evidence(constraints, means, layers, cues)


def _with_pool(evidence: Evidence, photo: PreparedPhoto, hints: Hints, is_chosen: bool) -> Evidence:
    """Of a correction, which may also mean that the shown mask is wrong as a whole."""
    encoding, study, constraints = photo.encoding, evidence.study, evidence.constraints
    assert study is not None
    inside = np.where(constraints.clamps, constraints.clamps > 0, evidence.chances > 0.5)
    if encoding is None or not inside.any():
        return evidence
    answer = inside.take(constraints.parts.labels)
    correction, own = study.correction, as_logits(answer)
    marks = read_marks(hints, answer)
    shares = (encoding.pooling @ (own.ravel() > 0)).clip(1e-3, 1 - 1e-3)
    get_alikes = in_background(partial(look_alikes, encoding.looks, photo.scene, shares))
    pool = corrected_pool(encoding, marks, own, correction, study.advice)
    guess = expit(get_alikes()[1])
    question = Question(encoding, photo.scene, marks, guess, correction, is_chosen)
    layers = {"dino": guess[constraints.parents], "sam": inside.astype(float), **evidence.layers}
    return replace(evidence, layers=layers, pool=measure(pool, question))
