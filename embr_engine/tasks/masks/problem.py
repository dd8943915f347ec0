"""One object's hints on one photo, as a problem for the generators."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.cards import CardWeighing
from embr_engine.decision.problem import (
    Estimate,
    Features,
    Hypothesis,
    Labelling,
    Origin,
    Solvable,
)
from embr_engine.imaging.hints import OBJECT, Hints, impose_marks
from embr_engine.imaging.resample import resize_mask, scaled_shape, shrink_hints
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.runtime import in_background
from embr_engine.tasks.masks.consensus import blend_masks
from embr_engine.tasks.masks.crf import HintedCrf, mask_features, why_unfamiliar
from embr_engine.tasks.masks.crop import Window, zoom_window
from embr_engine.tasks.masks.deep.weighing import weigh_pool
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.evidence import Evidence, gather_evidence
from embr_engine.tasks.masks.lines import Line, find_line, place_line
from embr_engine.tasks.masks.model import DEFAULT_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.photo_features import REFERENCE_COUNT, PhotoFeatures
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.masks.readings import (
    Readings,
    departures_from,
    divide,
    refined,
    shortlist,
    views_of,
)
from embr_engine.tasks.masks.refine import DEEP_EDGE, DEFAULT_EDGE, refine_edge
from embr_engine.tasks.masks.seeds import Constraints, box_mask
from embr_engine.tasks.masks.terms import mix_terms

LIKELY = 0.5
WORTH_KEEPING = 0.08  # the chance of being meant from which a place stays in a zoomed pass
OTHERS_SAY = 0.45  # the share of the unaries that all the readings have beside the likeliest
OUTLINES_RELIEVED = 6  # of the first readings
OUTLINE_RELIEF = 3.0  # how much a change in the deep cues lowers the price of a boundary

MIN_OVERTURN = 0.3  # 1 − IoU, between a corrected mask and a fresh one that is worth a card
OVERTURN_CHANCE = 0.1

# Refining their edges brings two masks closer, so cards must differ by more than twins do.
CARD_WEIGHING = CardWeighing(twin_loss=0.06)

LEANING = 2.0  # the factor on the odds of the object, either way
STIFFER = 4.0


@dataclass(frozen=True, eq=False)
class MaskProblem(HintedCrf):
    def suggestions(self) -> Sequence[Hypothesis]:
        areas = self._area_suggestions()
        if self.line is None:
            return areas
        first, *others = (
            Hypothesis(labelling, chance * (1 - self.line.chance))
            for labelling, chance in areas or [Hypothesis(self.open_solver().solve(), 1)]
        )
        return first, Hypothesis(self.line.labelling(len(self.sizes)), self.line.chance), *others

    def _area_suggestions(self) -> Sequence[Hypothesis]:
        if self.readings is not None:
            chances = self.readings.weighed.chances.tolist()
            return list(map(Hypothesis, self.readings.labellings, chances))
        if self.correction is None or self.photo.cues is not None:
            return ()
        # The shown mask may be wrong as a whole, so the strokes are also read without it.
        prices = _edge_prices(self.photo.scene, self.constraints, self.photo.model)
        afresh = _crf(self.constraints, self.layers["classic"], prices).open_solver().solve()
        corrected = self.open_solver().solve()
        if self.losses["iou"](np.stack([corrected, afresh]))[0, 1] < MIN_OVERTURN:
            return ()
        return Hypothesis(corrected, 1 - OVERTURN_CHANCE), Hypothesis(afresh, OVERTURN_CHANCE)

    @property
    def calibrated_temperature(self) -> float:
        return default_steering(deep=self.origin.cues == "deep").temperature

    @property
    def card_weighing(self) -> CardWeighing:
        return CARD_WEIGHING

    def estimate(self, labelling: Labelling) -> Estimate | None:
        if self.readings is None or self._is_line(labelling):
            return None
        overall, if_meant = self.readings.estimate(labelling, self.sizes)
        return Estimate(overall * (1 - self.line.chance) if self.line else overall, if_meant)

    def _is_line(self, labelling: Labelling) -> bool:
        return self.line is not None and self.line.is_answer(labelling)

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
        if (
            self.photo.cues is None
            or self.clamps.all()
            or (self.line and self.line.chance > LIKELY)
        ):
            return None
        likely = np.where(self.clamps, self.clamps > 0, self.unary[:, 1] > LIKELY)
        if self.readings is not None:
            likely |= self.readings.weighed.chances @ self.readings.labellings > WORTH_KEEPING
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
        return self.line.regions if self.line else self.constraints.parts.labels

    def variable_at(self, x: float, y: float) -> int:
        """The variable under a point of the photo."""
        (height, width), (rows, columns) = self.photo.shape, self.regions.shape
        row = min(max(int(y * rows / height), 0), rows - 1)
        return int(self.regions[row, min(max(int(x * columns / width), 0), columns - 1)])

    def coarse_mask(self, labelling: Labelling) -> np.ndarray:
        """The mask at the working size, with the edges of the superpixels."""
        mask = labelling.take(self.regions)
        return mask if self._is_line(labelling) else impose_marks(mask, self.working_hints.marks)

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
        if self.line and self.line.is_answer(labelling):
            return self.line.mask_at(scaled_shape(self.photo.shape, limit / max(self.photo.shape)))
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


def build_problem(
    photo: PreparedPhoto, hints: Hints, show: Callable[[MaskProblem], None] | None = None
) -> MaskProblem:
    """``show`` gets the problem before it has its thin line, which changes no cut."""
    hints = hints.with_box_around_strokes()
    working = shrink_hints(hints, photo.scene.superpixels.regions.labels.shape)
    with single_threaded_blas():
        evidence = gather_evidence(photo, hints, working)
        # Refining SAM's masks leaves a core free. Without any, the MAP is about to be shown.
        begin = cache if evidence.pool is None else in_background
        get_line = begin(partial(find_line, photo, hints, evidence.cues.geodesic > 0))
        problem = problem_from(photo, hints, working, evidence)
        if show:
            show(problem)
        return _with_line(problem, get_line())


def _with_line(problem: MaskProblem, found: Line | None) -> MaskProblem:
    """With the thin reading of its strokes, if they have one."""
    line = None if found is None else place_line(found, problem.regions, problem.clamps)
    if line is None:
        return problem
    sizes = np.bincount(line.regions.ravel(), minlength=len(problem.sizes))
    return replace(problem, line=line, sizes=sizes)


def problem_from(
    photo: PreparedPhoto, hints: Hints, working: Hints, evidence: Evidence
) -> MaskProblem:
    constraints, layers, study = evidence.constraints, evidence.layers, evidence.study
    views, formers = evidence.chances[None], np.arange(len(evidence.chances))
    is_own, weighed = np.ones(1, bool), None
    if (pool := evidence.pool) is not None:
        indices, weighed = shortlist(pool, weigh_pool(pool, _is_vouched_for(hints, evidence)))
        # The model's own answer has its variables already.
        is_own, logits = indices == 0, pool.logits[indices]
        shown = study.correction.shown if study else None
        departures = None if shown is None else departures_from(shown, logits)
        # The least risky mask will be the pick, so its outline is the first to be followed.
        gains = pool.ious[np.ix_(indices, indices)] @ weighed.chances
        order = np.argsort(gains < gains.max(), kind="stable")
        if len(dividers := order[~is_own[order]]):
            marks = working.marks if working.strokes is None else working.strokes
            changes = None if departures is None else departures[dividers]
            constraints, formers = divide(constraints, marks, logits[dividers], changes)
        layers = {name: layer[formers] for name, layer in layers.items()}
        views = views_of(constraints.parts, logits, shown, departures)
        views[is_own] = evidence.chances[formers]

    edge_prices = partial(_edge_prices, photo.scene, constraints)
    crf = _crf(constraints, views[0], edge_prices(photo.model))
    if study or pool:
        crf = _relieved(crf, views[:OUTLINES_RELIEVED])
    if study:
        # The shown outline costs nothing, or smoothing alone would move it.
        crf = _with_free_outline(crf, study.was_inside[formers])
    if not is_own[0]:
        assert weighed is not None
        # The likeliest reading is the MAP, and the others say where DivMBest should look.
        likeliest = refined(crf, views[0])
        chances = (1 - OTHERS_SAY) * likeliest + OTHERS_SAY * (weighed.chances @ views)
        crf = _with_free_outline(_crf(constraints, chances, crf.weights), likeliest)
    terms = readings = None
    if study is None:
        parents = constraints.parents
        crf, terms = mix_terms(crf, photo.model, evidence.cues, parents, layers, edge_prices)
    if weighed is not None:
        labellings = [crf.open_solver().solve(), *(refined(crf, view) for view in views[1:])]
        readings = Readings(np.array(labellings), weighed)
    return MaskProblem(
        **vars(crf),
        photo=photo,
        hints=hints,
        working_hints=working,
        constraints=constraints,
        readings=readings,
        layers=layers,
        cues=evidence.cues,
        terms=terms,
        correction=study.correction if study else None,
    )


def _is_vouched_for(hints: Hints, evidence: Evidence) -> bool:
    """The user vouches for an imported mask, and for a chosen one that no stroke contradicts."""
    is_unchallenged = evidence.study is not None and not evidence.study.correction.strokes.any()
    return hints.start is not None or is_unchallenged


def potts_crf(
    scene: PhotoFeatures, constraints: Constraints, chances: np.ndarray, model: ScribbleModel
) -> PottsCrf:
    """The contrast-sensitive CRF whose unaries are the superpixels' chances of being the object."""
    return _crf(constraints, chances[constraints.parents], _edge_prices(scene, constraints, model))


def _relieved(crf: PottsCrf, views: np.ndarray) -> PottsCrf:
    """Cheaper to cut along any view's outline."""
    one_end, other_end = (views.take(ends, axis=1) for ends in crf.edges.T)
    relief = np.exp(-OUTLINE_RELIEF * np.abs(one_end - other_end).max(axis=0))
    return replace(crf, weights=relief * crf.weights)


def _with_free_outline(crf: PottsCrf, labelling: Labelling) -> PottsCrf:
    return replace(crf, weights=crf.weights * np.equal(*labelling.take(crf.edges).T))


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
