"""Telling which format a file, or a folder of files, is in."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.formats import coco, mask_files, voc, yolo
from embr_engine.formats.exchange import Report
from embr_engine.formats.matching import LABEL_FOLDERS, PhotoIndex, stem_of
from embr_engine.formats.registry import READERS, Reader
from embr_engine.formats.source import Source
from embr_engine.project.scan import find_files

_SUFFIXES = (".png", *{suffix for reader in READERS for suffix in reader.SUFFIXES})
_OUR_REPORT = "report.json"  # the commands write it beside their results


def detect(path: Path, photos: PhotoIndex, report: Report) -> tuple[Reader, Source]:
    """The reader, and the files for it. Where there are several formats, the richest is taken."""
    with naming_failures("read", path):
        path.stat()
    if path.is_dir():
        root = path.resolve()
        found = find_files(root, _is_candidate, report.problems.append)
        files = [root / name for name in found]
    else:
        root = path.parent.resolve()
        files = [root / path.name]
    source = Source(root, files, photos, report, is_folder=path.is_dir())
    for reader in READERS:
        if reader is yolo and (maps := list(filter(voc.is_in_voc_folder, source.ending(".png")))):
            return voc, _with_label_images(source, maps)
        if own := reader.recognise(source):
            return reader, own
    pngs = source.ending(".png")
    if path.is_dir() and photos.folder.is_relative_to(root):
        pngs = _without_photos(photos, pngs)
    if pngs:
        source = _with_label_images(source, pngs)
        is_voc = mask_files.are_class_maps(pngs, bool(source.file_nearby(voc.NAME_FILES)))
        return voc if is_voc else mask_files, source
    # These readers can say what is wrong with such files.
    if texts := [file for file in source.ending(".txt") if yolo.is_label_name(file.stem)]:
        return yolo, replace(source, files=texts)
    if jsons := source.ending(".json"):
        return coco, replace(source, files=jsons)
    names = ", ".join(reader.NAME for reader in READERS)
    raise EmbrError(f"{path} holds nothing to import. These formats are read: {names}.")


def _is_candidate(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".") and name != _OUR_REPORT


def _without_photos(photos: PhotoIndex, pngs: list[Path]) -> list[Path]:
    """Where masks and photos are mixed, a mask shows by its folder, its ending or a namesake."""
    namesakes = Counter(map(stem_of, photos.keys))
    return [
        path
        for path in pngs
        if (key := photos.at(path)) is None
        or LABEL_FOLDERS & set(key.lower().split("/"))
        or stem_of(key).lower().endswith(mask_files.ENDINGS)
        or namesakes[stem_of(key)] > 1
    ]


def _with_label_images(source: Source, files: list[Path]) -> Source:
    """Label images that lie in the folder must not be taken for the photos that they describe."""
    photos = source.photos
    keys = photos.keys - {photos.at(path) for path in files}
    keys = {key for key in keys if not voc.is_in_voc_folder(Path(key))}
    return replace(source, files=files, photos=PhotoIndex(photos.folder, keys))
