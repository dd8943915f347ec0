"""Telling which format a file, or a folder of files, is in."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.formats import coco, labelme, mask_files, voc, yolo
from embr_engine.formats.exchange import Report
from embr_engine.formats.matching import LABEL_FOLDERS, PhotoIndex, stem_of
from embr_engine.formats.source import Entry, Source
from embr_engine.project.scan import find_files

_SUFFIXES = (".json", ".txt", ".png")
_OUR_REPORT = "report.json"  # the commands write it beside their results
_GLANCE_BYTES = 2**16


class Reader(Protocol):
    """The functions of a format's module."""

    NAME: str

    def read(self, source: Source) -> list[Entry]: ...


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
    jsons, texts, pngs = ([f for f in files if f.suffix.lower() == end] for end in _SUFFIXES)
    source = Source(root, files, photos, report)

    readers = {file: _json_reader(file) for file in jsons}
    for reader in (coco, labelme):
        if reader in readers.values():
            # Files of no known kind go along, to be reported: they may be damaged ones.
            chosen = [file for file in jsons if readers[file] in (reader, None)]
            report.notes["Files of another format left out"] += len(jsons) - len(chosen)
            return reader, replace(source, files=chosen)
    if maps := [file for file in pngs if voc.is_in_voc_folder(file)]:
        return voc, _with_label_images(source, maps)
    texts = [file for file in texts if yolo.is_label_name(file.stem) or _has_photo(source, file)]
    if any(_has_photo(source, file) for file in texts):
        return yolo, replace(source, files=texts)
    if path.is_dir() and photos.folder.is_relative_to(root):
        pngs = _without_photos(photos, pngs)
    if pngs:
        source = _with_label_images(source, pngs)
        is_voc = mask_files.are_class_maps(pngs, bool(source.file_nearby(voc.NAME_FILES)))
        return voc if is_voc else mask_files, source
    if texts:
        return yolo, replace(source, files=texts)
    if jsons:
        return coco, replace(source, files=jsons)
    raise EmbrError(
        f"{path} holds nothing to import: no COCO or labelme JSON, VOC or mask PNG, or YOLO text."
    )


def _is_candidate(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".") and name != _OUR_REPORT


def _json_reader(path: Path) -> Reader | None:
    """By the keys near the two ends of the file, which is enough and quick for any size."""
    with suppress(OSError), path.open("rb") as file:
        ends = file.read(_GLANCE_BYTES)
        file.seek(max(0, path.stat().st_size - _GLANCE_BYTES))
        ends = (ends + file.read(_GLANCE_BYTES)).replace(b"\0", b"")  # as UTF-16 has them
        if any(key in ends for key in (b'"shapes"', b'"shape_type"', b'"imagePath"')):
            return labelme
        if any(key in ends for key in (b'"annotations"', b'"categories"', b'"file_name"')):
            return coco
    return None


def _has_photo(source: Source, path: Path) -> bool:
    match = source.photos.find(source.name_of(path))
    return bool(match.key or match.doubt)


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
