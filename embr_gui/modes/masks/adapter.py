"""What the inspector shows of masks."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.networks.cues import kind_of
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.task import MASKS, MaskModel
from embr_gui.canvas.pictures import heat_colours, packed, side_colours
from embr_gui.canvas.raster import edges_of, resize_labels
from embr_gui.jobs.solver import SearchResult
from embr_gui.modes.adapter import Adapter, CardJudge, Dial, Layer, Reference, nearest_mask
from embr_gui.widgets.scales import LogScale

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem

_WEIGHT = LogScale(0.03, 30, from_zero=True)
_DIALS = (
    Dial(
        "superpixels", "Superpixels", "About how many to make.", LogScale(50, 8000, is_whole=True)
    ),
    Dial("edge_weight", "Edge weight", "The price of a boundary, against the unaries.", _WEIGHT),
    Dial("contrast", "Contrast", "How much a change of colour lowers that price.", _WEIGHT),
    Dial("boundary", "Boundary", "How much the boundary detector lowers that price.", _WEIGHT),
    Dial("svm", "SVM", "The weight of the transductive SVM in the unaries.", _WEIGHT),
    Dial("geodesic", "Geodesic", "The weight in the unaries of paths to the strokes.", _WEIGHT),
    Dial("colour", "Colour", "The weight of colour among the SVM’s features.", _WEIGHT),
    Dial("texture", "Texture", "The weight of texture among the SVM’s features.", _WEIGHT),
)
_CUE_TITLES = {"classic": "Classic cues", "sam": "SAM 2", "dino": "DINOv2"}
_SIDES = "Blue is object, orange is background"


class MaskAdapter(Adapter):
    dials = _DIALS

    def settings(self, model: MaskModel) -> ScribbleModel:
        return model.settings

    def adjusted(self, model: MaskModel, values: dict[str, Any]) -> MaskModel:
        return replace(model, settings=replace(model.settings, **values))

    def layers(
        self, search_result: SearchResult, checkpoint: Callable[[], None]
    ) -> Sequence[Layer]:
        problem, pyramid = _problem(search_result), search_result.pyramid
        regions = problem.regions
        chances = np.where(problem.clamps, problem.clamps > 0, problem.unary[:, 1])
        pictures = [
            ("Superpixels", f"{len(chances):,}, in their mean colours", _mosaic(problem)),
            ("Unaries", _SIDES, side_colours(chances)[regions]),
        ]
        checkpoint()
        pictures.append(("Edge weights", "Bright edges are cheap to cut", _edge_prices(problem)))
        if len(problem.layers) > 1:
            pictures += [
                (_CUE_TITLES.get(name, name), _SIDES, side_colours(values)[regions])
                for name, values in problem.layers.items()
            ]
        return [Layer.over(pyramid, *picture) for picture in pictures]

    def marginals(
        self, search_result: SearchResult, estimates: Estimates, pick: int
    ) -> Sequence[Layer]:
        colours = side_colours(estimates.marginals(True)).take(_problem(search_result).regions)
        return [Layer.over(search_result.pyramid, "Chance of the object", _SIDES, colours)]

    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        from embr_engine.tasks.masks.evaluation import MaskTruth

        problem = _problem(search_result)
        mask = nearest_mask(reference, problem.coarse_mask(search_result.candidates[0]))
        return CardJudge("IoU", MaskTruth.of(problem, mask, reference.void).accuracies)

    def answer(self, problem: "MaskProblem", labelling: Labelling) -> np.ndarray:
        """Not refined, so that the losses among the answers are those that decided."""
        return resize_labels(labelling.take(problem.regions), problem.photo.shape)

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        photo = _problem(search_result).photo
        return {"task": MASKS.name, "cues": kind_of(photo.cues), "model": asdict(photo.model)}


def _problem(search_result: SearchResult) -> "MaskProblem":
    return cast("MaskProblem", search_result.problem)


def _mosaic(problem: "MaskProblem") -> np.ndarray:
    regions = problem.regions
    photo = Image.fromarray(problem.photo.image).resize(regions.shape[::-1], reducing_gap=1)
    sums = [np.bincount(regions.ravel(), channel) for channel in np.asarray(photo).reshape(-1, 3).T]
    means = np.stack(sums, axis=1) / np.maximum(np.bincount(regions.ravel()), 1)[:, None]
    return np.where(edges_of(regions), packed(0.7 * means)[regions], packed(means)[regions])


def _edge_prices(problem: "MaskProblem") -> np.ndarray:
    """Each edge's weight for a pixel of its length."""
    from scipy.sparse import csr_array

    regions, count = problem.regions, len(problem.unary)
    first, second = problem.edges.T
    numbers = csr_array((np.arange(len(first)) + 1, (first, second)), shape=(count, count))
    numbers = numbers + numbers.T
    edges = np.zeros(regions.shape, np.intp)  # from 1
    lengths = np.zeros(len(first) + 1)
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        if (differs := regions[here] != regions[there]).any():
            found = numbers[regions[here][differs], regions[there][differs]]
            edges[here][differs] = edges[there][differs] = found
            lengths += np.bincount(found, minlength=len(lengths))
    prices = problem.weights / np.maximum(lengths[1:], 1)
    cheapness = 1 - prices / max(prices.max(initial=0), 1e-12)
    return heat_colours(np.append(0, cheapness**3))[edges]
