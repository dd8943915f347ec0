"""Giving labels back to photos that were renamed or moved within a folder.

A photo is read only where the sizes and times of the files leave a doubt, and a doubt that was
settled is remembered in the cache. ``Store.open`` has the last word on whether labels fit.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from embr_engine.base import cache
from embr_engine.base.errors import EmbrError
from embr_engine.base.guarded_file import fingerprint, read_if_present
from embr_engine.base.record import parse_stored
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import image_size
from embr_engine.project.migrations import FORMAT_VERSION
from embr_engine.project.photo_stamp import FileState, PhotoStamp, sample_crc32, stamp_photo
from embr_engine.project.scan import natural_order
from embr_engine.project.store import PhotoChangedError, Store, StoredDocument

# How much is decoded on the chance that a photo was both renamed and given other metadata, and
# again to list changed photos before they are opened. A photo counts as at least a megapixel.
MAX_MEGAPIXELS = 200
MAX_SAMPLED = 1000  # photos of one file size, before their times are used to narrow the search


@dataclass
class PhotoChanges:
    """Photos are named by their keys."""

    moved: list[tuple[str, str]] = field(default_factory=list)  # the old name, and the new
    without_photo: list[StoredDocument] = field(default_factory=list)
    ambiguous: list[tuple[StoredDocument, list[str]]] = field(default_factory=list)
    changed: dict[str, str] = field(default_factory=dict)  # some that ``Store.open`` will refuse
    unstamped: list[str] = field(default_factory=list)  # known by name alone: ``Store.add_stamp``
    left_tracks: bool = False  # poses of renamed frames were taken out of their tracks

    def concerning(self, keys: Sequence[str]) -> "PhotoChanges":
        """For one who looks at a few photos: all that was done, but only their open questions."""
        ambiguous = [pair for pair in self.ambiguous if set(pair[1]) & set(keys)]
        return replace(self, without_photo=[], ambiguous=ambiguous)

    def lines_on_moves(self) -> list[str]:
        return [f"{old} is now {new}, and keeps its labels." for old, new in self.moved]

    def lines_on_tracks(self) -> list[str]:
        text = "Renamed frames keep their poses, but have left their track: track them again."
        return [text] if self.left_tracks else []

    def lines_on_strays(self) -> list[str]:
        return [
            f"The labels of {stored.key} could belong to {' or '.join(keys[:5])}, as the same "
            f"photo is or was there more than once. They are kept in {stored.path}. Give the "
            "right photo its old name back."
            for stored, keys in self.ambiguous
        ] + [
            f"The labels of {stored.key} have no photo. They are kept in {stored.path}."
            for stored in self.without_photo
        ]

    def lines(self) -> list[str]:
        return [*self.lines_on_moves(), *self.lines_on_tracks(), *self.lines_on_strays()]


class _Present(BaseModel):
    pass


class _Outline(BaseModel):
    version: int = FORMAT_VERSION
    width: int
    height: int
    photo: PhotoStamp | None = None
    status: str = "new"
    objects: list[_Present] = []
    split: str | None = None
    attributes: dict[str, object] = {}

    @property
    def is_blank(self) -> bool:
        return self.status == "new" and not (self.objects or self.split or self.attributes)


@dataclass(frozen=True, eq=False)
class _Stray:
    """Labels that were made on another file than the one that now has their name, if any."""

    stored: StoredDocument
    stamp: PhotoStamp
    size: tuple[int, int]
    seen: bytes | None  # the fingerprint of the document
    saved_ns: int
    has_namesake: bool


def follow_photos(
    store: Store,
    keys: Sequence[str],
    subfolders: bool = True,
    checkpoint: Callable[[], None] = lambda: None,
) -> PhotoChanges:
    """Move each document to the one photo, among the folder's ``keys``, that it was made on."""
    findings = PhotoChanges()
    if not (documents := store.stored_documents(subfolders)):
        return findings
    search = _Search(store, keys, subfolders, checkpoint)
    strays = search.find_strays(documents, findings)
    matches = search.match(strays)
    claims = Counter(key for found in matches.values() for key in found)
    moves = {
        stray: found[0] for stray, found in matches.items() if len(found) == claims[found[0]] == 1
    }
    staying, targets = [stray for stray in strays if stray not in moves], set(moves.values())
    evicted = {stray for stray in staying if stray.has_namesake and stray.stored.key in targets}
    in_doubt = [stray for stray in staying if stray.has_namesake and stray not in evicted]
    search.list_changed(in_doubt, findings)
    search.remember()

    # All make way first, as photos may have swapped names. After a crash they are found again.
    parked = {stray: store.park(stray.stored, stray.seen) for stray in (*moves, *evicted)}
    for stray, key in moves.items():
        if stored := parked[stray]:
            findings.left_tracks |= store.assign(stored, key)
            findings.moved.append((stored.key, key))
    for stray in staying:
        if (stored := parked.get(stray, stray.stored)) is None:
            continue
        if stray in matches:
            findings.ambiguous.append((stored, sorted(matches[stray], key=natural_order)))
        elif stray in evicted or not stray.has_namesake:
            findings.without_photo.append(stored)
    findings.without_photo.sort(key=lambda stored: natural_order(stored.key))
    return findings


