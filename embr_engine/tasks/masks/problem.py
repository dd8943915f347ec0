"""One object's hints on one photo, as a problem for the generators."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.problem import Features, Labelling, Origin, Solvable
from embr_engine.imaging.hints import OBJECT, Hints, impose_marks
from embr_engine.imaging.resample import resize_mask, scaled_shape, shrink_hints
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.perceptron import Perceptron, shipped_network
from embr_engine.tasks.masks.consensus import blend_masks
from embr_engine.tasks.masks.correction_study import CorrectionEvidence, study_correction
from embr_engine.tasks.masks.corrections import find_correction
from embr_engine.tasks.masks.crf import HintedCrf, mask_features, why_unfamiliar
from embr_engine.tasks.masks.crop import Window, zoom_window
from embr_engine.tasks.masks.cues import object_chances, object_odds, weigh_cues
from embr_engine.tasks.masks.deep.cuts import divide
from embr_engine.tasks.masks.deep.fusion import fuse
from embr_engine.tasks.masks.model import DEFAULT_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.photo_features import REFERENCE_COUNT, PhotoFeatures
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.masks.refine import DEEP_EDGE, DEFAULT_EDGE, refine_edge
from embr_engine.tasks.masks.seeds import Constraints, box_mask, constrain, find_seeds
from embr_engine.tasks.masks.terms import mix_terms

LIKELY = 0.5
OUTLINE_RELIEF = 3.0  # how much a change in the deep cues lowers the price of a boundary

LEANING = 2.0  # the factor on the odds of the object, either way
STIFFER = 4.0


@dataclass(frozen=True, eq=False)
class MaskProblem(HintedCrf):
    def suggestions(self) -> Sequence[Labelling]:
        return self.alternatives

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        return cue_sets(self)

    @property
    def origin(self) -> Origin:
        is_shipped = self.photo.model == DEFAULT_MODEL and self.photo.cues in (None, DeepCues())
        return Origin("segment", "deep" if "sam" in self.layers else "classic", is_shipped)

    def why_unchecked(self, labelling: Labelling) -> str | None:
        return why_unfamiliar(self, labelling)

    def features(self, labellings: np.ndarray) -> Features:
        return mask_features(self, labellings)

    def consensus(
        self, labellings: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
    ) -> Labelling:
        return blend_masks(labellings, self.sizes, weights, safest, loss, alpha)

    @property
    def wants_zoom(self) -> bool:
        """Whether ``zoom.zoomed_problem`` has a closer look to offer."""
        return self.zoom_window is not None

    @property
    def zoom_window(self) -> Window | None:
        """The crop that holds the object and its hints, where deep cues would gain by one."""
        if self.photo.cues is None or self.clamps.all():
            return None
        likely = np.where(self.clamps, self.clamps > 0, self.unary[:, 1] > LIKELY)
        pixels, hints = likely.take(self.regions), self.working_hints
        pixels |= hints.marks == OBJECT
        if hints.box is not None:
            pixels |= box_mask(hints.box, pixels.shape)
        if hints.start is not None:
            pixels |= hints.start
        if not pixels.any():
            return None
        rows, columns = (np.flatnonzero(pixels.any(axis=axis)) for axis in (1, 0))
        extent = np.array([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]])
        return zoom_window(extent * self.photo.shape / pixels.shape, self.photo.shape)

    @property
    def regions(self) -> np.ndarray:
        """The variable of each pixel, at the working size."""
        return self.constraints.parts.labels

    def variable_at(self, x: float, y: float) -> int:
        """The variable under a point of the photo."""
        (height, width), (rows, columns) = self.photo.shape, self.regions.shape
        row = min(max(int(y * rows / height), 0), rows - 1)
        return int(self.regions[row, min(max(int(x * columns / width), 0), columns - 1)])

    def coarse_mask(self, labelling: Labelling) -> np.ndarray:
        """The mask at the working size, with the edges of the superpixels."""
        return impose_marks(labelling.take(self.regions), self.working_hints.marks)

    def refine(
        self,
        labelling: Labelling,
        longest_side: int | None = None,
        checkpoint: Callable[[], None] | None = None,
    ) -> np.ndarray:
        """The mask with its edge refined: at full size, or no larger than ``longest_side``.

        ``checkpoint`` is called between short steps, and may raise to cancel.
        """
        limit = longest_side or math.inf
        coarse = labelling.take(self.regions)
        edge = DEFAULT_EDGE if self.photo.cues is None else DEEP_EDGE
        wanted = self.correction.around_changes(coarse, edge.band) if self.correction else None
        checkpoint = checkpoint or (lambda: None)
        mask = refine_edge(self.photo.pyramid, coarse, limit, checkpoint, edge, wanted)
        if max(mask.shape) > limit:
            mask = resize_mask(mask, scaled_shape(mask.shape, limit / max(mask.shape)))
        hints = shrink_hints(self.hints, mask.shape)
        if hints.start is not None:
            # An imported mask keeps its own pixels wherever the strokes changed nothing.
            changed = (labelling != self.constraints.start).take(self.regions)
            nearby = ndimage.maximum_filter(changed, 2 * DEFAULT_EDGE.band + 1)
            mask = np.where(resize_mask(nearby, mask.shape), mask, hints.start)
        if self.correction and wanted is not None and self.hints.shown is not None:
            kept = self.correction.with_rim(resize_mask(self.hints.shown, mask.shape), coarse)
            mask = np.where(resize_mask(wanted, mask.shape), mask, kept)
        if hints.box is not None:
            mask &= box_mask(hints.box, mask.shape)
        return impose_marks(mask, hints.marks)


def build_problem(photo: PreparedPhoto, hints: Hints) -> MaskProblem:
    scene, hints = photo.scene, hints.with_box_around_strokes()
    working = shrink_hints(hints, scene.superpixels.regions.labels.shape)
    given = working if working.strokes is None else replace(working, marks=working.strokes)
    # The network learned from the geodesic cue, which the paper's model lacks.
    if photo.model.geodesic and (correction := find_correction(hints, given.marks)):
        with single_threaded_blas():
            study = study_correction(photo, given, correction)
            network = shipped_network("deep_correction" if "sam" in study.layers else "correction")
            return corrected_problem(photo, hints, working, study, network)
    seeds = find_seeds(scene, given.with_slack_in_box())
    with single_threaded_blas():
        cues = weigh_cues(scene, seeds, photo.model)
    classic = object_chances(cues, photo.model)
    alternatives: tuple[Labelling, ...] = ()
    is_settled = seeds.correctable is not None and not seeds.correctable.any()
    if photo.encoding is None or is_settled or not seeds.object.any():
        constraints = constrain(scene, given, seeds)
        layers = {"classic": classic[constraints.parents]}
        crf = potts_crf(scene, constraints, classic, photo.model)
    else:
        with single_threaded_blas():
            fusion = fuse(photo.encoding, scene, given, seeds, object_odds(cues, photo.model))
            evidence = divide(fusion, scene, given, seeds)
        constraints, alternatives = evidence.constraints, evidence.alternatives
        parents = constraints.parents
        layers = {"classic": classic[parents], "dino": fusion.guess[parents], "sam": evidence.votes}
        crf = _outlined_crf(scene, constraints, [evidence.chances, *alternatives], photo.model)
    edge_prices = partial(_edge_prices, scene, constraints)
    crf, terms = mix_terms(crf, photo.model, cues, constraints.parents, layers, edge_prices)
    return MaskProblem(
        **vars(crf),
        photo=photo,
        hints=hints,
        working_hints=working,
        constraints=constraints,
        alternatives=alternatives,
        layers=layers,
        cues=cues,
        terms=terms,
    )


def corrected_problem(
    photo: PreparedPhoto,
    hints: Hints,
    working: Hints,
    study: CorrectionEvidence,
    network: Perceptron,
) -> MaskProblem:
    crf = _outlined_crf(photo.scene, study.constraints, [study.chances(network)], photo.model)
    # The shown outline costs nothing, or smoothing alone would move it.
    is_within_a_side = np.equal(*study.was_inside.take(crf.edges).T)
    return MaskProblem(
        **vars(replace(crf, weights=crf.weights * is_within_a_side)),
        photo=photo,
        hints=hints,
        working_hints=working,
        constraints=study.constraints,
        alternatives=(),
        layers=study.layers,
        cues=study.cues,
        correction=study.correction,
    )


def potts_crf(
    scene: PhotoFeatures, constraints: Constraints, chances: np.ndarray, model: ScribbleModel
) -> PottsCrf:
    """The contrast-sensitive CRF whose unaries are the superpixels' chances of being the object."""
    return _crf(constraints, chances[constraints.parents], _edge_prices(scene, constraints, model))


