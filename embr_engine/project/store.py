"""A folder's annotations on disk: one JSON document a photo, and the list of classes.

    for key in open_folder(store := Store(folder)).keys:
        file = store.open(key)           # UnreadableError: offer store.set_aside(key)
        file.save(edit(file.document))   # ConflictError: file.save_copy(...), then open again

Any other EmbrError from ``save`` is a failed write: nothing changed on disk, so try again.
Every method may be called from any thread.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import write_atomically
from embr_engine.base.guarded_file import (
    MAX_MEGABYTES,
    can_write_in,
    fingerprint,
    free_name_beside,
    locked,
    read_if_present,
)
from embr_engine.base.record import UnreadableError, first_fault, parse_stored
from embr_engine.imaging.clips import frame_at
from embr_engine.imaging.image import is_image_name
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.photo_stamp import FileState, PhotoFacts, PhotoStamp, stamp_photo
from embr_engine.project.places import remembered_places
from embr_engine.project.scan import ANNOTATIONS_FOLDER, walk
from embr_engine.project.serialising import Serialiser
from embr_engine.project.summary import Summary

CLASSES_KEY = "classes"  # the class list is stored as if it were the document of this photo
_PARKED = "unmatched"
_DOCUMENT_NAME = re.compile(rf"(.+?)(\.{_PARKED}-[0-9-]+)?\.json", re.DOTALL)


class ConflictError(EmbrError):
    """Another window or an import saved the document after it was opened here."""


class PhotoChangedError(UnreadableError):
    """The photo was replaced, turned or edited after it was labelled."""

    can_keep = False  # it has the same size, so ``Store.keep_labels`` may be offered


class UnmatchedError(EmbrError):
    """Which labels are this photo's is not known until renamed photos have been followed."""


class StoredDocument(NamedTuple):
    key: str  # of the photo that it was last known to belong to
    path: Path
    is_parked: bool = False  # it had to give that name up, and waits for its photo

    @property
    def file_key(self) -> str:
        """What ``Store.read`` finds it by, even if it is parked."""
        folder, slash, _ = self.key.rpartition("/")
        return folder + slash + self.path.name.removesuffix(".json")


class DocumentFile:
    """One photo's document, and the right to replace the version that was read, but no other.

    The photo's stamp is added on writing and taken off on reading, so that saving a document
    leaves it equal to what is read back.
    """

    def __init__(
        self,
        photo: Path,
        path: Path,
        document: Document,
        seen: bytes | None,
        stamp: PhotoStamp | None = None,
    ) -> None:
        self.photo = photo
        self.path = path
        self.document = document  # as last read or saved
        self._seen, self._stamp = seen, stamp
        self._opened_on = FileState.of(photo)
        self._serialiser = Serialiser()

    @property
    def lacks_stamp(self) -> bool:
        return self._seen is not None and self._stamp is None

    def save(self, document: Document) -> None:
        data = self.serialise(document)
        with locked(self.path):
            try:
                is_ours = self._is_as_read(read_if_present(self.path))
            except UnreadableError:
                is_ours = False
            if not is_ours:
                raise ConflictError(
                    f"The annotations of {self.photo.name} were changed elsewhere, "
                    "perhaps by another window or an import, after they were opened here."
                )
            write_atomically(self.path, data)
            self.document, self._seen = document, fingerprint(data)

    def save_copy(self, document: Document, reason: str = "conflict") -> Path:
        """Keep a version under a new name beside the document, and return where."""
        data = self.serialise(document)
        with locked(self.path):
            kept = free_name_beside(self.path, reason)
            write_atomically(kept, data)
        return kept

    def _is_as_read(self, data: bytes | None) -> bool:
        """Whether the file is gone, or is unchanged but for a stamp that was added meanwhile."""
        if data is None or fingerprint(data) == self._seen:
            return True
        stored = parse_stored(Document, data, self.path)
        return stored.model_copy(update={"photo": None}) == self.document

    def serialise(self, document: Document) -> bytes:
        # Otherwise the work would be "saved" into a new, empty folder of the old name.
        if not (os.path.isdir(self.photo.parent) or frame_at(self.photo)):  # noqa: PTH112
            raise EmbrError(f"Cannot save: {self.photo.parent} was moved or disconnected.")
        stamped = document.model_copy(update={"photo": self._stamped()})
        return serialised(stamped, self.path, self._serialiser)

    def _stamped(self) -> PhotoStamp | None:
        """Made at the first save, as that means decoding the photo."""
        if self._stamp is None and (opened := self._opened_on):
            now = None
            with suppress(EmbrError):
                now = stamp_photo(self.photo)
            if now and (now.size, now.modified_ns) != (opened.size, opened.modified_ns):
                # The work was done on a file that is gone, so the new one must not vouch for it.
                now = PhotoStamp(size=opened.size, modified_ns=opened.modified_ns)
            self._stamp = now
        return self._stamp


