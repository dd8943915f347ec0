"""What drawing does to the document."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from embr_engine.imaging.hints import OBJECT
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.marks import Mark, Polygon, Stroke, rasterise
from embr_engine.project.objects import MaskObject, ShapeObject, ShownMask
from embr_engine.project.reshaping import as_hinted_mask
from embr_engine.project.review import is_kept
from embr_engine.project.shapes import AREA_FORMS, shape_box
from embr_engine.tasks.masks.task import exact_mask, needs_solver
from embr_gui.canvas.raster import resize_labels
from embr_gui.commands.objects import ObjectCommands
from embr_gui.jobs.requests import PickOverrides
from embr_gui.modes.masks.overlay import problem_of
from embr_gui.state.editor import Editor
from embr_gui.state.search import SearchController

BESIDE = 0.25  # of a polygon's size: a stroke farther off starts another object


class MaskEdits:
    """Each edits the selected object, or a new one if none is selected."""

    def __init__(self, editor: Editor, search: SearchController, objects: ObjectCommands) -> None:
        self._editor, self._search, self._objects = editor, search, objects

    def add_marks(self, text: str, marks: Sequence[Mark]) -> None:
        """Hints, from which the mask is solved again. A stroke across it corrects it."""
        if document := self._editor.document:
            item = self._target(document, marks)
            for mark in marks:
                if mark.ink == "object":
                    document = _reopen_overlapped(document, item.id, mark)
            shown = self._corrected_by(marks, document, item)
            self._rehint(text, document, item, marks=(*item.marks, *marks), shown=shown)

    def expect(self, stroke: Stroke | None) -> None:
        """``add_marks`` may soon get this stroke, so its search can begin. None: it will not."""
        document, problem_key = self._editor.document, None
        if stroke and document and self._editor.item_of(ShapeObject) is None:
            item = self._target(document)
            shown = self._corrected_by([stroke], document, item)
            item = _rehinted(item, marks=(*item.marks, stroke), shown=shown)
            problem_key = self._editor.problem_key_after(document.with_object(item), item)
        self._search.expect(problem_key)

    def erase(self, stroke: Stroke) -> None:
        document, item = self._editor.document, self._editor.item_of(MaskObject)
        if document is None or item is None:
            return
        rubbed, marked = _footprint(stroke, document.shape), rasterise(item.marks, document.shape)
        if erased := np.count_nonzero(marked[rubbed.window][rubbed.crop()]):
            any_left = np.count_nonzero(marked) > erased
            marks = (*item.marks, stroke) if any_left else ()
            shown = self._still_chosen(document, item, marks, item.box)
            self._rehint("Erase", document, item, marks=marks, shown=shown)

    def add_exact(self, text: str, mark: Stroke | Polygon) -> None:
        """Settle the mark's own pixels now, and leave the rest of the mask as it is."""
        document = self._editor.document
        if document is None or (pixels := _footprint(mark, document.shape)).is_empty:
            return
        item = self._target(document, [mark])
        mask = _painted(item.mask or PixelMask(), pixels, mark.ink == "exact_in")
        changes = {"marks": (*item.marks, mark), "mask": mask, "hidden": False, "cards": ()}
        item = self._objects.drawn(item.model_copy(update=changes))
        self._editor.edit(text, document.with_object(item), select=item.id)

    def set_box(self, box: tuple[int, int, int, int] | None) -> None:
        if (document := self._editor.document) and (item := self._target(document)).box != box:
            shown = self._still_chosen(document, item, item.marks, box)
            self._rehint("Box" if box else "Remove box", document, item, box=box, shown=shown)

    def clear(self) -> None:
        document, item = self._editor.document, self._editor.item_of(MaskObject)
        if document and item and (item.marks or item.box):
            self._rehint("Clear strokes", document, item, marks=(), box=None)

    def start_from(self, mask: PixelMask) -> None:
        """A new object with this mask, unless the selected one is still blank."""
        if document := self._editor.document:
            item = self._target(document)
            if item.marks or item.box or item.start or item.mask:
                item = self._fresh(document)
            self._rehint("Start from a mask", document, item, start=mask)

    def _corrected_by(
        self, marks: Sequence[Mark], document: Document, item: MaskObject
    ) -> ShownMask | None:
        """An answer that is yet to come, or to improve, is not worth keeping to."""
        if not all(isinstance(mark, Stroke) for mark in marks):
            return None
        if chosen := self._chosen(document, item):
            return chosen
        session = self._editor.session
        is_final = item.state != "pending" and session and item.id not in session.step.provisional
        if is_final and item.mask and needs_solver(item) and not item.start:
            for mark in marks:
                pixels = _footprint(mark, document.shape)
                covered = item.mask.shared_area(pixels)
                wrong = pixels.area - covered if mark.ink == "object" else covered
                # A stroke that mostly agrees with a first mask is still describing the object.
                if wrong > (0 if item.shown else pixels.area / 2):
                    return ShownMask(mask=item.mask, cues=item.cues)
        return item.shown

    def _chosen(self, document: Document, item: MaskObject) -> ShownMask | None:
        """The card that the user chose, with the strokes since: later ones start from it."""
        if item.start or not needs_solver(item):
            return None
        if item.state != "pending":
            is_chosen = item.state == "fixed" or is_kept(item) or (item.shown and item.shown.chosen)
            if is_chosen and item.mask:
                return ShownMask(mask=item.mask, cues=item.cues, chosen=True)
        elif (choice := self._editor.overrides.choice) and (gallery := self._search.gallery):
            # Chosen a moment ago, and its edge is not refined yet.
            mask = resize_labels(problem_of(gallery).coarse_mask(choice.labelling), document.shape)
            cues = gallery.search_result.problem_key.model.cue_kind
            return ShownMask(mask=PixelMask.from_array(mask), cues=cues, chosen=True)
        return None

    def _still_chosen(
        self, document: Document, item: MaskObject, marks: Sequence[Mark], box: object
    ) -> ShownMask | None:
        """The chosen card, if these new marks or a box still point at it.

        If it was corrected since, it is as before the latest correction, which may be gone now.
        """
        is_corrected = item.state == "picked" and not is_kept(item)
        shown = (None if is_corrected else self._chosen(document, item)) or item.shown
        if shown is None or not shown.chosen:
            return None
        on_it = rasterise(marks, document.shape)[shown.mask.window][shown.mask.crop()]
        return shown if box or (on_it == OBJECT).any() else None

    def _target(self, document: Document, marks: Sequence[Mark] = ()) -> MaskObject:
        """Marks on or beside the selected box or polygon make it a mask."""
        shape = self._editor.item_of(ShapeObject)
        if shape and shape.form in AREA_FORMS and any(_is_about(shape, m) for m in marks):
            return as_hinted_mask(shape, document.shape) or self._fresh(document)
        return self._editor.item_of(MaskObject) or self._fresh(document)

    def _fresh(self, document: Document) -> MaskObject:
        return cast(MaskObject, self._objects.fresh_object(document))

    def _rehint(self, text: str, document: Document, item: MaskObject, **hints: Any) -> None:
        item = _rehinted(item, **hints)
        if not needs_solver(item):
            mask = exact_mask(item, document.shape)
            answer = {"mask": None if mask.is_empty else mask}
            state = "picked" if mask.is_empty else "fixed"
            item = item.model_copy(
                update={**answer, "state": state, "risk": None, "cues": "classic"}
            )
        # New hints make new cards, so a choice lapses. Answers are about places, and still hold.
        selected = self._editor.item
        keeps_answers = item.state == "pending" and selected and selected.id == item.id
        overrides = PickOverrides(self._editor.overrides.answers if keeps_answers else ())
        item = self._objects.drawn(item)
        self._editor.edit(text, document.with_object(item), select=item.id, overrides=overrides)


