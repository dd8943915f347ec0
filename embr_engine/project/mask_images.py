"""Telling a data set's masks from its photos.

A mask needs three signs: a name or folder that suggests one, flat content, and a photo that it
could belong to. No sign is enough alone: ``mask/`` may hold photos of people who wear one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.image_file import open_image

_MASK_WORDS = (
    "masks?|label(?:s|ids|trainids|maps?)?|lbls?|annotations?|ann(?:s|o|os|ot|ots)?|gts?"
    "|gt(?:fine|coarse)|ground|truths?|groundtruths?|seg(?:s|m|maps?|masks?)?|segmented"
    "|segmentations?|segmentation(?:class|object)[a-z]*|instance(?:s|ids)?|inst|semantic|panoptic"
    "|trimaps?|scribbles?|mattes?|alpha|targets?|manual|pixelmaps|stuffthingmaps"
)
_PHOTO_WORDS = "(?:jpeg|png)?images?|imgs?|photos?|frames?|rgb|raw|sat|input|leftimg8bit|training"
_MASK_WORD = re.compile(rf"(?<![a-z])(?:{_MASK_WORDS})(?![a-z])")
_PHOTO_WORD = re.compile(rf"(?<![a-z])(?:{_PHOTO_WORDS})(?![a-z])")
_ROLE_WORD = re.compile(rf"(?<![a-z])(?:{_MASK_WORDS}|{_PHOTO_WORDS}|cp)(?![a-z])")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_LOSSLESS = ("png", "tif", "tiff", "bmp", "pgm")
_RUN = 5  # this many files of one kind in a row speak for the smaller ones of their group
_MAX_ROWS = 256
_MIN_FLAT_SHARE = 0.7


def find_masks(folder: Path, keys: Sequence[str]) -> set[str]:
    """Those of these images that are masks of the others. It decodes a few of each group."""
    flat = {key for group in _suspects(keys) for key in _flat_ones(folder, group)}
    if not flat:
        return set()
    photos = [key for key in keys if key not in flat]
    cores = {core(key.rpartition("/")[2].rpartition(".")[0]) for key in photos}
    photo_folders = {key.rpartition("/")[0] for key in photos}
    sets = {parent for path in photo_folders for parent in _parents_of(path, _PHOTO_WORD)}

    def has_photo(key: str) -> bool:
        path, _, name = key.rpartition("/")
        if not sets.isdisjoint(_parents_of(path, _MASK_WORD)):
            return True
        words = core(name.rpartition(".")[0])
        return words in cores or any(words[:end] in cores for end in range(1, len(words)))

    return set(filter(has_photo, flat))


def core(stem: str) -> tuple[str, ...]:
    """A name's words and numbers without those for its role: ``img_7`` and ``7_mask`` agree."""
    return tuple(_TOKEN.findall(_ROLE_WORD.sub(" ", stem.casefold())))


def has_mask_word(name: str) -> bool:
    return bool(_MASK_WORD.search(_spaced(name)))


def _spaced(name: str) -> str:
    return _WORD_START.sub(" ", name).casefold()


@lru_cache(maxsize=256)
def _parents_of(path: str, word: re.Pattern[str]) -> list[str]:
    """The parent of each folder on the path that has such a word in its name."""
    parts = path.split("/")
    return ["/".join(parts[:n]) for n, part in enumerate(parts) if word.search(_spaced(part))]


@lru_cache(maxsize=256)
def _mask_folder(path: str) -> str:
    """The innermost folder named for masks, without digits, so that its like share a group."""
    for part in reversed(path.split("/")):
        if has_mask_word(part):
            return re.sub(r"\d", "", part)
        if _PHOTO_WORD.search(_spaced(part)):
            break
    return ""


def _suspects(keys: Sequence[str]) -> Iterator[list[str]]:
    """The images whose names suggest a mask, grouped by what suggests it."""
    groups = defaultdict(list)
    lossy = {stem for key in keys for stem, _, end in [key.rpartition(".")] if _is_lossy(end)}
    for key in keys:
        stem, _, suffix = key.rpartition(".")
        path, _, name = stem.rpartition("/")
        word = _MASK_WORD.search(name.casefold())
        signs = _mask_folder(path), word and word[0], stem in lossy and not _is_lossy(suffix)
        if any(signs):
            groups[*signs, suffix.lower()].append(key)
    yield from groups.values()


def _is_lossy(suffix: str) -> bool:
    return suffix.lower() not in _LOSSLESS


def _flat_ones(folder: Path, keys: list[str]) -> list[str]:
    """A photo among masks makes the largest file, so the largest are looked at."""
    sizes = {}
    for key in keys:
        with suppress(OSError):
            sizes[key] = Path(f"{folder}/{key}").stat().st_size
    ordered = sorted(sizes, key=lambda key: -sizes[key])
    verdicts: list[bool] = []
    for key in ordered:
        verdicts.append(_is_flat(folder / key, sizes[key]))
        is_settled = len(verdicts) >= _RUN and len(set(verdicts[-_RUN:])) == 1
        if is_settled or len(verdicts) >= 10 * _RUN:
            verdicts += [is_settled and verdicts[-1]] * (len(ordered) - len(verdicts))
            break
    return [key for key, is_flat in zip(ordered, verdicts, strict=True) if is_flat]


def _is_flat(path: Path, size: int) -> bool:
    try:
        with open_image(path) as image:
            width, height = image.size
            if image.has_channels or (image.format == "PNG" and size > width * height + 4096):
                return False
            samples, palette = image.decode(at_least=2 * _MAX_ROWS)
    except EmbrError:
        return False
    rows = np.atleast_3d(samples)[:: max(1, len(samples) // _MAX_ROWS)]
    if palette is None and _is_black_and_white(rows):
        return True
    # A photo may have a plain ground too, so only the rest counts.
    rest = (rows != np.median(rows, axis=(0, 1))).any(axis=2)[:, 1:]
    repeated = (rows[:, 1:] == rows[:, :-1]).all(axis=2)
    if not rest.any():
        return palette is not None or not rows[..., :3].any()
    is_strokes = rest.mean() < 0.1 and len(np.unique(rows[..., 0])) <= 8
    return bool(is_strokes or repeated[rest].mean() >= _MIN_FLAT_SHARE)


def _is_black_and_white(rows: np.ndarray) -> bool:
    """But for smoothed edges or JPEG noise."""
    if rows.dtype != np.uint8 or np.ptp(rows[..., :3], axis=2).max() > 8 * (rows.shape[2] > 2):
        return False
    dark, middle, light = np.histogram(rows[..., 0], (0, 32, 224, 256))[0]
    return bool(light and middle <= min(dark, light) and middle < 0.1 * (dark + light))
