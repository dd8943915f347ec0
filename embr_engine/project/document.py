"""Everything known about one photo. Documents are immutable: an edit makes a new one."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar, cast

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from embr_engine.base.record import Record
from embr_engine.project.marks import Patch
from embr_engine.project.migrations import FORMAT_VERSION, migrated
from embr_engine.project.objects import (
    AnyObject,
    Attributes,
    MaskObject,
    PoseObject,
    SceneObject,
    ShapeObject,
    SolvedObject,
    is_empty,
    is_none,
)
from embr_engine.project.photo_stamp import PhotoStamp

Status = Literal["new", "draft", "accepted", "flagged"]
Kind = TypeVar("Kind", bound=SolvedObject)


class Prelabel(Record):
    """What pre-labelling left on a photo."""

    model: str  # a digest of what made it, so that a run can go on where it stopped
    objects: NonNegativeInt  # how many it found: fewer means that a person has removed one
    risk: float = Field(ge=0, le=1)  # 1 − the photo's expected F1, missed objects included


def holds_only_guesses(document: Any) -> bool:
    """Whether a document, or its outline, has a model's guess at the whole photo and no more."""
    objects = document.objects
    if document.status != "draft":
        return False
    if len(objects) == 1 and (scene := objects[0]).kind == "scene":
        return scene.state != "fixed" and not (scene.pinned or scene.removed)
    return bool(document.prelabel and document.prelabel.objects == len(objects)) and all(
        item.source == "model" and item.state != "fixed" and getattr(item, "track", None) is None
        for item in objects
    )


class Document(Record):
    version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    width: PositiveInt  # of the photo, after EXIF rotation
    height: PositiveInt
    photo: PhotoStamp | None = None  # what it held when it was labelled; older documents lack it
    status: Status = "new"
    objects: tuple[AnyObject, ...] = ()  # from back to front
    coco_id: int | None = None  # the photo's id in an imported COCO file, which export keeps
    prelabel: Prelabel | None = Field(default=None, exclude_if=is_none)
    by_sample: bool = Field(default=False, exclude_if=is_empty)  # accepted unseen, by a guarantee
    split: str | None = Field(default=None, exclude_if=is_none)  # such as "train", as imported
    attributes: Attributes = Field(default={}, exclude_if=is_empty)
    imported: dict[str, str] = Field(default={}, exclude_if=is_empty)  # as an object's

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        return migrated(fields)

    @model_validator(mode="after")
    def _check_objects(self) -> Self:
        if len({item.id for item in self.objects}) < len(self.objects):
            raise ValueError("two objects have the same id")
        for item in self.masks:
            patches = [mark.pixels for mark in item.marks if isinstance(mark, Patch)]
            masks = item.start, item.mask, item.shown.mask if item.shown else None, *patches
            masks += tuple(mask for card in item.cards for mask in card.masks)
            if not all(mask.fits(self.shape) for mask in masks if mask):
                raise ValueError(f"a mask of object {item.id} reaches outside the photo")
        for pose in self.poses:
            if pose.outline and not pose.outline.fits(self.shape):
                raise ValueError(f"the mask of object {pose.id} reaches outside the photo")
        if scene := self.scene:
            if sum(item.kind == scene.kind for item in self.objects) > 1:
                raise ValueError("there is more than one scene")
            segments = (*scene.pinned, *scene.removed, *scene.pasted)
            if not all(segment.mask.fits(self.shape) for segment in segments):
                raise ValueError("a segment reaches outside the photo")
        return self

    @property
    def scene(self) -> SceneObject | None:
        types = list(map(type, self.objects))  # the quickest way: each edit asks many times
        if SceneObject not in types:
            return None
        return cast(SceneObject, self.objects[types.index(SceneObject)])

    @property
    def is_prelabelled(self) -> bool:
        return holds_only_guesses(self)

    @property
    def unreviewed(self) -> list[AnyObject]:
        """A model's labels that nobody has accepted, chosen or edited."""
        if self.status == "accepted":
            return []
        return [item for item in self.objects if item.source == "model" and item.state != "fixed"]

    @property
    def masks(self) -> list[MaskObject]:
        return [item for item in self.objects if isinstance(item, MaskObject)]

    @property
    def poses(self) -> list[PoseObject]:
        return [item for item in self.objects if isinstance(item, PoseObject)]

    @property
    def shapes(self) -> list[ShapeObject]:
        return [item for item in self.objects if isinstance(item, ShapeObject)]

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def risk(self) -> float | None:
        """That of the pre-labels as a whole, or else of the riskiest object, if any has one."""
        if self.prelabel and self.is_prelabelled:
            return self.prelabel.risk
        return max((item.risk for item in self.objects if item.risk is not None), default=None)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """What a sample vouched for lapses once the photo's status or labels change."""
        if update and self.by_sample and {"status", "objects"} & update.keys():
            update = {"by_sample": False, **update}
        return super().model_copy(update=update, deep=deep)

    def next_id(self) -> int:
        return max((item.id for item in self.objects), default=0) + 1

    def find(self, object_id: int) -> AnyObject:
        """Raises KeyError, as the next two do."""
        return self._find(object_id, SolvedObject)

    def find_mask(self, object_id: int) -> MaskObject:
        return self._find(object_id, MaskObject)

    def find_pose(self, object_id: int) -> PoseObject:
        return self._find(object_id, PoseObject)

    def _find(self, object_id: int, kind: type[Kind]) -> Kind:
        for item in reversed(self.objects):
            if item.id == object_id and isinstance(item, kind):
                return item
        raise KeyError(object_id)

    def without_object(self, object_id: int) -> Self:
        kept = tuple(item for item in self.objects if item.id != object_id)
        return self.model_copy(update={"objects": kept})

    def with_object(self, changed: AnyObject) -> Self:
        """Replace the object that has this id, or add it in front."""
        objects = {item.id: item for item in self.objects} | {changed.id: changed}
        return self.model_copy(update={"objects": tuple(objects.values())})
