"""Everything known about one photo. Documents are immutable: an edit makes a new one."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from embr_engine.project.marks import Mark, Patch
from embr_engine.project.pixel_mask import PixelMask
from embr_engine.project.pose_object import PoseObject
from embr_engine.project.record import Colour, Record

FORMAT_VERSION = 1

Status = Literal["new", "draft", "accepted", "flagged"]


class MaskObject(Record):
    kind: Literal["mask"] = "mask"
    id: int
    label: str  # the class
    colour: Colour
    hidden: bool = False
    crowd: bool = False

    marks: tuple[Mark, ...] = ()
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom; the last two exclusive
    start: PixelMask | None = None  # an imported mask, which the marks refine

    mask: PixelMask | None = None  # the answer, at full size
    risk: float | None = Field(default=None, ge=0, le=1)  # the answer's expected loss
    # pending: the mask is older than the hints above; picked: it follows the sliders;
    # fixed: chosen, accepted or imported, so only an edit of this object changes it.
    state: Literal["pending", "picked", "fixed"] = "pending"


AnyObject = Annotated[MaskObject | PoseObject, Field(discriminator="kind")]


class Document(Record):
    version: Literal[1] = 1
    width: PositiveInt  # of the photo, after EXIF rotation
    height: PositiveInt
    status: Status = "new"
    objects: tuple[AnyObject, ...] = ()  # from back to front
    coco_id: int | None = None  # the photo's id in an imported COCO file, which export keeps

    @model_validator(mode="after")
    def _check_objects(self) -> Self:
        if len({item.id for item in self.objects}) < len(self.objects):
            raise ValueError("two objects have the same id")
        for item in self.masks:
            patches = [mark.pixels for mark in item.marks if isinstance(mark, Patch)]
            if not all(mask.fits(self.shape) for mask in (item.start, item.mask, *patches) if mask):
                raise ValueError(f"a mask of object {item.id} reaches outside the photo")
        for pose in self.poses:
            if pose.outline and not pose.outline.fits(self.shape):
                raise ValueError(f"the mask of object {pose.id} reaches outside the photo")
        return self

    @property
    def masks(self) -> list[MaskObject]:
        return [item for item in self.objects if isinstance(item, MaskObject)]

    @property
    def poses(self) -> list[PoseObject]:
        return [item for item in self.objects if isinstance(item, PoseObject)]

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def risk(self) -> float | None:
        """The risk of the riskiest object, where any has one."""
        return max((item.risk for item in self.objects if item.risk is not None), default=None)

    def next_id(self) -> int:
        return max((item.id for item in self.objects), default=0) + 1

    def find(self, object_id: int) -> AnyObject:
        return {item.id: item for item in self.objects}[object_id]

    def find_mask(self, object_id: int) -> MaskObject:
        return {item.id: item for item in self.masks}[object_id]

    def find_pose(self, object_id: int) -> PoseObject:
        return {item.id: item for item in self.poses}[object_id]

    def with_object(self, changed: AnyObject) -> Self:
        """Replace the object that has this id, or add it in front."""
        objects = {item.id: item for item in self.objects} | {changed.id: changed}
        return self.model_copy(update={"objects": tuple(objects.values())})