def _outlined_crf(
    scene: PhotoFeatures,
    constraints: Constraints,
    views: Sequence[np.ndarray],
    model: ScribbleModel,
) -> PottsCrf:
    """The same CRF on the first view's chances, and cheaper to cut along any view's outline."""
    one_end, other_end = (
        np.array(views, float).take(ends, axis=1) for ends in constraints.parts.edges.T
    )
    relief = np.exp(-OUTLINE_RELIEF * np.abs(one_end - other_end).max(axis=0))
    return _crf(constraints, views[0], relief * _edge_prices(scene, constraints, model))


def _crf(constraints: Constraints, chances: np.ndarray, weights: np.ndarray) -> PottsCrf:
    unary, parts = np.stack([1 - chances, chances], axis=1), constraints.parts
    return PottsCrf(unary, parts.edges, weights, constraints.clamps, parts.sizes)


def _edge_prices(
    scene: PhotoFeatures, constraints: Constraints, model: ScribbleModel
) -> np.ndarray:
    superpixels, parts = scene.superpixels, constraints.parts
    contrast = model.contrast * scene.contrasts + model.boundary * scene.boundaries
    parents = constraints.parents[parts.edges]
    between = parents[:, 0] != parents[:, 1]
    likeness = np.ones(len(parents))
    likeness[between] = np.exp(-contrast)[
        superpixels.regions.edge_between(parents.compress(between, axis=0))
    ]
    # Unaries grow with the number of superpixels, and the price of an outline must keep step.
    unit = len(superpixels) / math.sqrt(REFERENCE_COUNT * parts.labels.size)
    return model.edge_weight * unit * parts.lengths * likeness


def cue_sets(problem: "MaskProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ, leaning each way, and smoother; then with more say for single cues."""
    chances = problem.unary[:, 1].clip(0, 1)

    def variant(view: np.ndarray, stiffness: float = 1) -> tuple[PottsCrf, float]:
        unary, weights = np.column_stack([1 - view, view]), stiffness * problem.weights
        return PottsCrf(unary, problem.edges, weights, problem.clamps, problem.sizes), 1.5

    leanings = (chances * by / (1 + chances * (by - 1)) for by in (LEANING, 1 / LEANING))
    sets: list[tuple[Solvable, float]] = [
        (problem, 1.0),
        (problem, 3.0),
        *map(variant, leanings),
        variant(chances, STIFFER),
    ]
    if problem.correction is not None:  # single cues know nothing of it
        return sets
    if "sam" in problem.layers:
        return sets + [variant((chances + problem.layers[name]) / 2) for name in ("sam", "dino")]
    odds = 0.3 * problem.cues.geodesic + 1.2 * problem.cues.svm
    return [*sets, variant(expit(odds)[problem.constraints.parents], 2)]
