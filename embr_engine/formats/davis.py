"""DAVIS folders: ``Annotations/CLIP/00000.png``, in which a pixel's index is its object's track."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats import class_tables, image_sets, label_maps, mask_files
from embr_engine.formats.exchange import Labelled, blaming, mask_object
from embr_engine.formats.label_maps import VOC_COLOURS, VOID, Style
from embr_engine.formats.provenance import Header, keeping, kept
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.splits import split_of_folders
from embr_engine.formats.target import Target, Writer
from embr_engine.project.classes import DEFAULT_CLASS

NAME, FORMAT = "DAVIS", "davis"
SUFFIXES = (".png",)
_FOLDER, _PHOTO_FOLDER = "Annotations", "JPEGImages"
_LISTS = ("2017", "2016")


def recognise(source: Source) -> Source | None:
    files = list(filter(_is_in_clip, source.ending(*SUFFIXES)))
    if not files or (own := mask_files.with_label_images(source, files)).file_nearby(
        class_tables.FILES
    ):
        return None
    # The set has a second, unsupervised annotation of the same frames.
    own.files = [path for path in files if _FOLDER in path.parts] or files
    return own


def _is_in_clip(path: Path) -> bool:
    is_below = any(part.startswith(_FOLDER) for part in path.parts[-4:-2])
    return is_below and path.stem[-3:].isdecimal() and not split_of_folders([path.parent.name])


def read(source: Source) -> list[Entry]:
    lists = image_sets.read_lists(source, _LISTS)
    splits, header = image_sets.splits_in(lists), Header.of(FORMAT, {"lists": lists})
    paired = source.pair(source.root, [_name_of(source, p) for p in source.files], source.files)
    return [partial(_read_photo, source, key, path, splits, header) for key, path in paired]


def _name_of(source: Source, path: Path) -> str:
    """The frames may be the set's own, one clip's, or those that were unpacked from its video."""
    clip, stem = path.parent.name, path.stem
    frame = f"frame{int(stem):05}" if stem.isdecimal() else stem
    names = [f"{path.parts[-3]}/{clip}/{stem}", f"{clip}/{stem}", f"{clip}/{frame}"]
    return next((name for name in names if source.photos.find(name).key), names[1])


def _read_photo(
    source: Source, key: str, path: Path, splits: Mapping[str, str], header: Header
) -> Labelled:
    shape = source.shape_of(key)
    values, style = label_maps.read_map(path, shape)
    with blaming(path):
        segments = label_maps.pieces(values)
        if style.kind == "colour":
            if not set(segments) <= set(VOC_COLOURS):
                raise ValueError("its colours are not those of DAVIS. Save it as an indexed PNG")
            segments, style = {VOC_COLOURS.index(c): mask for c, mask in segments.items()}, Style()
    # DAVIS 2016 has one object, in white on black.
    is_binary = style.kind == "grey" and set(segments) <= {VOID}
    void = None if is_binary or not style.is_8_bit else segments.pop(VOID, None)
    objects = [
        mask_object(DEFAULT_CLASS, mask, track=1 if is_binary else number)
        for number, mask in segments.items()
    ]
    record = {"style": style.model_dump(), "binary": is_binary}
    fields = keeping(FORMAT, record | {"void": label_maps.as_stored({VOID: void} if void else {})})
    split = splits.get(path.parent.name) or source.split_of(path)
    return Labelled(key, shape, objects, void=void, split=split, imported=fields, header=header)


def _names(target: Target) -> dict[str, PurePosixPath]:
    """Each photo's path below ``Annotations``, which has at least its clip's folder."""
    names = {}
    for key, stem in target.stems.items():
        *folders, last = (part for part in stem.split("/") if part != _PHOTO_FOLDER)
        folders = folders or [target.folder.name or "clip"]
        names[key] = PurePosixPath(*folders, f"{last}.png")
    return names


def _lists(target: Target) -> dict[str, str]:
    clips = {key: name.parent.name for key, name in _names(target).items()}
    return image_sets.lists_to_write(target, clips, _LISTS[0])


def _write_photo(target: Target, names: Mapping[str, PurePosixPath], photo: Labelled) -> None:
    record, report = kept(photo, FORMAT) or {}, target.report
    drawn = [(item, mask) for item, mask in photo.masks() if item.track]
    layers = [(item.track or 0, mask) for item, mask in drawn]
    style, tracks = Style.model_validate(record.get("style", {})), Counter(n for n, _ in layers)
    if style.is_8_bit and max(tracks, default=0) >= VOID:
        raise EmbrError(
            f"{photo.key} has a track past DAVIS's limit of {VOID - 1}. Export as COCO."
        )
    if record.get("binary"):
        is_one = set(tracks) <= {1}
        style, layers = (style, [(VOID, m) for _, m in layers]) if is_one else (Style(), layers)
    values = np.zeros(photo.shape, np.int32)
    label_maps.paint(values, label_maps.stored_layers(record.get("void", ()), photo.shape) + layers)
    label_maps.save_map(target.prepare(f"{_FOLDER}/{names[photo.key]}"), values, style)
    label_maps.measure_overlaps(report, photo.key, drawn, photo.shape)
    report.objects -= (untracked := len(photo.masks()) - len(drawn))
    report.notes["Objects left out, as they belong to no track"] += untracked
    report.notes["Objects that lost their class"] += sum(i.label != DEFAULT_CLASS for i, _ in drawn)
    report.notes["Objects merged with another of their track"] += len(drawn) - len(tracks)


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    for path, text in _lists(target).items():
        target.write_text(path, text)
    yield partial(_write_photo, target, _names(target))


WRITERS = {
    "davis": Writer(
        NAME,
        lambda target: [*_lists(target), *(f"{_FOLDER}/{n}" for n in _names(target).values())],
        _open_writer,
        summary="a PNG for each frame, indexed by track",
        format=FORMAT,
        keeps=frozenset({"track", "split"}),
    )
}
