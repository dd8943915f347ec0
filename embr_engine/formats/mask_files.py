"""Binary masks, one object each, and what all label images share: finding them and their photos."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats.class_tables import LABELMAP
from embr_engine.formats.exchange import Labelled, mask_object
from embr_engine.formats.label_maps import (
    Style,
    as_stored,
    paint,
    read_map,
    save_map,
    stored_layers,
)
from embr_engine.formats.masks import load_mask
from embr_engine.formats.matching import LABEL_FOLDERS, PhotoIndex, stem_of
from embr_engine.formats.provenance import keeping, kept
from embr_engine.formats.source import Entry, Source, file_named
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import DEFAULT_CLASS
from embr_engine.project.mask_images import (
    core,
    has_mask_word,
    is_flat,
    is_photo_name,
    without_mask_ending,
)

NAME, FORMAT = "binary masks", "binary-png"
_LOSSY = (".jpg", ".jpeg", ".webp")
SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".pgm", *_LOSSY)
_ENDINGS = ("_mask", "-mask", ".mask")
_FILES_SAMPLED = 5
# The Cell Tracking Challenge has 01_GT/SEG/man_seg007 for 01/t007.
_CHALLENGE_MASK = re.compile(r"man_(?:seg|track)(\d+)")


def recognise(source: Source) -> Source | None:
    """With label images of any kind, which ``map_kinds`` tells apart."""
    files = source.ending(*SUFFIXES)
    if source.is_folder:
        if source.photos.folder.is_relative_to(source.root):
            files = _without_photos(source.photos, files)
        chosen = _without_copies_of_photos(source, files)
        chosen = [path for path in chosen if "scribble" not in source.name_of(path)] or chosen
        if chosen:
            source.report.notes["Images left out, as they are no masks"] += len(files) - len(chosen)
        files = chosen
    elif files and _is_only_a_photo(source, files[0]):
        return None
    return with_label_images(source, files) if files else None


def _is_only_a_photo(source: Source, path: Path) -> bool:
    """It is listed as one, and there is no other whose mask it could be."""
    if source.photos.at(path) is None:
        return False
    others = with_label_images(source, [path])
    match = others.photos.find(names_of(others, [path])[0])
    return not (match.key or match.doubt)


def _without_copies_of_photos(source: Source, files: list[Path]) -> list[Path]:
    """A data set's folder may hold its photos too: in a folder of theirs, or beside the masks."""
    names = {path: source.name_of(path) for path in files}
    masked = {bare for name in names.values() if (bare := without_mask_ending(name)) != name}
    copies = {path: name for path, name in names.items() if name in masked or is_photo_name(name)}
    if 0 < len(copies) < len(files) and not is_flat(next(iter(copies))):
        files = [path for path in files if path not in copies]
    lossy = [path for path in files if path.suffix.lower() in _LOSSY]
    if any(map(is_flat, lossy[:: max(1, len(lossy) // _FILES_SAMPLED)])):
        return files
    is_named = has_mask_word(source.root.name) or file_named([source.root], [LABELMAP])
    if is_named and len(lossy) == len(files):
        return files
    return [p for p in files if p.suffix.lower() not in _LOSSY or has_mask_word(names[p])]


def _without_photos(photos: PhotoIndex, files: list[Path]) -> list[Path]:
    """A damaged or odd mask is listed as a photo, but shows by its folder, ending or namesake."""
    namesakes = Counter(map(stem_of, photos.keys))
    return [
        path
        for path in files
        if (key := photos.at(path)) is None
        or LABEL_FOLDERS & set(key.lower().split("/"))
        or stem_of(key).lower().endswith(_ENDINGS)
        or (namesakes[stem_of(key)] > 1 and path.suffix.lower() == ".png")
    ]


def with_label_images(source: Source, files: list[Path]) -> Source:
    """Label images that lie in the folder must not be taken for the photos that they describe."""
    photos = source.photos
    listed = {photos.at(path) for path in files} - {None}
    listed |= {key for key in photos.keys if re.search(r"(^|/)Segmentation(Class|Object)/", key)}
    photos = PhotoIndex(photos.folder, photos.keys - listed) if listed else photos
    return replace(source, files=files, photos=photos)


def names_of(source: Source, files: Sequence[Path]) -> list[str]:
    """The names by which they pair with their photos: ``gt/7_mask`` may mean ``img_7``."""

    @cache
    def stems_by_core() -> dict[tuple[str, ...], set[str]]:
        stems = defaultdict(set)
        for stem in (stem_of(key).rpartition("/")[2] for key in source.photos.keys):
            stems[core(stem)].add(stem)
        return stems

    def spellings(name: str) -> Iterator[str]:
        yield name
        *folders, stem = name.split("/")
        start = "".join(f"{folder}/" for folder in folders if not has_mask_word(folder))
        yield from (start + stem, start + without_mask_ending(stem))
        if len(alike := stems_by_core().get(core(stem), ())) == 1:
            yield start + next(iter(alike))
        if frame := _CHALLENGE_MASK.fullmatch(stem):
            clip = [folder.partition("_")[0] for folder in folders[-2:-1]]
            yield "/".join([*folders[:-2], *clip, f"t{frame[1]}"])
        if len(folders) > 1 and has_mask_word(folders[-1]):  # a folder for each photo
            yield f"{start}{folders[-2]}"

    def fits(name: str) -> bool:
        match = source.photos.find(name)
        return bool(match.key or match.doubt)

    names = map(source.name_of, files)
    return [next(filter(fits, spellings(name)), name) for name in names]


def read(source: Source) -> list[Entry]:
    paired = source.pair(source.root, names_of(source, source.files), source.files)
    return [partial(_read_photo, source, key, path) for key, path in paired]


def _read_photo(source: Source, key: str, path: Path) -> Labelled:
    shape = source.shape_of(key)
    mask = PixelMask.from_array(load_mask(path, shape))
    objects = [] if mask.is_empty else [mask_object(DEFAULT_CLASS, mask)]
    fields = keeping(FORMAT, _levels_in(path, mask))
    return Labelled(key, shape, objects, split=source.split_of(path), imported=fields)


def _levels_in(path: Path, mask: PixelMask) -> dict[str, Any]:
    """The object's value and any band that is left out, of a file that has no more than these."""
    with suppress(EmbrError):
        values, style = read_map(path, None)
        under = values[mask.window][mask.crop()]
        if under.size and style.kind != "colour" and style.dtype in ("uint8", "uint16"):
            value = int(under[0])
            rest = np.where(values == value, 0, values)
            band = PixelMask.from_array(rest > 0)
            if value and (under == value).all() and not np.any(rest[rest != rest.max()]):
                stored = as_stored({int(rest.max()): band})
                return {"style": style.model_dump(), "value": value, "band": stored}
    return {}


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    def write(photo: Labelled) -> None:
        masks, notes = photo.masks(), target.report.notes
        record = kept(photo, FORMAT) or {}
        layers = stored_layers(record.get("band", ()), photo.shape)
        layers += [(record.get("value", 255), mask) for _, mask in masks]
        values = paint(np.zeros(photo.shape, np.uint16), layers)
        style = Style.model_validate(record.get("style", {"kind": "grey"}))
        save_map(target.prepare(f"{target.stems[photo.key]}.png"), values, style)
        notes["Objects merged with others on their photo"] += len(masks) * (len(masks) > 1)
        notes["Objects that lost their class"] += sum(i.label != DEFAULT_CLASS for i, _ in masks)

    yield write


WRITERS = {
    "binary-png": Writer(
        NAME,
        lambda target: [f"{stem}.png" for stem in target.stems.values()],
        _open_writer,
        summary="a black and white PNG for each photo",
        format=FORMAT,
    )
}
