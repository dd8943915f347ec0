"""What a document holds: masks, poses and scenes, each with the fields of its answer.

Another task's kind of object joins them in ``OBJECT_KINDS`` when the task is registered.

Left and right are the person's own.

Points are 0-based pixel centres, as in COCO's keypoints and the pose solver: (0, 0) is the middle
of the top left pixel. Boxes run along pixel edges, as COCO's and a mask's do.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)

from embr_engine.base.record import Colour, Record
from embr_engine.base.registration import complete_registration
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.marks import Mark

FARTHEST = 1e7
BOX_PADDING = 0.1  # of the joints' extent: a body reaches past its joints


Source = Literal["person", "import", "model"]


Attributes = dict[str, JsonValue]


def is_none(value: object) -> bool:
    return value is None


def is_empty(value: object) -> bool:
    return not value


class SolvedObject(Record):
    """Something that the solver answers. Each kind has the four attributes below."""

    measure: ClassVar[str] = "accuracy"  # what its accuracy is in

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...
        @property
        def label(self) -> str: ...
        @property
        def colour(self) -> str: ...
        @property
        def hidden(self) -> bool: ...

    id: int
    risk: float | None = Field(default=None, ge=0, le=1)  # the answer's expected loss
    # pending: the answer is older than the hints; picked: it follows the sliders;
    # fixed: chosen, accepted or imported, so only an edit of this object changes it.
    state: Literal["pending", "picked", "fixed"] = "pending"
    source: Source = "person"  # a person's edit of a model's label makes it theirs
    cues: Literal["classic", "deep"] = "classic"  # which made the answer
    # The entropy of the candidates, and the answer's calibrated IoU or PCK.
    entropy: float | None = Field(default=None, ge=0, exclude_if=is_none)
    accuracy: float | None = Field(default=None, ge=0, le=1, exclude_if=is_none)
    # What the accuracy becomes once a person says that this is the object meant.
    outline_accuracy: float | None = Field(default=None, ge=0, le=1, exclude_if=is_none)
    checked: bool = False  # the accuracy's estimate was checked for this model and kind of answer

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """The entropy and the accuracy speak of the same answer as the risk, and lapse with it."""
        if update and update.get("risk", self.risk) != self.risk:
            lapsed = dict.fromkeys(("entropy", "accuracy", "outline_accuracy"))
            update = {**lapsed, "checked": False, **update}
        return super().model_copy(update=update, deep=deep)


class NamedObject(SolvedObject):
    """A single object, of one class."""

    label: str
    colour: Colour
    hidden: bool = False
    crowd: bool = False
    score: float | None = Field(default=None, exclude_if=is_none)  # a model's confidence in it
    # The number of the track that it belongs to: the same object, through the folder's frames.
    track: PositiveInt | None = Field(default=None, exclude_if=is_none)
    attributes: Attributes = Field(default={}, exclude_if=is_empty)
    # By format, the JSON text of what its file said, so that an export can give it back.
    imported: dict[str, str] = Field(default={}, exclude_if=is_empty)


class StoredSegment(Record):
    label: str
    mask: PixelMask
    score: float | None = None  # the model's, for this class


class SceneObject(SolvedObject):
    """Solved as one, though it stands for an object for each of its segments."""

    measure: ClassVar[str] = "mIoU"
    label: ClassVar[str] = "scene"
    colour: ClassVar[str] = "#808080"
    hidden: ClassVar[bool] = False

    kind: Literal["scene"] = "scene"
    pinned: tuple[StoredSegment, ...] = ()  # by the user, from back to front
    removed: tuple[StoredSegment, ...] = ()  # these pixels are not of that class
    pasted: tuple[StoredSegment, ...] = ()  # the answer: the rest, which lies behind the pinned


Coordinate = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
Point = tuple[Coordinate, Coordinate]
Points = tuple[Point | None, ...]  # one for each joint; None until it has a place
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # left, top, right, bottom
Visibility = Literal["unlabelled", "hidden", "visible"]
VISIBILITIES: tuple[Visibility, ...] = ("unlabelled", "hidden", "visible")  # by COCO's flag


class PoseObject(NamedObject):
    """The risk of imported joints is their disagreement with the candidates."""

    measure: ClassVar[str] = "PCK"

    kind: Literal["pose"] = "pose"
    skeleton: Skeleton
    box: Box | None = None  # where the person is; the whole frame searches the photo
    pins: tuple[NonNegativeInt, ...] = ()  # the joints that no solve may move
    swapped: bool = False  # left and right were swapped, so the candidates' are too
    # The model took the person to face away. A swap is on top of that.
    turned: bool = Field(default=False, exclude_if=lambda flag: not flag)
    start: Points | None = None  # the imported joints
    outline: PixelMask | None = None  # the imported mask and area, which export gives back
    area: float | None = None

    points: Points  # the answer
    visibility: tuple[Visibility, ...]

    @model_validator(mode="after")
    def _check_joints(self) -> Self:
        count = len(self.skeleton.joints)
        if {len(self.points), len(self.visibility), len(self.start or self.points)} != {count}:
            raise ValueError(f"a pose should have a point and a visibility for {count} joints")
        if any(pin >= count or self.points[pin] is None for pin in self.pins):
            raise ValueError("a pin has no point")
        return self

    @classmethod
    def blank(cls, object_id: int, label: str, colour: str, skeleton: Skeleton) -> Self:
        count = len(skeleton.joints)
        return cls(
            id=object_id,
            label=label,
            colour=colour,
            skeleton=skeleton,
            points=(None,) * count,
            visibility=(VISIBILITIES[2],) * count,
            state="picked",
        )

    @property
    def follows_track(self) -> bool:
        """Whether the tracker may move it. A pin, a choice or accepting it makes it the user's."""
        return self.track is not None and self.state == "picked" and not self.pins

    @property
    def labelled(self) -> dict[str, Point]:
        """The visible and the hidden joints, by name."""
        joints = zip(self.skeleton.joints, self.points, self.visibility, strict=True)
        return {name: point for name, point, seen in joints if point and seen != "unlabelled"}

    def keypoints(self, skeleton: Skeleton | None = None) -> np.ndarray:
        """J×3 of x, y and COCO's flag, in any skeleton's order. Unlabelled joints are 0, 0, 0."""
        names = (skeleton or self.skeleton).joints
        rows = np.zeros((len(names), 3))
        for row, place in enumerate(self.skeleton.places_of(names)):
            if place is None or (point := self.points[place]) is None:
                continue
            if flag := VISIBILITIES.index(self.visibility[place]):
                rows[row] = *point, flag
        return rows

    def extent(self, shape: tuple[int, int]) -> Box:
        """The box to export: as imported, or else one that holds the joints, within the photo."""
        if self.box and self.points == self.start:
            return self.box
        height, width = shape
        boxes = [self.box] if self.box and self.box != (0, 0, width, height) else []
        if around := box_around_points(self.labelled.values(), 0 if boxes else BOX_PADDING):
            boxes.append(around)
        corners = np.reshape(boxes or [(0, 0, width, height)], (-1, 2)).clip(0, (width, height))
        return (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())

    def with_pins(self, places: Mapping[int, Point]) -> Self:
        """These joints moved and pinned. One that was unlabelled becomes visible."""
        changes = {
            "points": tuple(places.get(joint, point) for joint, point in enumerate(self.points)),
            "visibility": tuple(
                "visible" if joint in places and seen == "unlabelled" else seen
                for joint, seen in enumerate(self.visibility)
            ),
            "pins": tuple(sorted({*self.pins, *places})),
        }
        return self.model_copy(update=changes)

    def with_sides_swapped(self) -> Self:
        order = self.skeleton.mirror_order
        changes = {
            "points": tuple(self.points[other] for other in order),
            "visibility": tuple(self.visibility[other] for other in order),
            "pins": tuple(sorted(order[pin] for pin in self.pins)),
            "swapped": not self.swapped,
        }
        return self.model_copy(update=changes)


