"""A folder's labelled photos, as the learners take them."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.fewshot.learner import Example, Known, Photo
from embr_engine.fewshot.matching import union
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import BACKGROUND, IGNORE
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke, rasterise
from embr_engine.project.objects import ShapeObject
from embr_engine.project.scenes import shown_segments
from embr_engine.project.shapes import AREA_FORMS, shape_mask
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

MAX_EXAMPLES = 300
MAX_UNLABELLED = 200
_RADII = {"point": 3, "polyline": 1}  # in pixels, of what has no area


def summarise(store: Store, keys: Sequence[str], progress: Progress) -> dict[str, Summary]:
    summaries = {}
    for done, key in enumerate(keys):
        progress(done, len(keys), "Reading the labels")
        summaries[key] = store.summary(key)
    progress(len(keys), len(keys), "Reading the labels")
    return summaries


def shuffled(keys: Iterable[str]) -> list[str]:
    """The order of two keys never changes, so a sample stays much the same as photos are added."""
    return sorted(keys, key=lambda key: (zlib.crc32(key.encode(errors="surrogatepass")), key))


def balanced(summaries: Mapping[str, Summary], count: int = MAX_EXAMPLES) -> list[str]:
    """At most so many photos, taken from each class in turn so that no rare one is lost."""
    seen: Counter[str] = Counter()
    turns = {}
    for key in shuffled(summaries):
        labels = set(summaries[key].labels) or {BACKGROUND}
        turns[key] = min(seen[label] for label in labels)
        seen.update(labels)
    return sorted(sorted(turns, key=turns.__getitem__)[:count])


def photo_of(store: Store, key: str) -> Photo:
    return partial(load_image, store.photo_path(key))


def readable_photos(store: Store, keys: Iterable[str]) -> list[Photo]:
    """A sample of them to learn the folder's look from. A damaged one stands in as blank."""
    return [partial(_or_blank, photo_of(store, key)) for key in shuffled(keys)[:MAX_UNLABELLED]]


def _or_blank(photo: Photo) -> np.ndarray:
    try:
        return photo()
    except EmbrError:  # it is reported when its turn comes
        return np.zeros((64, 64, 3), np.uint8)


def known_objects(document: Document) -> list[tuple[int, Known]]:
    """Each with its object's id, which a scene's segments share. Crowds are left out."""
    found = []
    if scene := document.scene:
        found += [(scene.id, Known(part.label, mask)) for part, mask in shown_segments(document)]
    found += [(m.id, Known(m.label, m.mask)) for m in document.masks if m.mask and not m.crowd]
    found += [
        (item.id, Known(item.label, _pixels(item, document), item.form in ("polygon", "polyline")))
        for item in document.shapes
        if not item.crowd
    ]
    return [
        (number, known)
        for number, known in found
        if not known.mask.is_empty and known.label not in (IGNORE, BACKGROUND)
    ]


def example_of(photo: Photo, document: Document) -> Example:
    unjudged = [m.mask for m in document.masks if m.mask and (m.crowd or m.label == IGNORE)]
    unjudged += [_pixels(s, document) for s in document.shapes if s.crowd or s.label == IGNORE]
    ignored = PixelMask.from_array(union(unjudged, document.shape)) if unjudged else None
    return Example(photo, [known for _, known in known_objects(document)], ignored=ignored)


def read_examples(store: Store, keys: Iterable[str], problems: list[str]) -> dict[str, Example]:
    """A photo without objects shows the background, unless it has only poses."""
    examples = {}
    for key in keys:
        try:
            document = store.open(key).document
            example = example_of(photo_of(store, key), document)
            example.photo()
        except EmbrError as error:
            problems.append(str(error))
            continue
        if any(item.state == "pending" for item in document.objects if item.kind != "pose"):
            problems.append(f"{key} was not learned from: open it, so that its masks are made.")
        elif example.objects or not document.poses:
            examples[key] = example
    return examples


def _pixels(item: ShapeObject, document: Document) -> PixelMask:
    try:
        if item.form in AREA_FORMS:
            return shape_mask(item, document.shape)
        stroke = Stroke(ink="object", points=item.parts[0], radius=_RADII[item.form])
    except ValueError:  # it lies far outside the photo
        return PixelMask()
    return PixelMask.from_array(rasterise([stroke], document.shape) > 0)
