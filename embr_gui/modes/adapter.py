"""What the inspector asks of a mode: its layers, truth, settings and full-size answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from embr_engine.base.errors import EmbrError
from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.voc import VOID
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import Point, Skeleton
from embr_gui.canvas.pictures import as_picture
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.raster import resize_labels
from embr_gui.jobs.solver import SearchResult
from embr_gui.widgets.scales import LogScale


@dataclass(frozen=True, eq=False)
class Reference:
    """One photo's truth."""

    shape: tuple[int, int]
    masks: Sequence[tuple[str, PixelMask]] = ()  # each with its class, from back to front
    poses: Sequence[dict[str, Point]] = ()
    void: np.ndarray | None = None  # the pixels that do not count
    indices: np.ndarray | None = None  # as they are in a map of classes

    @classmethod
    def of(cls, photo: Labelled) -> "Reference":
        masks = [(item.label, mask) for item, mask in photo.masks()]
        return cls(photo.shape, masks, [item.labelled for item in photo.poses])


class CardJudge(NamedTuple):
    measure: str
    accuracies: Callable[[np.ndarray], np.ndarray]  # of K stacked labellings


@dataclass(frozen=True, eq=False)
class Layer:
    title: str
    key: str  # what its colours mean
    picture: QImage
    box: QRectF  # where it lies on the photo

    @classmethod
    def over(cls, photo: Pyramid, title: str, key: str, colours: np.ndarray) -> "Layer":
        return cls(title, key, as_picture(colours), QRectF(0, 0, photo.width, photo.height))


@dataclass(frozen=True)
class Dial:
    """A slider for one field of a model's settings."""

    field: str
    title: str
    explanation: str
    scale: LogScale


class Adapter:
    """The methods that take a search result, or a problem, are called on a worker."""

    dials: Sequence[Dial] = ()

    def settings(self, model: Any) -> Any:
        """What has the dials' fields."""
        return model

    def adjusted(self, model: Any, values: dict[str, float]) -> Any:
        return replace(model, **values)

    def layers(
        self, search_result: SearchResult, checkpoint: Callable[[], None]
    ) -> Sequence[Layer]:
        return ()

    def marginals(
        self, search_result: SearchResult, estimates: Estimates, pick: int
    ) -> Sequence[Layer]:
        """``pick`` is an index into the estimates' labellings."""
        return ()

    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        """Of several true objects, it takes the one that the MAP is nearest to."""
        raise EmbrError("This mode cannot compare its candidates with the truth.")

    def answer(self, problem: Any, labelling: Labelling) -> np.ndarray:
        """The mask, label map or pose in the photo's pixels."""
        return labelling

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        """For JSON: what made the candidates, besides the steering."""
        model = search_result.problem_key.model
        return {"task": model.task.name} | model.describe()


def nearest_mask(reference: Reference, mask: np.ndarray) -> np.ndarray:
    if not reference.masks:
        raise EmbrError("The truth has no mask on this photo.")
    found = PixelMask.from_array(resize_labels(mask, reference.shape))
    return max((true for _, true in reference.masks), key=found.iou).to_array(reference.shape)


def nearest_pose(reference: Reference, pose: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    people = [skeleton.arrange(joints) for joints in reference.poses]
    people = [joints for joints in people if not np.isnan(joints - pose).all()]
    if not people:
        raise EmbrError("The truth has no pose with these joints on this photo.")
    return min(people, key=lambda joints: float(np.nanmedian(joint_errors(joints, pose))))


def class_map(reference: Reference, classes: Sequence[str]) -> np.ndarray:
    """``classes`` starts with the background. An object of any other class is void."""
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    if not any(label.casefold() in numbers for label, _ in reference.masks):
        if reference.indices is not None:
            return reference.indices
        if not classes:
            raise EmbrError("These classes have no names, so their truth must be an indexed PNG.")
        raise EmbrError("The truth has no object of the model’s classes on this photo.")
    labels = np.zeros(reference.shape, np.uint8)
    for label, mask in reference.masks:
        labels[mask.window][mask.crop()] = numbers.get(label.casefold(), VOID)
    if reference.void is not None:
        labels[reference.void] = VOID
    return labels