def _rehinted(item: MaskObject, **hints: Any) -> MaskObject:
    return item.model_copy(
        update={"shown": None, **hints, "hidden": False, "state": "pending", "cards": ()}
    )


def _is_about(shape: ShapeObject, mark: Mark) -> bool:
    if mark.ink in ("background", "exact_out") or not isinstance(mark, Stroke | Polygon):
        return True
    corners, points = np.reshape(shape_box(shape), (2, 2)), np.array(mark.points)
    margin = BESIDE * np.ptp(corners, axis=0).max() if shape.form == "polygon" else 0
    return bool(
        (points.max(axis=0) >= corners[0] - margin).all()
        and (points.min(axis=0) <= corners[1] + margin).all()
    )


@lru_cache(maxsize=2)  # a stroke's is asked for when the pointer rests, and again by its edit
def _footprint(mark: Mark, shape: tuple[int, int]) -> PixelMask:
    """The pixels that a mark covers."""
    if not isinstance(mark, Stroke | Polygon):
        return mark.pixels
    reach = int(mark.radius) + 1 if isinstance(mark, Stroke) else 1
    points, size = np.array(mark.points), shape[::-1]
    left, top = np.clip(points.min(axis=0) - reach, 0, size).astype(int).tolist()
    right, bottom = np.clip(points.max(axis=0) + reach + 1, 0, size).astype(int).tolist()
    # Drawn in place, as the solver draws it: moving a shape can change how its edges round.
    sheet = rasterise([mark.model_copy(update={"ink": "object"})], (bottom, right))
    return PixelMask.from_array(sheet[top:, left:] > 0, left, top)


def _within(mask: PixelMask, left: int, top: int) -> tuple[slice, slice]:
    """The mask's window in an array whose first pixel is (left, top)."""
    return mask.model_copy(update={"left": mask.left - left, "top": mask.top - top}).window


def _on_one_sheet(mask: PixelMask, other: PixelMask) -> tuple[np.ndarray, int, int]:
    """``mask`` on a sheet that has room for both, and that sheet's left and top."""
    parts = [part for part in (mask, other) if not part.is_empty]
    left, top = min(part.left for part in parts), min(part.top for part in parts)
    width = max(part.left + part.width for part in parts) - left
    height = max(part.top + part.height for part in parts) - top
    sheet = np.zeros((height, width), bool, order="F")  # as run lengths are read and written
    sheet[_within(mask, left, top)] = mask.crop()
    return sheet, left, top


def _painted(mask: PixelMask, pixels: PixelMask, is_inside: bool) -> PixelMask:
    sheet, left, top = _on_one_sheet(mask, pixels)
    sheet[_within(pixels, left, top)][pixels.crop()] = is_inside
    return PixelMask.from_array(sheet, left, top)


def _reopen_overlapped(document: Document, object_id: int, mark: Mark) -> Document:
    """One object's stroke is background to the rest: those that follow the pick give way to it."""
    for other in document.masks:
        is_free = other.id != object_id and other.state == "picked" and not other.cards
        follows = is_free and needs_solver(other)
        if follows and other.mask and other.mask.shared_area(_footprint(mark, document.shape)):
            document = document.with_object(other.model_copy(update={"state": "pending"}))
    return document
