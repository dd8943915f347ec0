"""One document as a writer gets it, with a count of all that its format cannot hold."""

from collections import Counter

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.folder.export_choice import ExportChoice, confidence, form_of, is_bare_box
from embr_engine.formats.exchange import (
    Labelled,
    as_pixels,
    blaming,
    has_pixels,
    is_hole,
    mask_object,
    pixels_of,
)
from embr_engine.formats.provenance import ATTACHMENT, has_foreign_fields, load_header
from embr_engine.formats.target import SPLIT_LOST
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import box_around
from embr_engine.networks.cues import kind_of
from embr_engine.project.classes import BACKGROUND
from embr_engine.project.document import Document
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.objects import MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.reshaping import union_of
from embr_engine.project.scenes import shown_segments
from embr_engine.project.shapes import as_shape_object, shared_fields
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MASKS, complete, exact_mask, needs_solver

_UNREVIEWED_NOTE = "Unreviewed machine labels included"
_LOSSES = {
    "crowd": "Crowd flags lost",
    "score": "Scores lost",
    "track": "Track ids lost",
    "attributes": "Objects whose attributes were lost",
}


def exported_photo(
    store: Store, key: str, document: Document, choice: ExportChoice, notes: Counter[str]
) -> Labelled:
    writer = choice.writer
    if "mask" in writer.holds:
        with blaming(key):
            document = _with_holes_cut(document, choice, notes)
    fates = {item.id: choice.fate(item) for item in document.objects}
    boxes = {number for number, fate in fates.items() if fate == "unsolved"}
    unreviewed = boxes | {item.id for item in document.unreviewed}
    objects: list[NamedObject] = []
    if "mask" in writer.holds:
        with blaming(key):
            document = _with_masks(store, key, document, boxes, notes)
        objects += _segments(document, unreviewed, notes)
    for item in document.objects:
        if not isinstance(item, NamedObject) or fates[item.id] == "left out":
            continue
        if fates[item.id] == "drawn":
            is_line = form_of(item) == "polyline"
            notes["Lines drawn as masks, as thick as labelme draws them"] += is_line
            notes["Shapes written as their pixels"] += not is_line
            with blaming(f"{key}, {item.label}"):
                item = as_pixels(item, document.shape)
        elif isinstance(item, MaskObject) and is_bare_box(item) and item.id not in boxes:
            item = as_shape_object(item, "box", [np.reshape(item.box or (), (2, 2))])
        if why := _why_empty(item, "empty" in writer.keeps):
            notes[why] += 1
            continue
        notes[_UNREVIEWED_NOTE] += item.id in unreviewed
        objects.append(_scored(item, item.id in unreviewed))
    _count_losses(document, objects, choice, notes)
    digest, attachment = document.imported.get(ATTACHMENT), None
    if digest and writer.format in document.imported:
        attachment = load_header(store, key, digest)
    return Labelled(
        key,
        document.shape,
        objects,
        document.coco_id,
        split=document.split,
        attributes=document.attributes,
        imported=document.imported,
        attachment=attachment if attachment and attachment.format == writer.format else None,
    )


def _with_holes_cut(document: Document, choice: ExportChoice, notes: Counter[str]) -> Document:
    """Each hole takes its pixels from the objects behind it."""
    holes: list[PixelMask] = []
    for item in reversed(document.objects):
        if not (isinstance(item, NamedObject) and has_pixels(item)):
            continue
        if is_hole(item) and choice.is_void(item):
            holes.append(pixels_of(item, document.shape))
        elif holes and any(map((mask := pixels_of(item, document.shape)).shared_area, holes)):
            left = mask.crop() & ~union_of(holes).to_array(document.shape)[mask.window]
            cut = {"mask": PixelMask.from_array(left, mask.left, mask.top)}
            document = document.with_object(as_pixels(item, document.shape).model_copy(update=cut))
            notes[f"Objects in which {BACKGROUND} cut a hole"] += 1
    return document


def _why_empty(item: NamedObject, keeps_empty: bool) -> str | None:
    """An object that was imported empty is kept where it can be, so that the count is the same."""
    if isinstance(item, PoseObject) and not (item.labelled or item.start):
        return "Poses left out because they have no labelled joint"
    if isinstance(item, MaskObject) and (
        item.mask is None or (item.mask.is_empty and not (keeps_empty and item.mask == item.start))
    ):
        return "Objects left out because they cover no pixel"
    return None


def _scored(item: NamedObject, is_unreviewed: bool) -> NamedObject:
    """An imported score stays. One of EMBR's own models counts only until a person has looked."""
    if item.score is not None and (is_unreviewed or item.imported or item.source == "import"):
        return item
    return item.model_copy(update={"score": confidence(item) if is_unreviewed else None})


def _segments(document: Document, unreviewed: set[int], notes: Counter[str]) -> list[MaskObject]:
    scene, found = document.scene, []
    for segment, mask in shown_segments(document):
        assert scene is not None
        score = None
        if scene.id in unreviewed:
            score = confidence(scene) if segment.score is None else min(max(segment.score, 0), 1)
            notes[_UNREVIEWED_NOTE] += 1
        source = "person" if segment in scene.pinned else "model"
        found.append(mask_object(segment.label, mask, score=score, source=source))
    return found


def _count_losses(
    document: Document, objects: list[NamedObject], choice: ExportChoice, notes: Counter[str]
) -> None:
    writer = choice.writer
    for aspect, note in _LOSSES.items():
        if aspect not in writer.keeps:
            values = (getattr(item, aspect) for item in objects)
            notes[note] += sum(bool(value) or isinstance(value, float) for value in values)
    for item in objects:
        if writer.person and isinstance(item, PoseObject):
            note = "Joints left out, such as the neck, which this layout lacks"
            notes[note] += writer.person.places_of(item.labelled).count(None)
    if "photo attributes" not in writer.keeps:
        notes["Photos whose attributes were lost"] += bool(document.attributes)
    if "split" not in writer.keeps:
        notes[SPLIT_LOST] += bool(document.split)
    notes["Objects whose ids and other fields only the format that they came in holds"] += sum(
        has_foreign_fields(item, writer.format) for item in objects
    )


def _with_masks(
    store: Store, key: str, document: Document, boxes: set[int], notes: Counter[str]
) -> Document:
    """Of what needs the solver only ``boxes`` get here: the rest holds its photo back."""
    items, unsolved = list(document.objects), 0
    for place, item in enumerate(items):
        if isinstance(item, ShapeObject) and item.id in boxes:
            box = box_around(np.array(item.parts[0]), document.shape)
            items[place] = item = MaskObject(**shared_fields(item), box=box)
        if isinstance(item, MaskObject) and item.state == "pending":
            unsolved += item.id in boxes
            if not needs_solver(item):
                items[place] = item.model_copy(update={"mask": exact_mask(item, document.shape)})
    document = document.model_copy(update={"objects": tuple(items)})
    if not unsolved:
        return document
    cues, image = mask_settings(store).cues, load_image(store.photo_path(key))
    try:
        document = complete(document, image, MASKS.default_model.with_cues(cues))
    except EmbrError as error:
        raise EmbrError(
            f"{key} needs {kind_of(cues)} cues for the masks of its boxes. {error}"
        ) from error
    notes[f"Masks made just now from boxes, with {kind_of(cues)} cues"] += unsolved
    return document
