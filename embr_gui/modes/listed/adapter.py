"""What the inspector shows of a file of candidates."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from embr_engine.decision.problem import Labelling
from embr_engine.formats.voc import VOID
from embr_engine.imaging.pose_measures import pck, pcp
from embr_engine.project.classes import BACKGROUND
from embr_gui.canvas.raster import resize_labels
from embr_gui.jobs.solver import SearchResult
from embr_gui.modes.adapter import (
    Adapter,
    CardJudge,
    Reference,
    class_map,
    nearest_mask,
    nearest_pose,
)
from embr_gui.modes.listed.task import CandidateList, list_of

if TYPE_CHECKING:  # it imports SciPy, which the window must start without
    from embr_engine.tasks.listed.problem import ListedProblem


class ListedAdapter(Adapter):
    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        source = list_of(search_result)
        measure, rate = _rating(source, reference, loss)
        accuracy = cache(lambda card: rate(source.answer(card)))
        return CardJudge(
            measure, lambda found: np.array([accuracy(int(each)) for (each,) in found])
        )

    def answer(self, problem: "ListedProblem", labelling: Labelling) -> np.ndarray:
        return problem.answer(labelling)

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        return list_of(search_result).details


def _rating(
    source: CandidateList, reference: Reference, loss: str
) -> tuple[str, Callable[[np.ndarray], float]]:
    from embr_engine.tasks.listed.pixel_losses import PixelMaps

    first = source.answer(0)
    if source.kind == "poses":
        joints = nearest_pose(reference, first, source.skeleton)
        measure = pcp if loss == "pcp" else pck
        return measure.__name__.upper(), lambda pose: float(measure(pose, joints))
    if source.kind == "masks":
        truth = nearest_mask(reference, first).astype(np.uint8)
    else:
        truth = class_map(reference, (BACKGROUND, *source.classes) if source.classes else ())
    if reference.void is not None:
        truth = np.where(reference.void, VOID, truth)
    truth = resize_labels(truth, first.shape)

    def rate(answer: np.ndarray) -> float:
        pair = PixelMaps([answer.view(np.uint8) if answer.dtype == bool else answer, truth], False)
        return 1 - (pair.iou_loss() if source.kind == "masks" else pair.mean_iou_loss())[0, 1]

    return "IoU" if source.kind == "masks" else "mIoU", rate
