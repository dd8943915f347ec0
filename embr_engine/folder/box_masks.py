"""Turning a folder's boxes into masks, photo by photo."""

from collections.abc import Sequence
from dataclasses import dataclass

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, ShapeObject
from embr_engine.project.reshaping import as_hinted_mask, with_replaced
from embr_engine.project.store import Store
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.task import Model


@dataclass(frozen=True)
class BoxMasks:
    """The masks found for one photo's boxes. They are a model's work until they are reviewed."""

    pairs: Sequence[tuple[ShapeObject, MaskObject]]
    missed: int = 0  # boxes in which nothing was found. They stay boxes.

    def apply(self, document: Document) -> Document | None:
        """A box that was edited meanwhile stays as it is."""
        now = {item.id: item for item in document.objects}
        changes = {box.id: [mask] for box, mask in self.pairs if now.get(box.id) == box}
        if not changes:
            return None
        status = "flagged" if document.status == "flagged" else "draft"
        return with_replaced(document, changes).model_copy(update={"status": status})


def find_box_masks(
    store: Store,
    key: str,
    model: Model,
    steering: Steering | None = None,
    checkpoint: Checkpoint = no_progress,
) -> BoxMasks:
    """Solve a photo's boxes and oriented boxes, but for crowds. Writes nothing."""
    document = store.open(key).document
    boxes = [s for s in document.shapes if s.form in ("box", "oriented_box") and not s.crowd]
    hinted = {
        box.id: [item.model_copy(update={"source": "model"})]
        for box in boxes
        if (item := as_hinted_mask(box, document.shape))
    }
    found: dict[int, MaskObject] = {}
    if hinted:
        draft = with_replaced(document, hinted).model_copy(update={"status": "draft"})
        image = load_image(store.photo_path(key))
        solved = solve_objects(model, image, draft, hinted, steering, checkpoint)
        found = {item.id: item for item in solved.masks if item.mask and not item.mask.is_empty}
    pairs = [(box, found[box.id]) for box in boxes if box.id in found]
    return BoxMasks(pairs, len(boxes) - len(pairs))
