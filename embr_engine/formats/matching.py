"""Finding the photo that a name in an annotation file means.

A name is only ever looked up among the folder's photos, never opened, so it cannot lead outside.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from embr_engine.base.wording import first_few
from embr_engine.formats.splits import split_of_folders

LABEL_FOLDERS = {"labels", "masks", "annotations", "segmentationclass", "segmentationobject"}
# Data sets keep a photo and its labels in parallel trees that differ by one of these.
_PASSED_OVER = {"", ".", "..", "images", "jpegimages", *LABEL_FOLDERS}
_ROLE = re.compile(r"^(?:image|label)s?[-_]|[-_](?:image|label)s?$")

# What Label Studio puts before the name of an uploaded photo.
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?(?:-|__)|\d+__)+")
_NOT_UPLOADED = re.compile(r"[^-\w.]")  # what it drops from that name
_MAX_NAMESAKES = 100  # past this, weighing each for each name would cost their square

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Match:
    key: str | None = None
    doubt: str | None = None  # why no photo was chosen, where some would fit
    is_partial: bool = False  # the name begins with folders that the photo's path lacks
    is_outranked: bool = False  # a photo fits, but another name has as good a claim to it


@dataclass(frozen=True)
class Hint:
    """Where some labels lie, which tells ``train/a.jpg`` from ``val/a.jpg``."""

    folder: Path  # that their names start from
    split: str | None = None


class PhotoIndex:
    """Looks photos up by name, or by name without the suffix, in any letter case or separator."""

    def __init__(self, folder: Path, keys: Iterable[str]) -> None:
        self.folder = folder
        self.keys = set(keys)
        self._start = os.path.normcase(folder / "_")[:-1]
        self._whole: dict[Parts, list[str]] = defaultdict(list)
        self._ending: dict[Parts, list[str]] = defaultdict(list)
        self._above = _parts(f"{folder.as_posix()}/_")[:-1]
        for key in sorted(self.keys):
            for parts in (_parts(key), _parts(stem_of(key))):
                self._whole[parts].append(key)
                for start in range(1, len(parts)):
                    self._ending[parts[start:]].append(key)

    def at(self, path: Path | str) -> str | None:
        """The key of the photo at exactly this path."""
        absolute = os.path.normpath(path)
        if not os.path.normcase(absolute).startswith(self._start):
            return None
        key = absolute[len(self._start) :].replace(os.sep, "/")
        return key if key in self.keys else None

    def find(self, name: str, hint: Hint | None = None) -> Match:
        """The photo whose path ends with the name, or else whose key the name ends with.

        Failing that, the name is tried without what an upload or an address adds to it.
        """
        if name in self.keys:
            return Match(name)
        found, is_partial = self._fitting(name)
        if not found:
            found, is_partial = self._fitting_upload(name), True
        if hint and found:
            found = self._nearest(found, name, hint)
        if len(found) > 1:
            found = [key for key in found if stem_of(key) == name] or found
        if len(found) > 1:
            return Match(doubt=f"it could mean any of the photos {first_few(found, 4)}")
        return Match(found[0], is_partial=is_partial) if found else Match()

    def _fitting(self, name: str) -> tuple[list[str], bool]:
        parts = _parts(name)
        if found := self._whole.get(parts) or self._ending_with(parts):
            return found, False
        endings = (parts[start:] for start in range(1, len(parts)))
        return next((self._whole[ending] for ending in endings if ending in self._whole), []), True

    def _ending_with(self, parts: Parts) -> list[str]:
        """The photos whose full paths do, with the folders above the one that was opened."""
        starts = (n for n in range(1, len(parts)) if parts[:n] == self._above[-n:])
        found = [self._ending.get(parts), *(self._whole.get(parts[n:]) for n in (0, *starts))]
        lists = list(filter(None, found))
        if len(lists) == 1:  # a copy for each name would cost the square of its namesakes
            return lists[0]
        return sorted(key for keys in lists for key in keys[:_MAX_NAMESAKES])

    def _fitting_upload(self, name: str) -> list[str]:
        path, _, query = name.partition("?")
        path = unquote(query.removeprefix("d=") if query.startswith("d=") else path)
        folder, _, last = path.replace("\\", "/").rpartition("/")
        bare = _UPLOAD_PREFIX.sub("", last)
        originals = self._before_upload.get(_parts(bare)[-1], [])[:_MAX_NAMESAKES]
        tries = [[f"{folder}/{last}"], [f"{folder}/{bare}"], [f"{folder}/{n}" for n in originals]]
        for names in tries + [[bare], originals] * (bare != last):
            if found := [key for each in names for key in self._fitting(each)[0][:_MAX_NAMESAKES]]:
                return found
        return []

    @cached_property
    def _before_upload(self) -> dict[str, list[str]]:
        """The photos' names and stems that an upload changes, by what it makes of them."""
        names = defaultdict(list)
        for name in sorted({parts[-1] for parts in self._whole}):
            if (uploaded := _NOT_UPLOADED.sub("", name.strip().replace(" ", "_"))) != name:
                names[uploaded].append(name)
        return names

    def _nearest(self, keys: list[str], name: str, hint: Hint) -> list[str]:
        """Of photos with one name, those in folders named like the labels' own."""
        if len(keys) == 1:
            return keys
        parts = _parts(f"{hint.folder.as_posix()}/{name}")
        for start in range(len(parts) - len(_parts(name))):
            if alike := self._ending_with(parts[start:]):
                return alike
        if len(keys) > _MAX_NAMESAKES:
            return keys
        in_split = [key for key in keys if split_of_folders(key.split("/")[:-1]) == hint.split]
        return in_split if hint.split and in_split else keys

    def find_all(self, names: Sequence[str], hint: Hint | None = None) -> list[Match]:
        """As ``find``, except that train/a.jpg and val/a.jpg cannot both mean the photo a.jpg."""
        matches = [self.find(name, hint) for name in names]
        rivals: dict[str | None, set[Parts]] = defaultdict(set)
        for name, match in zip(names, matches, strict=True):
            rivals[match.key].add(_parts(name))
        return [
            Match(
                doubt=f"labels from another folder fit the photo {match.key} at least as well",
                is_outranked=True,
            )
            if match.is_partial and len(rivals[match.key]) > 1
            else match
            for match in matches
        ]


def stem_of(key: str) -> str:
    """``sub/a`` for ``sub/a.jpg``."""
    return key.rpartition(".")[0]


def suffix_of(key: str) -> str:
    """``.jpg`` for ``sub/a.jpg``."""
    return key[key.rfind(".") :]


def _parts(name: str) -> Parts:
    # macOS stores accents apart from their letters.
    *folders, last = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    # A real path has far fewer, and the look-up grows with their square.
    return *(_without_role(part) for part in folders[-64:] if part not in _PASSED_OVER), last


@lru_cache(maxsize=256)
def _without_role(folder: str) -> str:
    """``train_images`` and ``train_labels`` are parallel too."""
    return _ROLE.sub("", folder) or folder
