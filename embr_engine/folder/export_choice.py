"""Which photos an export takes, and why it holds the others back."""

from dataclasses import dataclass
from enum import Enum

from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, MaskObject, PoseObject
from embr_engine.project.summary import rated_accuracy
from embr_engine.tasks.masks.task import needs_solver


class HeldBack(Enum):
    """Each value completes "Photos held back …"."""

    FLAGGED = "as flagged"
    UNREVIEWED = "for a machine label that nobody has reviewed"
    BOX = "for an imported box whose mask nobody has reviewed"
    UNSOLVED = "until they are opened in the window, which has yet to solve them"


@dataclass(frozen=True)
class ExportChoice:
    of_poses: bool
    include_unreviewed: bool
    holds_boxes: bool = False  # the format can write an object as a box alone
    can_solve_boxes: bool = True  # as the window would

    def holds(self, item: AnyObject) -> bool:
        """A label of another kind is not written, so it holds nothing back."""
        return item.kind in (("pose",) if self.of_poses else ("mask", "scene"))

    def held_back(self, document: Document) -> HeldBack | None:
        objects = list(filter(self.holds, document.objects))
        boxes = {item.id for item in bare_boxes(document)}
        if not self.include_unreviewed:
            if document.status == "flagged":
                return HeldBack.FLAGGED
            if any(map(self.holds, document.unreviewed)):
                return HeldBack.UNREVIEWED
            if boxes and not (self.holds_boxes or self.of_poses):
                return HeldBack.BOX
        if self.can_solve_boxes or not self.include_unreviewed:
            objects = [item for item in objects if item.id not in boxes]
        is_unsolved = any(_awaits_solver(item, document) for item in objects)
        return HeldBack.UNSOLVED if is_unsolved else None


def bare_boxes(document: Document) -> list[MaskObject]:
    """Imported boxes that nobody has touched. Any mask that one has is the machine's."""
    return [
        item
        for item in document.masks
        if item.source == "import"
        and item.box
        and not (item.start or item.marks)
        and item.state != "fixed"
    ]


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