def is_class_list(key: str) -> bool:
    return key.rpartition("/")[2] == CLASSES_KEY


def serialised(
    stored: Document | ClassList, path: Path, serialiser: Serialiser | None = None
) -> bytes:
    """Edits are made without validation, and what cannot be read back must not be written."""
    try:
        if isinstance(stored, Document):
            data = (serialiser or Serialiser()).dump(stored) + b"\n"
        else:
            ClassList.model_validate_json(data := stored.model_dump_json(indent=1).encode() + b"\n")
    except ValidationError as error:
        raise EmbrError(f"Cannot save {path}: {first_fault(error)}.") from error
    if len(data) > MAX_MEGABYTES * 1e6:
        raise EmbrError(f"Cannot save {path}: past the limit of {MAX_MEGABYTES} MB.")
    return data


class Store:
    """The annotations of the photos in and below ``folder``. Creates nothing until a save.

    A document lies in ``embr-annotations`` in its photo's own directory, so it is found whichever
    folder above is opened. ``annotations``, or a place given to ``remember_place``, stands in for
    a read-only folder; documents beside the photos are then read until the place has its own.
    """

    def __init__(self, folder: Path | str, annotations: Path | str | None = None) -> None:
        self.folder = Path(folder).resolve()
        self._places = remembered_places()
        if annotations is not None:
            self._places = {self.folder: Path(annotations).resolve()}
        # Where each key's document is, if at all, after moves that could not be written.
        self._redirects: dict[str, Path | None] = {}
        # While documents may yet move: only those open that were made on their photo's very file.
        self.awaits_moves = False
        self.facts = PhotoFacts()

    @property
    def is_writable(self) -> bool:
        """If not, offer ``suggested_place``, call ``remember_place`` and make a new store."""
        return can_write_in(self.document_path(CLASSES_KEY).parent)

    def of_folder(self, folder: Path) -> "Store":
        """The store of a folder above or below, which finds documents in the same places."""
        other = copy(self)
        other.folder, other._redirects = folder, {}
        return other

    def photo_path(self, key: str) -> Path:
        return self.folder / key

    def document_path(self, key: str) -> Path:
        if self._places:
            photo = self.photo_path(key)
            for folder in photo.parents:
                if folder in self._places:
                    return self._places[folder] / f"{photo.relative_to(folder)}.json"
        return self._path_beside(key)

    def open(self, key: str) -> DocumentFile:
        """The photo's document, or a new, empty one. Refuses labels made on another picture."""
        return self._open(key, is_trusted=False, may_move=self.awaits_moves)

    def check_fit(self, key: str) -> None:
        """Raise as ``open`` will, once no document is to move."""
        self._open(key, is_trusted=False)

    def keep_labels(self, key: str) -> None:
        """Declare that the labels fit the photo as it is now."""
        file = self._open(key, is_trusted=True)
        file.save(file.document)

    def add_stamp(self, key: str) -> None:
        """Tie an older document to its photo as that is now. Does nothing where it is read-only.

        Nor is it copied to another place: the copy would hide later changes to the original.
        """
        path = self.document_path(key)
        if key not in self._redirects and os.access(path, os.W_OK) and can_write_in(path.parent):
            with suppress(EmbrError):  # it is reported when its photo is opened
                file = self.open(key)
                if file.lacks_stamp:
                    file.save(file.document)

    def summary(self, key: str) -> Summary:
        """Quick, and never raises: a document that cannot be read has a ``problem``."""
        try:
            path, data = self.read(key)
            return Summary() if data is None else Summary.parse(data, path)
        except EmbrError as error:
            return Summary(problem=str(error))

    def set_aside(self, key: str) -> Path:
        """Rename an unreadable document, so that the photo starts afresh. Returns where it is."""
        return self.set_aside_stored(StoredDocument(key, self._read_path(key)))

    def set_aside_stored(self, stored: StoredDocument) -> Path:
        """Stop looking for a document's photo. Returns where the document is kept."""
        with locked(self.document_path(stored.key)):
            return self._vacate(stored, "set-aside")

    def stored_documents(self, subfolders: bool = True) -> list[StoredDocument]:
        """All that count, whether or not their photos exist. Reads none."""
        found: dict[object, StoredDocument] = {}
        for prefix, directory in self._directories(subfolders):
            with suppress(OSError):
                for name in sorted(os.listdir(directory)):  # noqa: PTH208
                    match = _DOCUMENT_NAME.fullmatch(name)
                    if match and is_image_name(match[1]):
                        stored = StoredDocument(prefix + match[1], directory / name, bool(match[2]))
                        found[prefix + name] = stored
        return list(found.values())

    def park(self, stored: StoredDocument, seen: bytes | None) -> StoredDocument | None:
        """Free a document's name for another. None if it has changed since it was ``seen``."""
        if stored.is_parked:
            return stored
        try:
            with locked(self.document_path(stored.key)):
                if fingerprint(read_if_present(stored.path)) != seen:
                    return None
                return StoredDocument(stored.key, self._vacate(stored, _PARKED), True)
        except EmbrError:
            self._redirects[stored.key] = None
            return stored

    def assign(self, stored: StoredDocument, key: str) -> bool:
        """Make a parked document that of ``key``. Returns whether any pose left a track.

        A track knows its frames by name, and would give this one another frame's pose.
        """
        path, was_tracked = self.document_path(key), False
        try:
            if not stored.is_parked:
                raise EmbrError(f"Cannot move {stored.path}.")
            with locked(path):
                if (data := read_if_present(stored.path)) is None:
                    return False  # another EMBR was quicker
                document = parse_stored(Document, data, stored.path)
                for pose in document.poses:
                    if pose.track is not None and key != stored.key:
                        document = document.with_object(pose.model_copy(update={"track": None}))
                        was_tracked = True
                if was_tracked:
                    write_atomically(stored.path, document.model_dump_json().encode() + b"\n")
                if path.exists() and self.summary(key) != Summary():
                    path.rename(free_name_beside(path, _PARKED))
                shutil.move(stored.path, path)
                self._redirects.pop(key, None)
        except EmbrError:
            self._redirects[key] = stored.path
        return was_tracked

    def classes(self) -> ClassList:
        path, data = self.read(CLASSES_KEY)
        return ClassList() if data is None else parse_stored(ClassList, data, path)

    def update_classes(self, change: Callable[[ClassList], ClassList]) -> ClassList:
        """Apply ``change`` to the list as it is on disk now, so that no window undoes another's."""
        path = self.document_path(CLASSES_KEY)
        with locked(path):
            changed = change(self.classes())
            write_atomically(path, serialised(changed, path))
        return changed

    def class_lists(self) -> list[str]:
        """The keys of this folder's list, and of those of subfolders that were opened alone."""
        keys = (prefix + CLASSES_KEY for prefix, _ in self._directories(subfolders=True))
        return [key for key in dict.fromkeys(keys) if self._read_path(key).exists()]

    def rewrite(self, key: str, change: Callable[[bytes | None], bytes | None]) -> None:
        """Change a stored file's content under its lock. None stands for no file."""
        path = self.document_path(key)
        with locked(path):
            old = self.read(key)[1]
            if (new := change(old)) is None:
                path.unlink(missing_ok=True)
            elif new != old:
                write_atomically(path, new)

    def place_to_keep(self, name: str) -> Path:
        """Where to write a file that belongs with the classes, such as a learned model."""
        return self.document_path(CLASSES_KEY).with_name(name)

    def find_kept(self, name: str) -> Path | None:
        """That file, or the one beside the photos if the place has none yet."""
        paths = self.place_to_keep(name), self._path_beside(CLASSES_KEY).with_name(name)
        return next(filter(os.path.isfile, paths), None)

    def _path_beside(self, key: str) -> Path:
        directory, _, name = key.rpartition("/")
        return self.folder.joinpath(directory, ANNOTATIONS_FOLDER, f"{name}.json")

    def _open(self, key: str, is_trusted: bool, may_move: bool = False) -> DocumentFile:
        photo = self.photo_path(key)
        width, height = self.facts.size(photo)
        path, data = self.read(key)
        if data is None:
            stamp, document = None, Document(width=width, height=height)
        else:
            document = parse_stored(Document, data, path)
            stamp, document = document.photo, document.model_copy(update={"photo": None})
        is_unlabelled = document.status == "new" and not (document.objects or document.attributes)
        if may_move and (is_unlabelled or (stamp and not self.facts.is_file_of(stamp, photo))):
            raise UnmatchedError("EMBR is still looking for renamed photos. Try again in a moment.")
        if is_unlabelled:  # nothing in it depends on the picture
            stamp, document = None, document.model_copy(update={"width": width, "height": height})
        if document.shape != (height, width):
            raise PhotoChangedError(
                f"{photo} is now {width}×{height}, but its annotations were made at "
                f"{document.width}×{document.height}. They are kept in {path}."
            )
        if is_trusted:
            stamp = None
        elif stamp and not self.facts.is_file_of(stamp, photo):
            if not stamp.looks_like(now := stamp_photo(photo)):
                error = PhotoChangedError(
                    f"{photo} was replaced, rotated or edited after it was labelled, so its labels "
                    f"may no longer fit. They are kept in {path}. Put the old photo back, or keep "
                    "the labels or set them aside in EMBR’s window."
                )
                error.can_keep = True
                raise error
            stamp = now
        if self._places or key in self._redirects:  # it is not saved where it was read
            path = self.document_path(key)
        return DocumentFile(photo, path, document, fingerprint(data), stamp)

    def _vacate(self, stored: StoredDocument, reason: str) -> Path:
        """Call it with the lock held. A document in a read-only folder can only be outranked."""
        own, beside = self.document_path(stored.key), self._path_beside(stored.key)
        kept = free_name_beside(own, reason)
        if stored.path.parent == own.parent:
            stored.path.rename(kept)
        else:
            write_atomically(kept, stored.path.read_bytes())
        if own != beside and beside.exists() and not own.exists():
            write_atomically(own, Document(width=1, height=1).model_dump_json().encode())
        return kept

    def _directories(self, subfolders: bool) -> Iterator[tuple[str, Path]]:
        """Each that may hold documents, after those that it outranks, and its keys' prefix."""
        for prefix, entries in walk(self.folder) if subfolders else [("", [])]:
            if not prefix or any(entry.name == ANNOTATIONS_FOLDER for entry in entries):
                yield prefix, self.folder / prefix / ANNOTATIONS_FOLDER
        inner = [path for path in self._places if subfolders and self.folder in path.parents]
        for start in ("", *(f"{path.relative_to(self.folder).as_posix()}/" for path in inner)):
            place = self.document_path(start + CLASSES_KEY).parent
            if place != self._path_beside(start + CLASSES_KEY).parent and place.is_dir():
                for prefix, _ in walk(place) if subfolders else [("", [])]:
                    if self.document_path(start + prefix + CLASSES_KEY).parent == place / prefix:
                        yield start + prefix, place / prefix

    def _read_path(self, key: str) -> Path:
        path = self.document_path(key)
        return path if os.path.lexists(path) else self._path_beside(key)

    def read(self, key: str) -> tuple[Path, bytes | None]:
        """A stored file as it is, and where it was found."""
        path = self.document_path(key)
        if key in self._redirects:
            moved = self._redirects[key]
            return (moved, read_if_present(moved)) if moved else (path, None)
        data = read_if_present(path)
        if data is None and self._places:
            path = self._path_beside(key)
            data = read_if_present(path)
        return path, data
