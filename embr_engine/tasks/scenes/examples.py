"""Labelled photos to learn from or to judge by: a VOC set, a COCO file, or accepted work."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_text
from embr_engine.base.progress import Progress, no_progress
from embr_engine.formats import coco, voc
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import Labelled, Report, blaming, instances_of
from embr_engine.formats.matching import PhotoIndex
from embr_engine.imaging.resample import Shape
from embr_engine.project.classes import BACKGROUND, IGNORE
from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.project.opening import open_folder
from embr_engine.project.reshaping import with_replaced
from embr_engine.project.scan import ANNOTATIONS_FOLDER, find_photos
from embr_engine.project.shapes import AREA_FORMS, as_mask_object
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.cases import reviewed_documents
from embr_engine.tasks.scenes.proposals import shrunk
from embr_engine.tasks.scenes.scorer import MAX_CLASSES

VOID = voc.VOID
_SPLIT_FOLDER = Path("ImageSets", "Segmentation")
_TEST_SPLIT = "test"
_NO_CLASSES = BACKGROUND, IGNORE


@dataclass(frozen=True, eq=False)
class Example:
    photo: Path
    labels: Labelled

    @property
    def objects(self) -> list[NamedObject]:
        """From back to front. A crowd is no single object, and is left unjudged."""
        return [
            item
            for item, _ in self.labels.masks()
            if not item.crowd and item.label not in _NO_CLASSES
        ]

    def object_map(self, shape: Shape) -> np.ndarray:
        """At that size: 0 for the background, n for ``objects[n - 1]``, and −1 where unjudged."""
        numbers, count = np.zeros(shape, np.int16), 0
        layers = [] if self.labels.void is None else [(-1, self.labels.void)]
        for item, mask in self.labels.masks():
            if item.crowd or item.label == IGNORE:
                layers.insert(0, (-1, mask))
            elif item.label == BACKGROUND:
                layers.append((0, mask))
            else:
                layers.append((count := count + 1, mask))
        for number, mask in layers:
            small = shrunk.__wrapped__(mask, self.labels.shape, shape)
            numbers[small.window][small.crop()] = number
        return numbers

    def class_map(self, classes: Sequence[str], shape: Shape | None = None) -> np.ndarray:
        """uint8: n for ``classes[n - 1]``, 255 where unjudged, and 0 for all else."""
        numbers = {name: number for number, name in enumerate(classes, 1)}
        table = np.array(
            [0, *(numbers.get(item.label, 0) for item in self.objects), VOID], np.uint8
        )
        return table[self.object_map(shape or self.labels.shape)]


@dataclass
class ExampleSet:
    examples: list[Example] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)  # the source's own order of classes
    notes: list[str] = field(default_factory=list)  # on all that was left out

    def counts(self) -> dict[str, int]:
        """The objects of each class. One that has none stays, so the rest keep their numbers."""
        found = Counter(item.label for example in self.examples for item in example.objects)
        names = dict.fromkeys([*self.declared, *found])
        return {name: found[name] for name in names if found[name] or len(names) <= MAX_CLASSES}


def read_examples(
    path: Path,
    images: Path | None = None,
    splits: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ExampleSet:
    """``splits`` name a VOC set's lists. Without any, all but its test photos are read."""
    with naming_failures("read", path):
        path.stat()
    is_voc = (path / voc.CLASS_FOLDER).is_dir()
    if splits and not is_voc:
        raise EmbrError(f"{path} is no VOC set, so it has no splits.")
    if not is_voc and path.is_dir() and (images is None or (path / ANNOTATIONS_FOLDER).is_dir()):
        opened = open_folder(Store(path))
        accepted = accepted_examples(opened.store, progress)
        return replace(accepted, notes=opened.notes() + accepted.notes)
    if images is None:
        images = path if is_voc else path.parent
        if images.name.lower() == "annotations":  # COCO's own layout has the photos beside it
            images = images.parent
    report, folder = Report("Read"), images.resolve()
    reader, source = detect(path, PhotoIndex(folder, find_photos(folder)), report)
    found = ExampleSet()
    if is_voc:
        total = len({file.stem for file in source.files})
        source.files = list(filter(_split_filter(path, splits), source.files))
        if not splits and (left_out := total - len({file.stem for file in source.files})):
            found.notes.append(f"Left out, as the set's test photos: {left_out:,}.")
    with blaming(path):
        entries = reader.read(source) if source.files else []
    for done, entry in enumerate(entries, 1):
        with report.attempt(), blaming(path):
            labels = entry()
            if any(item.mask is None for item in labels.instances):
                raise EmbrError(f"{labels.key} was left out, as an object has a box and no mask.")
            found.examples.append(Example(folder / labels.key, labels))
        progress(done, len(entries))
    found.declared = [entry.name for entry in source.classes if entry.name not in _NO_CLASSES]
    if reader is voc:  # classes that have no names keep their numbers too
        found.declared = voc.names_in_order(source.classes)
    found.notes += report.problems
    if reader is coco and not found.examples:
        found.notes.append("If the photos lie elsewhere, name their folder with --images.")
    return found


def accepted_examples(
    store: Store, progress: Progress = no_progress, statuses: tuple[str, ...] = ("accepted",)
) -> ExampleSet:
    """An accepted photo without objects is an example of the background."""
    found, report = ExampleSet(), Report("Read")
    for key, document in reviewed_documents(store, statuses, report.problems, progress):
        scene, is_accepted = document.scene, document.status == "accepted"
        summary = Summary.of(document)
        # A photo that has only other kinds says nothing of where its objects are.
        has_only_others = is_accepted and summary.labels and summary.masks == summary.shapes
        if has_only_others or not (is_accepted or scene):
            continue
        if scene and scene.state == "pending":
            report.problems.append(f"{key} was left out: open it, so that its scene is pasted.")
        else:
            labels = Labelled(key, document.shape, instances_of(_with_boxes_unjudged(document)))
            found.examples.append(Example(store.photo_path(key), labels))
    with report.attempt():  # the objects carry their own class names
        present = found.counts()
        found.declared = [name for name in store.classes().names if name in present]
    found.notes = report.problems
    return found


def _with_boxes_unjudged(document: Document) -> Document:
    """A box does not say which of its pixels are the object's, so it stands as a crowd."""
    crowds = {
        item.id: [as_mask_object(item, document.shape).model_copy(update={"crowd": True})]
        for item in document.shapes
        if item.form in AREA_FORMS
    }
    return with_replaced(document, crowds)


def _split_filter(root: Path, splits: Sequence[str]) -> Callable[[Path], bool]:
    lists = {path.stem.casefold(): path for path in sorted((root / _SPLIT_FOLDER).glob("*.txt"))}
    read = partial(_listed_photos, lists)
    if unknown := [name for name in splits if name.casefold() not in lists]:
        raise EmbrError(f"{root} has no split {unknown[0]}. It has: {', '.join(lists) or 'none'}.")
    if splits:
        wanted = set().union(*map(read, splits))
        return lambda file: file.stem.casefold() in wanted
    unwanted = read(_TEST_SPLIT) if _TEST_SPLIT in lists else set()
    return lambda file: file.stem.casefold() not in unwanted


def _listed_photos(lists: dict[str, Path], split: str) -> set[str]:
    """One name a line, with or without its folder and suffix."""
    lines = read_text(lists[split.casefold()], max_megabytes=50).casefold().splitlines()
    names = {line.strip().replace("\\", "/").rpartition("/")[2] for line in lines}
    return names | {Path(name).stem for name in names if name.endswith((".jpg", ".jpeg", ".png"))}
