"""Which photos are for training and which for validation: as imported, or by a seeded share."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

TRAIN, VAL, TEST = "train", "val", "test"
DEFAULT_VAL_SHARE = 0.2

_WORD = r"(train|val|test)(?:ing|id|idation)?(?:[-_ ]?(?:set|dev|data))?[-_ ]?\d*"
_FOLDER = re.compile(rf"(?:obj_|labels?[-_]|images?[-_])?{_WORD}(?:[-_](?:labels?|images?))?")
_IN_NAME = re.compile(rf"(?<![a-z]){_WORD}(?![a-z])")
_LAST_NUMBER = re.compile(r"[0-9]{1,18}(?=[^0-9]*$)")
_GOLDEN_STEP = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


def split_of_folders(folders: Iterable[str]) -> str | None:
    """By the last folder that has a split's name, such as ``valid`` or ``train2017``."""
    found = [match[1] for name in folders if (match := _FOLDER.fullmatch(name.casefold()))]
    return found[-1] if found else None


def split_of_name(stem: str) -> str | None:
    """Of a file such as ``instances_val2017``."""
    found = set(_IN_NAME.findall(stem.casefold()))
    return found.pop() if len(found) == 1 else None


def assign_splits(
    imported: Mapping[str, str | None], videos: Mapping[str, str], share: float, notes: Counter[str]
) -> dict[str, str]:
    """A split for each key. ``videos`` names the video of each key that is a frame.

    A photo's side follows from its name alone, so adding photos moves no other. Only where that
    leaves one side empty is the photo or video that came nearest moved over.
    """
    splits = {key: split for key, split in imported.items() if split}
    given = set(splits.values())
    # Photos that are all of one split are not divided yet, whatever their folder is called.
    is_undivided = len(given) == 1 and len(splits) == len(imported)
    if share and len(imported) > 1 and (is_undivided or VAL not in given):
        splits = {
            key: split for key, split in splits.items() if not is_undivided and split != TRAIN
        }
    free = [key for key in imported if key not in splits]
    splits |= {key: VAL if _draw(videos.get(key, key)) < share else TRAIN for key in free}
    sides = [split for split in splits.values() if split in (TRAIN, VAL)]
    if share and free and len(sides) > len(set(sides)) == 1:
        splits |= _nearest_moved(free, sides, videos, share, notes)
    note = "Photos that left their imported split, as training or validation would have had none"
    notes[note] += sum(split not in (None, splits[key]) for key, split in imported.items())
    return splits


def _draw(name: str) -> float:
    """Evenly from 0 to 1, and the same in every run.

    Names that differ in their last number step by the golden ratio, which spreads a series far
    more evenly than chance, so that even a few dozen photos come close to the share.
    """
    match = _LAST_NUMBER.search(name)
    number, rest = (
        (int(match[0]), f"{name[: match.start()]}#{name[match.end() :]}") if match else (0, name)
    )
    digest = hashlib.sha256(rest.encode(errors="backslashreplace")).digest()
    return ((int.from_bytes(digest[:8]) + number * _GOLDEN_STEP) % 2**64 >> 16) / 2**48


def _nearest_moved(
    keys: list[str],
    sides: list[str],
    videos: Mapping[str, str],
    share: float,
    notes: Counter[str],
) -> dict[str, str]:
    groups = defaultdict(list)
    for key in keys:
        groups[videos.get(key, key)].append(key)
    lacking = TRAIN if VAL in sides else VAL
    if len(groups) > 1 or len(sides) > len(keys):
        nearest = (min if lacking == VAL else max)(groups, key=_draw)
        return dict.fromkeys(groups[nearest], lacking)
    count = min(max(round(share * len(keys)), 1), len(keys) - 1)
    notes["Last frames of the only video, taken for validation"] += count
    return dict.fromkeys(keys[:-count], TRAIN) | dict.fromkeys(keys[-count:], VAL)