class _Search:
    def __init__(
        self, store: Store, keys: Sequence[str], subfolders: bool, checkpoint: Callable[[], None]
    ) -> None:
        self._store, self._checkpoint = store, checkpoint
        states = ((key, FileState.of(f"{store.folder}/{key}")) for key in keys)
        self._states = {key: state for key, state in states if state}
        self._sizes = Counter(state.size for state in self._states.values())
        self._times = Counter(state[:2] for state in self._states.values())
        self._taken: set[str] = set()  # photos whose labels are not in question
        self._cache_key = cache.cache_key("checked photos", store.folder, subfolders)
        recalled = cache.recall(self._cache_key) or {}
        self._recalled = set(recalled["facts"].tolist()) if "facts" in recalled else set()
        self._settled: set[int] = set()

    def remember(self) -> None:
        if self._settled != self._recalled:
            cache.remember(self._cache_key, {"facts": np.array(list(self._settled), np.uint64)})

    def find_strays(
        self, documents: Iterable[StoredDocument], findings: PhotoChanges
    ) -> list[_Stray]:
        strays = []
        for stored in documents:
            self._checkpoint()
            key, saved = stored.key, FileState.of(stored.path)
            state = None
            if not stored.is_parked:
                state = self._states.get(key) or FileState.of(self._store.photo_path(key))
            fact = _fact(key, state, saved)
            lacks_stamp = fact ^ 1 in self._recalled  # remembered with the last bit flipped
            if fact not in self._recalled and not lacks_stamp:
                try:
                    data = read_if_present(stored.path)
                    outline = parse_stored(_Outline, data or b"", stored.path)
                except EmbrError:  # it is reported when its photo is opened
                    outline = None
                if outline and outline.is_blank:
                    continue
                stamp = outline and outline.photo
                if outline and stamp and saved and not self._is_same_file(key, state, stamp):
                    size, seen = (outline.width, outline.height), fingerprint(data)
                    strays.append(_Stray(stored, stamp, size, seen, saved.modified_ns, bool(state)))
                    continue
                if state is None:
                    findings.without_photo.append(stored)
                    continue
                lacks_stamp = outline is not None and stamp is None
            if lacks_stamp:
                findings.unstamped.append(key)
            self._settled.add(fact ^ lacks_stamp)
            self._taken.add(key)
        return strays

    def match(self, strays: Sequence[_Stray]) -> dict[_Stray, list[str]]:
        """The photos that each could belong to, for those that have any."""
        if not strays:
            return {}
        free = [key for key in self._states if key not in self._taken]
        files = self._same_files(strays, free)
        wanted = {key for keys in files.values() for key in keys}
        kept = {
            stray.stored.key
            for stray in strays
            if stray.has_namesake
            and stray.stored.key not in wanted
            and stray in files
            and self._was_saved_again(stray)
        }
        matches = {
            stray: keys
            for stray, keys in files.items()
            if not (stray.has_namesake and stray.stored.key in kept)
        }
        named = {stray.stored.key for stray in strays if stray.has_namesake} - {
            stray.stored.key for stray in matches if stray.has_namesake
        }
        homeless = [
            stray
            for stray in strays
            if stray not in matches and (not stray.has_namesake or stray.stored.key in wanted)
        ]
        rest = [key for key in free if key not in wanted and key not in named]
        return matches | self._same_pictures(homeless, rest)

    def list_changed(self, strays: Iterable[_Stray], findings: PhotoChanges) -> None:
        left = float(MAX_MEGAPIXELS)
        for stray in strays:
            self._checkpoint()
            key = stray.stored.key
            fact = _fact("fits", self._states.get(key), stray.stamp.sha256)
            if fact not in self._recalled:
                if (left := left - _megapixels(stray.size)) < 0:
                    continue
                try:
                    self._store.check_fit(key)
                except PhotoChangedError as error:
                    findings.changed[key] = str(error)
                    continue
                except EmbrError:
                    continue
            self._settled.add(fact)

    def _is_same_file(self, key: str, state: FileState | None, stamp: PhotoStamp) -> bool:
        if state is None or state.size != stamp.size:
            return False
        is_only_one_of_its_time = self._times[state[:2]] <= 1
        if self._sizes[state.size] <= 1 or (
            state.modified_ns == stamp.modified_ns and is_only_one_of_its_time
        ):
            return True
        try:
            return self._store.facts.is_file_of(stamp, self._store.photo_path(key))
        except EmbrError:
            return True

    def _was_saved_again(self, stray: _Stray) -> bool:
        """Then the old bytes elsewhere are a backup. A similar frame is older than the labels."""
        key = stray.stored.key
        photo = self._store.photo_path(key)
        with suppress(EmbrError):
            now = stamp_photo(photo)
            is_newer = now.modified_ns >= stray.saved_ns
            if image_size(photo) == stray.size and stray.stamp.looks_like(now):
                return is_newer or now.pixels_sha256 == stray.stamp.pixels_sha256
        return False

    def _same_files(self, strays: Sequence[_Stray], keys: list[str]) -> dict[_Stray, list[str]]:
        sizes = {stray.stamp.size for stray in strays}
        keys = [key for key in keys if self._states[key].size in sizes]
        if len(keys) > len(strays) + MAX_SAMPLED:  # uncompressed frames all have one size
            times = {stray.stamp.modified_ns for stray in strays}  # which a rename keeps
            likely = [key for key in keys if self._states[key].modified_ns in times]
            if len(found := self._compare_files(strays, likely)) == len(strays):
                return found
        return self._compare_files(strays, keys)

    def _compare_files(self, strays: Sequence[_Stray], keys: list[str]) -> dict[_Stray, list[str]]:
        samples = {stray.stamp.sample_crc32 for stray in strays}
        digests = {stray.stamp.sha256 for stray in strays}
        sought, found = _fact(sorted(digests)), defaultdict(list)
        for key in keys:
            self._checkpoint()
            fact, photo = _fact(self._states[key], sought), self._store.photo_path(key)
            with suppress(EmbrError):
                is_likely = fact not in self._recalled and sample_crc32(photo) in samples
                if is_likely and (digest := photo_digest(photo)) in digests:
                    found[digest].append(key)
                else:
                    self._settled.add(fact)
        return {stray: found[stray.stamp.sha256] for stray in strays if stray.stamp.sha256 in found}

    def _same_pictures(self, strays: Sequence[_Stray], keys: list[str]) -> dict[_Stray, list[str]]:
        """The same pixels under any name, or the same picture with another suffix.

        Looking alike is not enough by itself: so does the frame after one that was deleted.
        """
        if not strays:
            return {}
        by_stem, by_pixels = defaultdict(list), defaultdict(list)
        for stray in strays:
            by_stem[_stem(stray.stored.key)].append(stray)
            by_pixels[stray.stamp.pixels_sha256 or None].append(stray)
        sizes, left = {stray.size for stray in strays}, float(MAX_MEGAPIXELS)
        sought, found = _fact(sorted(stray.stamp.sha256 for stray in strays)), defaultdict(list)
        cost = max(map(_megapixels, sizes))
        # A rename or an edit makes a file the latest changed.
        for key in sorted(keys, key=lambda key: max(self._states[key][1:3]), reverse=True):
            namesakes = by_stem.get(_stem(key), [])
            if not namesakes and (left := left - cost) < 0:
                continue
            self._checkpoint()
            fact, owners = _fact("pixels", key, self._states[key], sought), set()
            photo = self._store.photo_path(key)
            with suppress(EmbrError):
                if fact not in self._recalled and (size := image_size(photo)) in sizes:
                    now = stamp_photo(photo)
                    alike = [stray for stray in namesakes if stray.stamp.looks_like(now)]
                    alike += by_pixels.get(now.pixels_sha256, [])
                    owners = {stray for stray in alike if stray.size == size}
            for stray in owners:
                found[stray].append(key)
            if not owners:
                self._settled.add(fact)
        return dict(found)


def _fact(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest())


def _stem(key: str) -> str:
    return key.rpartition(".")[0]


def _megapixels(size: tuple[int, int]) -> float:
    return max(1, size[0] * size[1] / 1e6)
