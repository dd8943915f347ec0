"""Telling which format a file, or a folder of files, is in."""

from dataclasses import replace
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.formats import class_tables, coco, instance_masks, mask_files, voc, yolo
from embr_engine.formats.exchange import Report
from embr_engine.formats.map_kinds import Kind, kind_of
from embr_engine.formats.matching import PhotoIndex
from embr_engine.formats.registry import READERS, Reader
from embr_engine.formats.source import Source
from embr_engine.project.scan import find_files

_SUFFIXES = tuple({suffix for reader in READERS for suffix in reader.SUFFIXES})
_OUR_REPORT = "report.json"  # the commands write it beside their results


def detect(path: Path, photos: PhotoIndex, report: Report) -> tuple[Reader, Source]:
    """The reader, and the files for it. Where there are several formats, the richest is taken."""
    with naming_failures("read", path):
        path.stat()
    if path.is_file() and (path.name.lower() in class_tables.FILES or path.suffix == ".names"):
        path = path.parent  # a list of classes stands for its data set, as a YAML file does
    if path.is_dir():
        root = path.resolve()
        found = find_files(root, _is_candidate, report.problems.append)
        files = [root / name for name in found]
    else:
        root = path.parent.resolve()
        files = [root / path.name]
    source = Source(root, files, photos, report, is_folder=path.is_dir())
    for reader in READERS:
        if own := reader.recognise(source):
            return label_image_reader(own) if reader is mask_files else reader, own
    # These readers can say what is wrong with such files.
    if texts := [file for file in source.ending(".txt") if yolo.is_label_name(file.stem)]:
        return yolo, replace(source, files=texts)
    if jsons := source.ending(".json"):
        return coco, replace(source, files=jsons)
    names = ", ".join(reader.NAME for reader in READERS)
    raise EmbrError(f"{path} holds nothing to import. These formats are read: {names}.")


def _is_candidate(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".") and name != _OUR_REPORT


def label_image_reader(source: Source) -> Reader:
    """For images that no folder's name or other file gives a format."""
    readers: dict[Kind, Reader] = {
        "binary": mask_files,
        "classes": voc,
        "instances": instance_masks,
    }
    return readers[kind_of(source.files, source.file_nearby(class_tables.FILES))]