def box_around_points(points: Iterable[Point], padding: float = BOX_PADDING) -> Box | None:
    centres = np.reshape(list(points), (-1, 2)) + 0.5
    if not len(centres):
        return None
    margin = 0.5 + padding * np.ptp(centres, axis=0).max()
    return (*(centres.min(axis=0) - margin).tolist(), *(centres.max(axis=0) + margin).tolist())


class ShownMask(Record):
    """An answer that a stroke was drawn across. Other cues than its own start afresh."""

    mask: PixelMask
    cues: Literal["classic", "deep"]
    chosen: bool = False  # the user chose it, so it counts with any cues and under any stroke


class StoredCard(Record):
    """One reading of a model's object: no mask if it is not there, several if it is several."""

    masks: tuple[PixelMask, ...]
    chance: float = Field(ge=0, le=1)
    risk: float = Field(ge=0, le=1)  # its expected loss if it is the one meant


class MaskObject(NamedObject):
    measure: ClassVar[str] = "IoU"

    kind: Literal["mask"] = "mask"
    marks: tuple[Mark, ...] = ()
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom; the last two exclusive
    start: PixelMask | None = None  # an imported mask, which the marks refine
    shown: ShownMask | None = Field(default=None, exclude_if=is_none)

    mask: PixelMask | None = None  # the answer, at full size
    # Of a pre-label or a tracked mask, the pick first: they cannot be found again from marks.
    cards: tuple[StoredCard, ...] = Field(default=(), exclude_if=is_empty)


