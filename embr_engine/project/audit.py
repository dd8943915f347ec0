"""What the last audit of a folder found. It changes no document, and lapses with their labels."""

from typing import Literal, Self

from pydantic import Field, model_validator

from embr_engine.base.files import write_atomically
from embr_engine.base.guarded_file import locked, read_if_present
from embr_engine.base.record import Record, parse_stored
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, ShapeObject, StoredSegment, is_none
from embr_engine.project.pose_fix import PoseFix
from embr_engine.project.shapes import as_polygon_object, as_shape_object, shared_fields
from embr_engine.project.store import Store

FILE = "audit.json"
SUSPECT_RISK = 0.2  # below it, a label is ranked but no fix is kept
Fault = Literal[
    "missing object",
    "wrong class",
    "bad outline",
    "two in one",
    "nothing there",
    "misplaced joint",
    "swapped sides",
    "missing animal",
]


class Suspect(Record):
    key: str
    object_id: int | None  # None for a missing object
    label: str
    box: tuple[int, int, int, int]  # left, top, right, bottom
    fault: Fault
    risk: float = Field(ge=0, le=1)
    fix: tuple[StoredSegment, ...] = ()  # the best card: what should take the object's place
    pose: PoseFix | None = Field(default=None, exclude_if=is_none)  # in its place, for a pose

    @model_validator(mode="after")
    def _check_fix(self) -> Self:
        if self.object_id is None and not (self.fix or self.pose):
            raise ValueError("a missing object has no fix")
        return self


class Audit(Record):
    version: Literal[1] = 1
    suspects: tuple[Suspect, ...] = ()  # the riskiest first


def last_audit(store: Store) -> Audit:
    path = store.place_to_keep(FILE)
    data = read_if_present(path)
    return Audit() if data is None else parse_stored(Audit, data, path)


def save_audit(store: Store, audit: Audit) -> None:
    with locked(path := store.place_to_keep(FILE)):
        write_atomically(path, audit.model_dump_json().encode() + b"\n")


def box_of(mask: PixelMask) -> tuple[int, int, int, int]:
    return mask.left, mask.top, mask.left + mask.width, mask.top + mask.height


def with_fix(document: Document, suspect: Suspect, classes: ClassList) -> Document:
    """The object keeps its id, its attributes and its form: a box stays a box."""
    if suspect.pose:
        return suspect.pose.applied(document, suspect.object_id, suspect.label, classes)
    old = None if suspect.object_id is None else document.find(suspect.object_id)
    if old is not None and not isinstance(old, MaskObject | ShapeObject):
        return document
    if old and not suspect.fix:
        return document.without_object(old.id)
    for number, part in enumerate(suspect.fix):
        label = old.label if old and suspect.fault != "wrong class" else part.label
        fields = {"label": label, "colour": classes.colour_of(label), "source": "person"}
        if old and suspect.fault == "wrong class":
            return document.with_object(old.model_copy(update=fields))
        own = shared_fields(old) if old and not number else {"id": document.next_id()}
        new = MaskObject(**own | fields, start=part.mask, mask=part.mask, state="fixed")
        like = old or next((item for item in document.shapes if item.label == label), None)
        document = document.with_object(_in_form_of(new, part.mask, like))
    return document


def _in_form_of(item: MaskObject, mask: PixelMask, like: NamedObject | None) -> NamedObject:
    form = like.form if isinstance(like, ShapeObject) else None
    if form == "box":
        left, top, right, bottom = box_of(mask)
        return as_shape_object(item, "box", [[(left, top), (right, bottom)]])
    return (as_polygon_object(item) if form == "polygon" else None) or item
