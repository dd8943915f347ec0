"""Where the ground truth comes from: files of labels, or the accepted objects."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats import instance_masks, mask_files, voc
from embr_engine.formats.detect import Reader, detect, label_image_reader
from embr_engine.formats.exchange import Report, blaming, instances_of
from embr_engine.formats.masks import read_samples, values_in
from embr_engine.formats.matching import Hint, Match, PhotoIndex
from embr_engine.formats.source import Source
from embr_engine.imaging.image import is_image_name
from embr_engine.imaging.skeleton import skeleton_of_size
from embr_engine.project.document import Document
from embr_engine.project.shapes import with_polygons_as_masks
from embr_engine.project.store import Store
from embr_gui.modes.adapter import Reference

UNCERTAIN = 128  # the band around an object in the public scribble sets


class TruthSource(Protocol):
    title: str

    def version(self, photo: Path) -> object:
        """It changes when ``read`` would give something else."""

    def read(self, photo: Path) -> Reference:
        """Raises EmbrError if there is no truth for this photo."""


class AcceptedWork:
    """A photo's objects as they were last accepted, so that a new stroke keeps its yardstick."""

    title = "the accepted objects"

    def __init__(self) -> None:
        self._documents: dict[Path, Document] = {}

    def note(self, photo: Path, document: Document) -> None:
        is_final = all(item.state != "pending" for item in document.objects)
        if document.status == "accepted" and is_final:
            self._documents[photo] = document

    def version(self, photo: Path) -> object:
        return self._documents.get(photo)

    def read(self, photo: Path) -> Reference:
        document = self._documents.get(photo) or Store(photo.parent).open(photo.name).document
        if document.status != "accepted":
            raise EmbrError(f"{photo.name} is not accepted yet.")
        objects = with_polygons_as_masks(document).objects  # a box is no true outline
        outlined = {"objects": tuple(item for item in objects if item.kind != "shape")}
        instances = instances_of(document.model_copy(update=outlined))
        masks = [(item.label, item.mask) for item in instances if item.mask]
        return Reference(document.shape, masks, [item.labelled for item in document.poses])


class TruthFiles:
    """A file or a folder in any format that can be imported, or the joints of PARSE or LSP."""

    def __init__(
        self, path: Path, photos: PhotoIndex, shown: Path, checkpoint: Callable[[], None]
    ) -> None:
        self.title = path.name
        self._known: dict[Path, Reference] = {}
        self._images: dict[Path, tuple[Reader, Source]] = {}  # there may be too many to read now
        self._report = Report("Imported")
        if path.suffix.lower() == ".mat":
            self._read_joints(path)
        elif is_image_name(path.name):  # whatever its name, it is meant for the photo on show
            path = path.absolute()
            source = Source(path.parent, [path], photos, self._report)
            reader = voc if voc.is_in_voc_folder(path) else label_image_reader(source)
            self._images[shown] = reader, source
        else:
            self._read_labels(path, photos, checkpoint)
        if not (self._known or self._images):
            cause = next(iter(self._report.problems), "")
            raise EmbrError(f"{path} has no labels for the open photos. {cause}".strip())

    def version(self, photo: Path) -> object:
        return None

    def read(self, photo: Path) -> Reference:
        if photo in self._images:
            return _read_image(photo, *self._images[photo])
        if photo not in self._known:
            cause = next((text for text in self._report.problems if photo.stem in text), "")
            raise EmbrError(f"{self.title} has no labels for {photo.name}. {cause}".strip())
        return self._known[photo]

    def _read_joints(self, path: Path) -> None:
        from embr_engine.tasks.poses.data_sets import read_joint_file

        file = read_joint_file(path.absolute())
        for photo, joints in zip(file.photos, file.joints, strict=True):
            if photo:
                named = dict(
                    zip(
                        skeleton_of_size(len(joints)).joints,
                        map(tuple, joints.tolist()),
                        strict=True,
                    )
                )
                self._known[photo] = Reference((0, 0), poses=[named])

    def _read_labels(self, path: Path, photos: PhotoIndex, checkpoint: Callable[[], None]) -> None:
        reader, source = detect(path, photos, self._report)
        if reader in (voc, mask_files, instance_masks):
            # A map of objects comes last, because it speaks for its map of classes too.
            files = sorted(source.files, key=lambda file: voc.OBJECT_FOLDER in file.parts)
            for key, file in source.pair(source.root, mask_files.names_of(source, files), files):
                self._images[photos.folder / key] = reader, replace(source, files=[file])
            return
        with blaming(path):
            entries = reader.read(source)
        for entry in entries:
            checkpoint()
            with self._report.attempt(), blaming(path):
                labelled = entry()
                photo, new = photos.folder / labelled.key, Reference.of(labelled)
                if old := self._known.get(photo):
                    masks, poses = [*old.masks, *new.masks], [*old.poses, *new.poses]
                    new = Reference(new.shape, masks, poses)
                self._known[photo] = new


class _OnePhoto(PhotoIndex):
    def find(self, name: str, hint: Hint | None = None) -> Match:
        return Match(next(iter(self.keys)))


def _read_image(photo: Path, reader: Reader, source: Source) -> Reference:
    (file,) = source.files
    with blaming(file):
        (entry,) = reader.read(replace(source, photos=_OnePhoto(photo.parent, [photo.name])))
        reference = Reference.of(entry())
    levels, _ = read_samples(file, reference.shape)
    if levels.ndim == 3:
        levels = np.ascontiguousarray(levels[..., 0])
    values = set(values_in(levels).tolist())
    if reader is voc or values == {0, 1, voc.VOID}:
        indices = None if voc.OBJECT_FOLDER in file.parts else levels
        return replace(reference, void=levels == voc.VOID, indices=indices)
    return replace(reference, void=levels == UNCERTAIN if values == {0, UNCERTAIN, 255} else None)
