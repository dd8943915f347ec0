"""Bringing another tool's annotations into a folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.progress import Cancelled, Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.folder.imported_classes import with_declared
from embr_engine.folder.track_numbers import TrackNumbers
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import (
    Labelled,
    Report,
    blaming,
    has_pixels,
    is_hole,
    mask_object,
    pixels_of,
    survey_photos,
    writing,
)
from embr_engine.formats.matching import PhotoIndex
from embr_engine.formats.provenance import (
    ATTACHMENT,
    HEADERS,
    header_digests,
    identity,
    imported_identity,
    save_header,
    sealed,
)
from embr_engine.project.classes import IGNORE, UNNAMED_CLASS, LabelClass
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.review import accept as accepted
from embr_engine.project.scenes import shown_segments
from embr_engine.project.store import DocumentFile, Store
from embr_engine.project.summary import Summary
from embr_engine.tracking.members import members_of

Existing = Literal["skip", "add", "replace"]
_VOID_COLOUR = "#808080"  # of regions to ignore, which are of no class


def import_annotations(
    store: Store,
    source: Path | str,
    existing: Existing = "skip",
    progress: Progress = no_progress,
    *,
    accept: bool = False,
) -> Report:
    """Import a file, or a folder of files, in whichever format it is, as drafts or accepted.

    ``existing`` says what happens to a photo that has other work: it is skipped and listed as a
    problem, gets the objects that it lacks, or is replaced while a copy of its document is kept.
    Raises EmbrError if nothing can be started. A faulty object costs only itself.
    """
    report = Report("Imported")
    if store.folder.is_dir() and not store.is_writable:
        raise EmbrError(f"{store.folder} is read-only. Choose another place for its annotations.")
    keys = survey_photos(store, report, progress)
    reader, files = detect(Path(source), PhotoIndex(store.folder, keys), report)
    report.format_name = reader.NAME
    files.store = store
    with blaming(source):
        entries = reader.read(files)
    merger = _Merger(store, keys, existing, accept, files.classes, report)
    for done, entry in enumerate(entries):
        try:
            progress(done, len(entries))
            with report.attempt(), blaming(source):
                merger.merge(entry())
        except Cancelled:
            report.cancelled = True
            return report
        except UnwritableError as error:
            report.stop(error)
            return report
    with suppress(Cancelled):  # too late
        progress(len(entries), len(entries))
    return report


class _Merger:
    def __init__(
        self,
        store: Store,
        keys: Sequence[str],
        existing: Existing,
        accept: bool,
        declared: Sequence[LabelClass],
        report: Report,
    ) -> None:
        self._store, self._existing, self._accept, self._report = store, existing, accept, report
        self._declared, self._declared_count = declared, 0  # a reader may declare more as it goes
        self._classes = store.classes()
        self._colours = {entry.name: entry.colour for entry in self._classes.classes}
        self._spellings: dict[str, str] = {}
        self._directories: dict[str, list[str]] = defaultdict(list)
        for key in keys:
            self._directories[key.rpartition("/")[0]].append(key)
        self._track_numbers: dict[str, TrackNumbers] = {}
        self._written: set[str] = set()
        self._unchanged: set[str] = set()
        self._headers: set[tuple[str, str]] = set()  # the folders and digests of those saved

    def merge(self, photo: Labelled) -> None:
        file, report = self._store.open(photo.key), self._report
        document = file.document
        photo = replace(photo, objects=list(map(self._arrival, photo.objects)))
        is_new = _lacking(photo, document)
        photo = replace(photo, objects=self._numbered(photo, document, is_new))
        # Several files may describe one photo: what this import wrote is not work to protect.
        existing = "add" if photo.key in self._written else self._existing
        has_work = bool(document.objects) or document.status in ("accepted", "flagged")
        new = list(compress(photo.objects, is_new))
        # An empty import says that there is nothing, and so does not agree with a guess.
        must_equal = existing == "replace" or document.is_prelabelled
        is_same = not new and (not must_equal or _is_untouched(document, photo))
        is_same &= not (document.is_prelabelled and not document.objects)
        if is_same and (has_work or document.status != "new"):
            self._merge_same(file, photo)
            return
        if document.is_prelabelled:  # a guess is nobody's work, and gives way to real labels
            report.notes["Photos whose pre-labels were replaced"] += 1
            document = document.model_copy(update={"objects": (), "prelabel": None})
            has_work, new = False, list(photo.objects)
        if has_work and existing == "skip":
            report.skipped += 1
            raise EmbrError(
                f"{photo.key} was skipped, as it is {document.status} with "
                f"{counted(len(Summary.of(document).labels), 'object')} already."
            )
        if has_work and existing == "replace":
            with writing():
                file.save_copy(document, "replaced")
            report.notes["Photos replaced, each with a copy of its old document beside it"] += 1
            emptied: dict[str, Any] = {"objects": (), "imported": {}, "attributes": {}}
            document, new = document.model_copy(update=emptied), list(photo.objects)
        with writing():
            self._add_classes([item.label for item in new if not is_hole(item)])
        added = (self._stored(*pair) for pair in enumerate(new, document.next_id()))
        changes = {
            "objects": (*document.objects, *added),
            "status": "flagged" if document.status == "flagged" else "draft",
            "by_sample": False,
        }
        self._save(file, self._with_fields(document.model_copy(update=changes), photo), photo)
        self._written.add(photo.key)
        report.photos = len(self._written)
        poses = [item for item in new if isinstance(item, PoseObject)]
        report.objects += len(new)
        report.poses += len(poses)
        report.notes["Poses that have a mask, which is kept for export as COCO keypoints"] += sum(
            item.outline is not None for item in poses
        )

    def _merge_same(self, file: DocumentFile, photo: Labelled) -> None:
        """A photo that has the objects still takes the import's acceptance, and its split."""
        document = file.document
        if photo.key in self._written:
            with writing():
                self._add_classes([])
            self._save(file, self._with_fields(document, photo), photo)
            return
        self._unchanged.add(photo.key)
        self._report.notes["Photos that had these objects already"] = len(self._unchanged)
        changed = self._reviewed(
            document.model_copy(update={"split": photo.split or document.split})
        )
        if changed != document:
            with writing():
                file.save(changed)

    def _with_fields(self, document: Document, photo: Labelled) -> Document:
        """The latest record of a photo counts, as its latest id does."""
        imported = document.imported | dict(photo.imported)
        if photo.header:
            digests = dict.fromkeys([*header_digests(document), photo.header.digest])
            imported[HEADERS] = " ".join(digests)
        if photo.attachment:
            imported[ATTACHMENT] = photo.attachment.digest
        changes = {
            "coco_id": document.coco_id if photo.coco_id is None else photo.coco_id,
            "split": photo.split or document.split,
            "attributes": photo.attributes | document.attributes,
            "imported": imported,
        }
        return document.model_copy(update=changes)

    def _save(self, file: DocumentFile, document: Document, photo: Labelled) -> None:
        with writing():
            for header in filter(None, (photo.header, photo.attachment)):
                if (saved := (photo.key.rpartition("/")[0], header.digest)) not in self._headers:
                    save_header(self._store, photo.key, header)
                    self._headers.add(saved)
            file.save(self._reviewed(document))

    def _reviewed(self, document: Document) -> Document:
        """Accepting an import vouches neither for a flagged photo nor for a machine's labels."""
        if not self._accept or document.status == "accepted":
            return document
        if document.status == "flagged" or document.unreviewed:
            self._report.notes[
                "Photos not accepted, as they are flagged or have machine labels"
            ] += 1
            return document
        return accepted(document)

    def _spelling(self, name: str) -> str:
        if name not in self._spellings:
            spelled = (
                name if name in self._colours else self._classes.spelling(name) or UNNAMED_CLASS
            )
            self._spellings[name] = spelled
            if spelled != name:
                self._report.notes[f"Class names changed from {name!a} to {spelled!a}"] += 1
        return self._spellings[name]

    def _numbered(
        self, photo: Labelled, document: Document, is_new: Sequence[bool]
    ) -> Sequence[NamedObject]:
        if not any(item.track for item in photo.objects):
            return photo.objects
        if (directory := photo.key.rpartition("/")[0]) not in self._track_numbers:
            self._track_numbers[directory] = TrackNumbers(self._store, self._directories[directory])
        taken = set[int]()
        if self._existing == "add" and not (document.is_prelabelled or photo.key in self._written):
            taken.update(members_of(document))
        number = self._track_numbers[directory].numbered
        numbered = list(map(number, photo.objects, (taken if new else () for new in is_new)))
        self._report.notes["Objects whose track got a new number, as its own was taken"] += sum(
            old.track != new.track for old, new in zip(photo.objects, numbered, strict=True)
        )
        return numbered

    def _arrival(self, item: NamedObject) -> NamedObject:
        item = item.model_copy(update={"label": self._spelling(item.label), "source": "import"})
        return sealed(item) if item.imported or isinstance(item, ShapeObject) else item

    def _stored(self, number: int, item: NamedObject) -> NamedObject:
        colour = self._colours.get(item.label, _VOID_COLOUR)
        return item.model_copy(update={"id": number, "colour": colour})

    def _add_classes(self, labels: list[str]) -> None:
        declared = [
            entry.model_copy(update={"name": self._spelling(entry.name)})
            for entry in self._declared[self._declared_count :]
        ]
        labels = [label for label in labels if label != IGNORE]
        if declared or not all(label in self._colours for label in labels):
            self._classes = self._store.update_classes(
                lambda classes: with_declared(classes, declared).with_names(labels)
            )
            self._colours = {entry.name: entry.colour for entry in self._classes.classes}
            self._declared_count += len(declared)


