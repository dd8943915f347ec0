"""Bringing another tool's annotations into a folder."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from embr_engine.errors import EmbrError
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import Instance, Labelled, Report, blaming, counted
from embr_engine.formats.matching import PhotoIndex
from embr_engine.project.classes import ClassList, LabelClass
from embr_engine.project.document import Document, MaskObject
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store

Existing = Literal["skip", "add", "replace"]


def import_annotations(
    store: Store,
    source: Path | str,
    existing: Existing = "skip",
    progress: Callable[[int, int], None] = lambda done, total: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Report:
    """Import a file, or a folder of files, in whichever format it is, as drafts.

    ``existing`` says what happens to a photo that has other work: it is skipped and listed as a
    problem, gets the objects that it lacks, or is replaced while a copy of its document is kept.
    Raises EmbrError if nothing can be started. A photo is imported whole or not at all.
    """
    report = Report("Imported")
    photos = PhotoIndex(store.folder, find_photos(store.folder, report.problems.append))
    if not store.is_writable:
        raise EmbrError(f"{store.folder} is read-only. Choose another place for its annotations.")
    reader, files = detect(Path(source), photos, report)
    report.format_name = reader.NAME
    with blaming(source):
        entries = reader.read(files)
    merger = _Merger(store, existing, files.classes, report)
    for done, entry in enumerate(entries):
        progress(done, len(entries))
        if cancelled():
            report.cancelled = True
            return report
        with report.attempt(), blaming(source):
            merger.merge(entry())
    progress(len(entries), len(entries))
    return report


class _Merger:
    def __init__(
        self, store: Store, existing: Existing, declared: Sequence[LabelClass], report: Report
    ) -> None:
        self._store, self._existing, self._report = store, existing, report
        self._declared, self._declared_count = declared, 0  # a reader may declare more as it goes
        self._classes = store.classes()
        self._written: set[str] = set()
        self._unchanged: set[str] = set()

    def merge(self, photo: Labelled) -> None:
        file, report = self._store.open(photo.key), self._report
        document = file.document
        # Several files may describe one photo: what this import wrote is not work to protect.
        existing = "add" if photo.key in self._written else self._existing
        has_work = bool(document.objects) or document.status in ("accepted", "flagged")
        new = _lacking(photo.instances, document)
        is_same = not new and (existing != "replace" or _is_untouched(document, photo))
        if is_same and (has_work or document.status != "new"):
            if photo.key not in self._written:
                self._unchanged.add(photo.key)
                report.notes["Photos that had these objects already"] = len(self._unchanged)
            return
        if has_work and existing == "skip":
            report.skipped += 1
            raise EmbrError(
                f"{photo.key} was skipped, as it is {document.status} with "
                f"{counted(len(document.objects), 'object')} already."
            )
        if has_work and existing == "replace":
            file.save_copy(document, "replaced")
            report.notes["Photos replaced, each with a copy of its old document beside it"] += 1
            document, new = document.model_copy(update={"objects": ()}), list(photo.instances)
        self._add_classes([item.label for item in new])
        added = (self._object(*pair) for pair in enumerate(new, document.next_id()))
        changes = {
            "objects": (*document.objects, *added),
            "status": "flagged" if document.status == "flagged" else "draft",
            "coco_id": document.coco_id if photo.coco_id is None else photo.coco_id,
        }
        file.save(document.model_copy(update=changes))
        self._written.add(photo.key)
        report.photos = len(self._written)
        report.objects += len(new)
        report.notes["Objects that have only a box, from which a mask will be made"] += sum(
            item.mask is None for item in new
        )

    def _object(self, number: int, item: Instance) -> MaskObject:
        return MaskObject(
            id=number,
            label=item.label,
            colour=self._classes.colour_of(item.label),
            crowd=item.crowd,
            box=item.box,
            start=item.mask,
            mask=item.mask,
            state="fixed" if item.mask else "pending",
        )

    def _add_classes(self, labels: list[str]) -> None:
        declared = self._declared[self._declared_count :]
        if declared or not set(labels) <= set(self._classes.names):
            self._classes = self._store.update_classes(
                lambda classes: _with_declared(classes, declared).with_names(labels)
            )
            self._declared_count += len(declared)


def _with_declared(classes: ClassList, declared: Sequence[LabelClass]) -> ClassList:
    """Classes keep their place and colour, and take a COCO id where they have none."""
    classes = classes.with_names(entry.name for entry in declared)
    numbered = {entry.name: entry for entry in reversed(declared) if entry.coco_id is not None}
    return classes.with_classes(
        numbered[entry.name].model_copy(update={"colour": entry.colour})
        for entry in classes.classes
        if entry.name in numbered and entry.coco_id is None
    )


def _lacking(instances: Sequence[Instance], document: Document) -> list[Instance]:
    """The instances that no object is, or was before it was refined."""
    present: Counter[object] = Counter()
    for item in document.objects:
        present.update({(item.label, form) for form in (item.start, item.mask, item.box) if form})
    lacking = []
    for instance in instances:
        identity = instance.label, instance.mask or instance.box
        present[identity] -= 1
        if present[identity] < 0:
            lacking.append(instance)
    return lacking


def _is_untouched(document: Document, photo: Labelled) -> bool:
    stored = [Instance(item.label, item.mask, item.crowd, item.box) for item in document.objects]
    return stored == list(photo.instances)
