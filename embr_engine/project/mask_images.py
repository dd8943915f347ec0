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
_MASK_ENDING = re.compile(rf"[-_. ](?:cp_)?(?:{_MASK_WORDS})[-_. ]?\d*$", re.IGNORECASE)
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


def is_photo_name(path: str) -> bool:
    """Whether its folder is named for photos, and nothing further in for masks."""
    *folders, name = path.split("/")
    in_folder = any(_PHOTO_WORD.search(_spaced(folder)) for folder in folders)
    return in_folder and not (_mask_folder("/".join(folders)) or has_mask_word(name))


def without_mask_ending(stem: str) -> str:
    """``a`` for ``a_mask`` or ``a-seg-2``."""
    return stem[: ending.start()] if (ending := _MASK_ENDING.search(stem)) else stem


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
    places = [key.rpartition(".")[0].rpartition("/") for key in keys]
    of_photos = {name for path, _, name in places if _parents_of(path, _PHOTO_WORD)}
    for key, (path, slash, name) in zip(keys, places, strict=True):
        suffix, word = key.rpartition(".")[2], _MASK_WORD.search(name.casefold())
        # A folder of any name, such as "nuclei", that repeats the names in "images".
        is_parallel = name in of_photos and not _parents_of(path, _PHOTO_WORD)
        is_twin = (is_parallel or path + slash + name in lossy) and not _is_lossy(suffix)
        signs = _mask_folder(path), word and word[0], is_twin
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
        verdicts.append(is_flat(folder / key))
        is_settled = len(verdicts) >= _RUN and len(set(verdicts[-_RUN:])) == 1
        if is_settled or len(verdicts) >= 10 * _RUN:
            verdicts += [is_settled and verdicts[-1]] * (len(ordered) - len(verdicts))
            break
    return [key for key, verdict in zip(ordered, verdicts, strict=True) if verdict]


def is_flat(path: Path) -> bool:
    """Whether an image's content is that of a mask. False if it cannot be read."""
    try:
        with open_image(path, may_be_stack=True) as image:
            (width, height), size = image.size, path.stat().st_size
            if image.has_channels or (image.format == "PNG" and size > width * height + 4096):
                return False
            samples, palette = image.decode(at_least=2 * _MAX_ROWS)
    except EmbrError:
        return False
    rows = np.atleast_3d(samples)[:: max(1, len(samples) // _MAX_ROWS)]
    if palette is None and _is_one_colour_on_black(rows):
        return True
    # A photo may have a plain ground too, so only the rest counts.
    rest = (rows != np.median(rows, axis=(0, 1))).any(axis=2)[:, 1:]
    repeated = (rows[:, 1:] == rows[:, :-1]).all(axis=2)
    if not rest.any():
        return palette is not None or not rows[..., :3].any()
    is_strokes = rest.mean() < 0.1 and len(np.unique(rows[..., 0])) <= 8
    return bool(is_strokes or repeated[rest].mean() >= _MIN_FLAT_SHARE)


def _is_one_colour_on_black(rows: np.ndarray) -> bool:
    """But for smoothed edges or JPEG noise."""
    if rows.dtype != np.uint8:
        return False
    pixels = rows[..., : 3 if rows.shape[2] > 2 else 1].astype(np.int16)
    brightness = pixels.max(axis=2)
    if (peak := brightness.max()) < 100:
        return False
    colour = np.median(pixels[brightness > peak / 2], axis=0)
    dark = np.count_nonzero(brightness < 32)
    light = np.count_nonzero(np.abs(pixels - colour).max(axis=2) < (32 if peak > 250 else 12))
    rest = brightness.size - dark - light
    return bool(rest <= min(dark, light) and rest < 0.1 * brightness.size)
