"""The outside formats. A format is one module, and one line in ``FORMATS``.

A module that reads has the members of ``Reader``. One that writes has ``WRITERS``, a dictionary
from each name that ``embr export --format`` takes to its ``Writer``.
"""

from dataclasses import replace
from typing import Protocol, runtime_checkable

from embr_engine.formats import (
    coco,
    davis,
    deeplabcut,
    instance_masks,
    isat,
    label_studio,
    labelme,
    mask_files,
    mot,
    object_table,
    panoptic,
    sleap,
    voc,
    voc_xml,
    yolo,
)
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Writer
from embr_engine.imaging.skeleton import COCO_SKELETON


@runtime_checkable
class Reader(Protocol):
    NAME: str

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """Of the files that it may want, in lower case."""

    def recognise(self, source: Source) -> Source | None:
        """The source with only this format's files, if it has any. Quick, and never raises."""

    def read(self, source: Source) -> list[Entry]: ...


# Where a folder holds several formats, the first of these is read.
FORMATS: tuple[object, ...] = (
    panoptic,
    label_studio,
    coco,
    labelme,
    isat,
    deeplabcut,
    sleap,
    voc,
    davis,
    voc_xml,
    mot,
    yolo,
    instance_masks,
    mask_files,
    object_table,
)

READERS = [module for module in FORMATS if isinstance(module, Reader)]
WRITERS: dict[str, Writer] = {
    name: writer
    for module in (coco, labelme, voc, yolo, *FORMATS)  # the best known are offered first
    for name, writer in getattr(module, "WRITERS", {}).items()
}
WRITERS |= {
    f"{name}-17": replace(
        WRITERS[name],
        name=f"{WRITERS[name].name}, 17 joints",
        summary=f"people in COCO's layout, as {reader} expects them",
        job=WRITERS[name].job or name,
        person=COCO_SKELETON,
    )
    for name, reader in (("coco-keypoints", "COCOeval"), ("yolo-pose", "Ultralytics"))
}