ShapeForm = Literal["box", "oriented_box", "polygon", "polyline", "point"]
_CORNERS = {"box": 2, "oriented_box": 4, "point": 1}
_FEWEST_VERTICES = {"polygon": 3, "polyline": 2}


class ShapeObject(NamedObject):
    """Plain geometry, which no solver touches. Pixel (c, r) spans c..c+1, r..r+1, as in COCO.

    A box is its top left and bottom right corners, and an oriented box its four corners in order.
    Only a polygon may have several parts, whose union it is.
    """

    kind: Literal["shape"] = "shape"
    state: Literal["picked", "fixed"] = "fixed"  # picked: a model's, until it is accepted
    form: ShapeForm
    parts: tuple[tuple[Point, ...], ...] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _await_review(cls, fields: Any) -> Any:
        is_guess = isinstance(fields, dict) and fields.get("source") == "model"
        return {"state": "picked", **fields} if is_guess else fields

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if len(self.parts) > 1 and self.form != "polygon":
            raise ValueError(f"a {self.form} has one part")
        for count in map(len, self.parts):
            if count != _CORNERS.get(self.form, count) or count < _FEWEST_VERTICES.get(
                self.form, 1
            ):
                raise ValueError(f"a {self.form} cannot have {count} points")
        return self


OBJECT_KINDS: dict[str, type[SolvedObject]] = {
    "mask": MaskObject,
    "pose": PoseObject,
    "scene": SceneObject,
    "shape": ShapeObject,
}


def object_type_of(kind: object) -> type[SolvedObject] | None:
    if isinstance(kind, str) and kind not in OBJECT_KINDS:
        complete_registration()
    return OBJECT_KINDS.get(kind) if isinstance(kind, str) else None


def _as_its_kind(fields: Any) -> Any:
    if isinstance(fields, SolvedObject):
        return fields
    kind = fields.get("kind") if isinstance(fields, dict) else None
    if (object_type := object_type_of(kind)) is None:
        raise ValueError(f"this EMBR knows no kind of object called {kind!r:.40}")
    return object_type.model_validate(fields)


AnyObject = Annotated[SerializeAsAny[SolvedObject], BeforeValidator(_as_its_kind)]
