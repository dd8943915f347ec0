"""Bringing another tool's annotations into a folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.progress import Cancelled, Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import Instance, Labelled, Report, blaming, survey_photos, writing
from embr_engine.formats.matching import PhotoIndex
from embr_engine.project.classes import UNNAMED_CLASS, ClassList, LabelClass
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, MaskObject, PoseObject
from embr_engine.project.scenes import shown_segments
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

Existing = Literal["skip", "add", "replace"]


def import_annotations(
    store: Store,
    source: Path | str,
    existing: Existing = "skip",
    progress: Progress = no_progress,
) -> Report:
    """Import a file, or a folder of files, in whichever format it is, as drafts.

    ``existing`` says what happens to a photo that has other work: it is skipped and listed as a
    problem, gets the objects that it lacks, or is replaced while a copy of its document is kept.
    Raises EmbrError if nothing can be started. A photo is imported whole or not at all.
    """
    report = Report("Imported")
    if store.folder.is_dir() and not store.is_writable:
        raise EmbrError(f"{store.folder} is read-only. Choose another place for its annotations.")
    keys = survey_photos(store, report, progress)
    reader, files = detect(Path(source), PhotoIndex(store.folder, keys), report)
    report.format_name = reader.NAME
    with blaming(source):
        entries = reader.read(files)
    merger = _Merger(store, existing, files.classes, report)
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
        self, store: Store, existing: Existing, declared: Sequence[LabelClass], report: Report
    ) -> None:
        self._store, self._existing, self._report = store, existing, report
        self._declared, self._declared_count = declared, 0  # a reader may declare more as it goes
        self._classes = store.classes()
        self._spellings: dict[str, str] = {}
        self._written: set[str] = set()
        self._unchanged: set[str] = set()

    def merge(self, photo: Labelled) -> None:
        file, report = self._store.open(photo.key), self._report
        document, photo = file.document, self._respelled(photo)
        # Several files may describe one photo: what this import wrote is not work to protect.
        existing = "add" if photo.key in self._written else self._existing
        has_work = bool(document.objects) or document.status in ("accepted", "flagged")
        new, poses = _lacking(photo.instances, document), _lacking_poses(photo.poses, document)
        is_same = not (new or poses) and (existing != "replace" or _is_untouched(document, photo))
        # An empty import says that there is nothing, and so does not agree with a guess.
        is_same &= not document.is_prelabelled or _is_untouched(document, photo)
        if is_same and (has_work or document.status != "new"):
            if photo.key not in self._written:
                self._unchanged.add(photo.key)
                report.notes["Photos that had these objects already"] = len(self._unchanged)
            return
        if document.is_prelabelled:  # a guess is nobody's work, and gives way to real labels
            report.notes["Photos whose pre-labels were replaced"] += 1
            document, has_work = document.model_copy(update={"objects": ()}), False
            new, poses = list(photo.instances), list(photo.poses)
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
            document, new = document.model_copy(update={"objects": ()}), list(photo.instances)
            poses = list(photo.poses)
        arrivals: list[Instance | PoseObject] = [*new, *poses]
        with writing():
            self._add_classes([item.label for item in arrivals])
        added = (self._object(*pair) for pair in enumerate(arrivals, document.next_id()))
        changes = {
            "objects": (*document.objects, *added),
            "status": "flagged" if document.status == "flagged" else "draft",
            "coco_id": document.coco_id if photo.coco_id is None else photo.coco_id,
        }
        with writing():
            file.save(document.model_copy(update=changes))
        self._written.add(photo.key)
        report.photos = len(self._written)
        report.objects += len(arrivals)
        report.poses += len(poses)
        report.notes["Poses that have a mask, which is kept for export as COCO keypoints"] += sum(
            item.outline is not None for item in poses
        )
        report.notes["Objects that have only a box, from which a mask will be made"] += sum(
            item.mask is None for item in new
        )

    def _spelling(self, name: str) -> str:
        if name not in self._spellings:
            spelled = self._spellings[name] = self._classes.spelling(name) or UNNAMED_CLASS
            if spelled != name:
                self._report.notes[f"Class names changed from {name!a} to {spelled!a}"] += 1
        return self._spellings[name]

    def _respelled(self, photo: Labelled) -> Labelled:
        instances = [replace(item, label=self._spelling(item.label)) for item in photo.instances]
        poses = [p.model_copy(update={"label": self._spelling(p.label)}) for p in photo.poses]
        return replace(photo, instances=instances, poses=poses)

    def _object(self, number: int, item: Instance | PoseObject) -> AnyObject:
        colour = self._classes.colour_of(item.label)
        if isinstance(item, PoseObject):
            return item.model_copy(update={"id": number, "colour": colour, "source": "import"})
        return MaskObject(
            id=number,
            label=item.label,
            colour=colour,
            source="import",
            crowd=item.crowd,
            box=item.box,
            start=item.mask,
            mask=item.mask,
            state="fixed" if item.mask else "pending",
        )

    def _add_classes(self, labels: list[str]) -> None:
        declared = [
            entry.model_copy(update={"name": self._spelling(entry.name)})
            for entry in self._declared[self._declared_count :]
        ]
        if declared or not set(labels) <= set(self._classes.names):
            self._classes = self._store.update_classes(
                lambda classes: _with_declared(classes, declared).with_names(labels)
            )
            self._declared_count += len(declared)


def _with_declared(classes: ClassList, declared: Sequence[LabelClass]) -> ClassList:
    """Classes keep their place and colour, and take a COCO id or skeleton where they have none."""
    classes = classes.with_names(entry.name for entry in declared)
    merged = {entry.name: entry for entry in classes.classes}
    for entry in declared:
        known = merged[entry.name]
        changes: dict[str, object] = {"skeleton": known.skeleton or entry.skeleton}
        if known.coco_id is None and entry.coco_id is not None:
            changes |= {"coco_id": entry.coco_id, "supercategory": entry.supercategory}
        merged[entry.name] = known.model_copy(update=changes)
    return classes.with_classes(merged.values())


def _lacking(instances: Sequence[Instance], document: Document) -> list[Instance]:
    """The instances that no object is, or was before it was refined."""
    present = Counter[object]((segment.label, mask) for segment, mask in shown_segments(document))
    for item in document.masks:
        present.update({(item.label, form) for form in (item.start, item.mask, item.box) if form})
    lacking = []
    for instance in instances:
        identity = instance.label, instance.mask or instance.box
        present[identity] -= 1
        if present[identity] < 0:
            lacking.append(instance)
    return lacking


def _lacking_poses(poses: Sequence[PoseObject], document: Document) -> list[PoseObject]:
    """The poses that no object is, or was when it was imported."""
    present: Counter[object] = Counter()
    for item in document.poses:
        was = zip(item.skeleton.joints, item.start or (), strict=False)
        forms = [item.labelled, *[{name: at for name, at in was if at}] * bool(item.start)]
        present.update({_pose_identity(item, form) for form in forms})
    lacking = []
    for item in poses:
        identity = _pose_identity(item, item.labelled)
        present[identity] -= 1
        if present[identity] < 0:
            lacking.append(item)
    return lacking


def _pose_identity(item: PoseObject, joints: Mapping[str, object]) -> object:
    return item.label, frozenset(joints.items()) or tuple(round(edge) for edge in item.box or ())


def _is_untouched(document: Document, photo: Labelled) -> bool:
    def poses(items: Sequence[PoseObject]) -> list[object]:
        return [(item.label, item.skeleton, item.points, item.visibility) for item in items]

    stored = [Instance(segment.label, mask) for segment, mask in shown_segments(document)]
    stored += [Instance(item.label, item.mask, item.crowd, item.box) for item in document.masks]
    return stored == list(photo.instances) and poses(document.poses) == poses(photo.poses)
