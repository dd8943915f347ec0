"""Finding the photo that a name in an annotation file means.

A name is only ever looked up among the folder's photos, never opened, so it cannot lead outside.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from embr_engine.base.wording import first_few

LABEL_FOLDERS = {"labels", "masks", "annotations", "segmentationclass", "segmentationobject"}
# Data sets keep a photo and its labels in parallel trees that differ by one of these.
_PASSED_OVER = {"", ".", "..", "images", "jpegimages", *LABEL_FOLDERS}

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Match:
    key: str | None = None
    doubt: str | None = None  # why no photo was chosen, where some would fit
    is_partial: bool = False  # the name begins with folders that the photo's path lacks
    is_outranked: bool = False  # a photo fits, but another name has as good a claim to it


class PhotoIndex:
    """Looks photos up by name, or by name without the suffix, in any letter case or separator."""

    def __init__(self, folder: Path, keys: Iterable[str]) -> None:
        self.folder = folder
        self.keys = set(keys)
        self._whole: dict[Parts, list[str]] = defaultdict(list)
        self._ending: dict[Parts, list[str]] = defaultdict(list)
        above = _parts(f"{folder.as_posix()}/_")[:-1]
        for key in sorted(self.keys):
            for parts in (_parts(key), _parts(stem_of(key))):
                self._whole[parts].append(key)
                path = above + parts
                for start in range(len(path)):
                    self._ending[path[start:]].append(key)

    def at(self, path: Path) -> str | None:
        """The key of the photo at exactly this path."""
        absolute = Path(os.path.normpath(path))
        if not absolute.is_relative_to(self.folder):
            return None
        key = absolute.relative_to(self.folder).as_posix()
        return key if key in self.keys else None

    def find(self, name: str) -> Match:
        """The photo whose path ends with the name, or else whose key the name ends with."""
        if name in self.keys:
            return Match(name)
        parts = _parts(name)
        found = self._whole.get(parts) or self._ending.get(parts)
        is_partial = not found
        if not found:
            endings = (parts[start:] for start in range(1, len(parts)))
            found = next((self._whole[ending] for ending in endings if ending in self._whole), [])
        if len(found) > 1:
            found = [key for key in found if stem_of(key) == name] or found
        if len(found) > 1:
            return Match(doubt=f"it could mean any of the photos {first_few(found, 4)}")
        return Match(found[0], is_partial=is_partial) if found else Match()

    def find_all(self, names: Sequence[str]) -> list[Match]:
        """As ``find``, except that train/a.jpg and val/a.jpg cannot both mean the photo a.jpg."""
        matches = [self.find(name) for name in names]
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


def _parts(name: str) -> Parts:
    # macOS stores accents apart from their letters.
    *folders, last = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    # A real path has far fewer, and the look-up grows with their square.
    return *(part for part in folders[-64:] if part not in _PASSED_OVER), last
