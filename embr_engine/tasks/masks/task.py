"""From a document's objects to the solver's hints, and back to masks."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.imaging.hints import BACKGROUND, UNMARKED, Hints, impose_marks
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues, kind_of, require_extra
from embr_engine.project.document import Document
from embr_engine.project.marks import object_strokes, rasterise
from embr_engine.project.objects import MaskObject

if TYPE_CHECKING:
    from embr_engine.tasks.masks.photo import PreparedPhoto


def hints_for(document: Document, object_id: int, cues: str | None = None) -> Hints:
    """The object's own marks, box and start; others' object strokes are background elsewhere.

    The mask that its latest strokes correct is among them if these ``cues`` made it.
    """
    item = document.find_mask(object_id)
    inexact = [mark for mark in item.marks if mark.ink not in ("exact_in", "exact_out")]
    marks = rasterise(item.marks, document.shape)
    strokes = rasterise(inexact, document.shape) if len(inexact) < len(item.marks) else None
    others = [other for other in document.masks if other.id != object_id]
    for window, claimed in object_strokes((other.marks for other in others), document.shape):
        for sheet in (marks,) if strokes is None else (marks, strokes):
            sheet[window][claimed & (sheet[window] == UNMARKED)] = BACKGROUND
    start = item.start.to_array(document.shape) if item.start else None
    shown = None
    if item.shown and item.shown.cues == cues:
        shown = item.shown.mask.to_array(document.shape)
    return Hints(marks, _box_within(item, document), start, strokes, shown)


def needs_solver(item: MaskObject) -> bool:
    """False where ``exact_mask`` is the answer: there are only exact marks, a start, or neither."""
    return item.box is not None or any(mark.ink in ("object", "background") for mark in item.marks)


def exact_mask(item: MaskObject, shape: tuple[int, int]) -> PixelMask:
    """The start mask, or nothing, with the object's marks imposed."""
    start = item.start or PixelMask()
    if not item.marks:
        return start
    return PixelMask.from_array(impose_marks(start.to_array(shape), rasterise(item.marks, shape)))


def complete(document: Document, image: np.ndarray, cues: DeepCues | None = None) -> Document:
    """Give each pending object its mask, as the window does with the shipped settings."""

    @cache
    def photo() -> "PreparedPhoto":
        from embr_engine.tasks.masks.photo import prepare_photo

        if cues:
            require_extra()
        return prepare_photo(image, cues=cues)

    state, kind = "fixed" if document.status == "accepted" else "picked", kind_of(cues)
    for item in document.masks:
        if item.state == "pending":
            if needs_solver(item):
                answer = _solve(photo(), hints_for(document, item.id, kind)) | {"cues": kind}
            else:
                answer = {"mask": exact_mask(item, document.shape), "risk": None, "cues": "classic"}
            document = document.with_object(item.model_copy(update=answer | {"state": state}))
    return document


def _solve(photo: "PreparedPhoto", hints: Hints) -> dict[str, object]:
    # Imported late, so that an export with nothing to solve starts quickly.
    from embr_engine.tasks.answers import answer_to
    from embr_engine.tasks.masks.defaults import default_steering
    from embr_engine.tasks.masks.problem import build_problem
    from embr_engine.tasks.masks.zoom import zoomed_problem

    problem = build_problem(photo, hints)
    problem = zoomed_problem(problem) or problem
    labelling, fields = answer_to(problem, default_steering(None, photo.cues is not None))
    return {"mask": PixelMask.from_array(problem.refine(labelling)), **fields}


def _box_within(item: MaskObject, document: Document) -> tuple[int, int, int, int] | None:
    if item.box is None:
        return None
    left, right = sorted(min(max(x, 0), document.width) for x in item.box[::2])
    top, bottom = sorted(min(max(y, 0), document.height) for y in item.box[1::2])
    return (left, top, right, bottom) if left < right and top < bottom else None