def _held(document: Document) -> list[NamedObject]:
    segments = [mask_object(segment.label, mask) for segment, mask in shown_segments(document)]
    return [*segments, *(item for item in document.objects if isinstance(item, NamedObject))]


def _lacking(photo: Labelled, document: Document) -> list[bool]:
    """Which of the photo's objects the document neither has, nor had before they were edited."""
    if not (held := _held(document)):
        return [True] * len(photo.objects)
    present = Counter(form for item in held for form in {*_identities(item), *_earlier(item)})
    lacking = []
    for item in photo.objects:
        forms = _identities(item, photo.shape)
        if (found := next((form for form in forms if present[form] > 0), None)) is not None:
            present[found] -= 1
        lacking.append(found is None)
    return lacking


def _identities(item: NamedObject, shape: tuple[int, int] | None = None) -> Iterator[object]:
    """What makes two objects the same. With the photo's ``shape``, a polygon is also its pixels."""
    yield identity(item)
    if isinstance(item, PoseObject):
        yield _pose_identity(item, item.labelled)
    elif isinstance(item, MaskObject):
        yield item.label, item.mask
    elif isinstance(item, ShapeObject):
        # Formats round coordinates, each in its own way.
        yield item.label, tuple(np.rint(np.concatenate(item.parts)).ravel().tolist())
        if shape and has_pixels(item):
            yield item.label, pixels_of(item, shape)


def _earlier(item: NamedObject) -> Iterator[object]:
    yield imported_identity(item)
    if isinstance(item, MaskObject):
        yield from ((item.label, form) for form in (item.start, item.box) if form)
    elif isinstance(item, PoseObject) and item.start:
        was = zip(item.skeleton.joints, item.start, strict=True)
        yield _pose_identity(item, {name: at for name, at in was if at})


def _pose_identity(item: PoseObject, joints: dict[str, Any]) -> object:
    return item.label, frozenset(joints.items()) or tuple(round(edge) for edge in item.box or ())


def _is_untouched(document: Document, photo: Labelled) -> bool:
    """Whether replacing the document's objects would change nothing that they show or came with."""
    held = _held(document)

    def is_alike(old: NamedObject, new: NamedObject) -> bool:
        fields = ("crowd", "track", "attributes", *["imported", "score"] * (old.source == "import"))
        is_equal = all(getattr(old, name) == getattr(new, name) for name in fields)
        return is_equal and identity(old) == identity(new)

    return len(held) == len(photo.objects) and all(map(is_alike, held, photo.objects))
