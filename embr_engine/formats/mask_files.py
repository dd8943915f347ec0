"""Binary mask PNGs, one object each, and telling them from maps of classes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.formats import voc
from embr_engine.formats.exchange import Instance, Labelled
from embr_engine.formats.masks import load_mask, read_samples, values_in
from embr_engine.formats.source import Entry, Source
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import DEFAULT_CLASS

NAME = "binary masks"
ENDINGS = ("_mask", "-mask", ".mask")

_FILES_SAMPLED = 20
_HIGHEST_DEFAULT_CLASS = 127


def read(source: Source) -> list[Entry]:
    paired = source.pair(source.root, names_of(source, source.files), source.files)
    return [partial(_read_photo, source, key, path) for key, path in paired]


def names_of(source: Source, files: Sequence[Path]) -> list[str]:
    """The names by which they pair with their photos."""
    names = [source.name_of(path) for path in files]
    for number, name in enumerate(names):
        if name.lower().endswith(ENDINGS) and not source.photos.find(name).key:
            names[number] = name[: -len(ENDINGS[0])]
    return names


def _read_photo(source: Source, key: str, path: Path) -> Labelled:
    shape = source.shape_of(key)
    mask = PixelMask.from_array(load_mask(path, shape))
    return Labelled(key, shape, [] if mask.is_empty else [Instance(DEFAULT_CLASS, mask)])


def are_class_maps(files: Sequence[Path], has_class_names: bool) -> bool:
    """Decided for the set as a whole, since a map with only class 1 looks like a mask."""
    votes = sum(map(_vote, files[:: max(1, len(files) // _FILES_SAMPLED)]))
    return votes > 0 or (votes == 0 and has_class_names)


def _vote(path: Path) -> int:
    """1 for a map of classes, -1 for a mask, 0 for either or neither."""
    try:
        samples, palette = read_samples(path, None)
    except EmbrError:
        return 0
    if samples.ndim > 2:
        return -1
    values = set(values_in(samples).tolist())
    if values <= {0, 1}:
        return 0
    if voc.has_voc_palette(palette):
        return 1
    try:
        load_mask(path)
    except EmbrError:
        return 1
    return -1 if max(values) > _HIGHEST_DEFAULT_CLASS else 1
