"""Which photos and objects an export takes, and why it holds the others back."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from embr_engine.formats.exchange import has_pixels, is_hole
from embr_engine.formats.target import POSES, SHAPES, Writer
from embr_engine.project.classes import IGNORE
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, MaskObject, PoseObject, ShapeObject
from embr_engine.project.summary import rated_accuracy
from embr_engine.tasks.masks.task import needs_solver

# Written as it is, written as its pixels, a box that needs a mask, or left out.
Fate = Literal["kept", "drawn", "unsolved", "left out"]


class HeldBack(Enum):
    """Each value completes "Photos held back …"."""

    FLAGGED = "as flagged"
    UNREVIEWED = "for a machine label that nobody has reviewed"
    BOX = "for a box that has no mask yet"
    UNSOLVED = "until they are opened in the window, which has yet to solve them"


@dataclass(frozen=True)
class ExportChoice:
    writer: Writer
    include_unreviewed: bool
    has_only_boxes: bool = False  # no photo of the export has an outline
    can_solve_boxes: bool = True  # as the window would

    @property
    def of_poses(self) -> bool:
        return self.writer.holds == POSES

    def fate(self, item: AnyObject) -> Fate:
        writer, form = self.writer, form_of(item)
        if self.is_void(item):
            return "left out"
        if is_bare_box(item) and self.include_unreviewed and "mask" in writer.holds:
            return "unsolved"
        if writer.takes(form, item):
            return "kept"
        if form == "box" and writer.holds_boxes_alone and self.has_only_boxes:
            return "kept"
        if "mask" not in writer.holds or form not in SHAPES:
            return "left out"
        if isinstance(item, ShapeObject) and has_pixels(item):
            return "drawn"
        return "unsolved" if form == "box" else "left out"

    def is_void(self, item: AnyObject) -> bool:
        """Whether it is a hole or a region to ignore, which this format would take for a class."""
        is_own = self.writer.format in getattr(item, "imported", ())
        is_ignored = item.label == IGNORE and "void" not in self.writer.keeps
        return (is_ignored or is_hole(item)) and not is_own

    def held_back(self, document: Document) -> HeldBack | None:
        """A label that is not written holds nothing back."""
        fates = {item.id: self.fate(item) for item in document.objects}
        has_boxes = "unsolved" in fates.values()
        if not self.include_unreviewed:
            if document.status == "flagged":
                return HeldBack.FLAGGED
            is_empty_guess = document.is_prelabelled and not document.objects
            if is_empty_guess or any(fates[item.id] != "left out" for item in document.unreviewed):
                return HeldBack.UNREVIEWED
            if has_boxes:
                return HeldBack.BOX
        objects = [i for i in document.objects if fates[i.id] == "kept" and not is_bare_box(i)]
        is_unsolved = any(_awaits_solver(item, document) for item in objects)
        return (
            HeldBack.UNSOLVED if is_unsolved or (has_boxes and not self.can_solve_boxes) else None
        )


def form_of(item: AnyObject) -> str:
    """As in ``Writer.holds``. An object of a task's own kind has that kind."""
    if isinstance(item, ShapeObject):
        return item.form
    return "box" if is_bare_box(item) else "mask" if item.kind == "scene" else item.kind


def is_bare_box(item: AnyObject) -> bool:
    """An imported box that was to become a mask, and that nobody has touched since.

    Any mask that it has is the machine's.
    """
    return (
        isinstance(item, MaskObject)
        and item.source == "import"
        and item.box is not None
        and not (item.start or item.marks)
        and item.state != "fixed"
    )


def confidence(item: AnyObject) -> float | None:
    """From 0 to 1: the rated accuracy, or else only how far the candidates agree."""
    if (accuracy := rated_accuracy(item)) is not None:
        return round(accuracy, 4)
    return None if item.risk is None else round(1 - item.risk, 4)


def _awaits_solver(item: AnyObject, document: Document) -> bool:
    if item.state != "pending":
        return False
    if isinstance(item, PoseObject):
        from embr_engine.tasks.poses.task import can_solve

        return can_solve(item, document.shape)
    return not isinstance(item, MaskObject) or needs_solver(item)
