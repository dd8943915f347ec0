"""Finding the photos of a folder. A photo's key is its POSIX path relative to the folder."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.base.outputs import CARDS_SUFFIX, RECORD_NAME, read_record
from embr_engine.base.record import Record, parse_stored
from embr_engine.imaging.clips import clip_in, is_tiff_name, photos_of
from embr_engine.imaging.image_names import (
    is_image_name,
    is_unsupported_name,
    log_unsupported,
    unsupported_message,
)
from embr_engine.imaging.video import FRAMES_SUFFIX, MANIFEST
from embr_engine.project.mask_images import find_masks
from embr_engine.project.places import remembered_places

ANNOTATIONS_FOLDER = "embr-annotations"

_SKIPPED_FOLDERS = {
    ANNOTATIONS_FOLDER,
    "__MACOSX",
    "@eaDir",  # Synology's thumbnails
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
    # labelme's converters draw the labels over copies of the photos.
    *(
        f"{kind}Visualization"
        for kind in ("SegmentationClass", "SegmentationObject", "Annotations")
    ),
}
_NUMBER = re.compile(r"([0-9]+)")

EXPORT_LIST = ".embr-export.json"  # earlier versions wrote it, with no digests
EXPORT_LISTS = EXPORT_LIST, RECORD_NAME
EXPORT_JOB = "export"


def find_photos(
    folder: Path | str,
    on_problem: Callable[[str], None] | None = None,
    on_unsupported: Callable[[str], None] | None = None,
) -> list[str]:
    """The keys of all photos in and below ``folder``, in natural order.

    A stack, or a video that has been opened, gives its frames.
    Masks of other photos are left out, and so are images that an export wrote, unless there are no
    others. ``on_problem`` hears of each subfolder that cannot be read, and ``on_unsupported`` of
    each picture, such as a RAW file, whose format EMBR does not read. Without it, those are logged.
    """

    def is_wanted(name: str) -> bool:
        return is_image_name(name) or name in (*EXPORT_LISTS, MANIFEST) or is_unsupported_name(name)

    exported: set[str] = set()
    photos, videos = [], []
    for key in find_files(Path(folder), is_wanted, on_problem):
        name = key.rpartition("/")[2]
        if is_image_name(name):
            photos.append(key)
        elif name == MANIFEST:
            videos.append(key.removesuffix(name))
        elif name in EXPORT_LISTS:
            prefix = key.removesuffix(name)
            with suppress(EmbrError):  # at worst some masks show as photos
                exported.update(prefix + each for each in exported_files(Path(folder, prefix)))
        elif on_unsupported:
            on_unsupported(unsupported_message(key))
        else:
            log_unsupported(Path(folder, key))
    photos = [key for key in photos if key not in exported] or photos
    masks = find_masks(Path(folder), photos)
    masks -= _labelled(Path(folder), masks)
    photos = [key for key in photos if key not in masks]
    return with_frames(Path(folder), photos, videos, on_problem)


def with_frames(
    folder: Path,
    keys: list[str],
    videos: Iterable[str] = (),
    on_problem: Callable[[str], None] | None = None,
) -> list[str]:
    """With each stack's frames in its place, and those of the videos that have these prefixes.

    A stack that was labelled as one photo stays as well.
    """
    stacks, frames = set(), set[str]()
    for key in filter(is_tiff_name, keys):
        if (paths := photos_of(folder / key, on_problem)) != [folder / key]:
            frames.update(f"{key}{FRAMES_SUFFIX}/{path.name}" for path in paths)
            prefix, name = key[: key.rfind("/") + 1], key.rpartition("/")[2]
            if name not in _documented(folder / prefix):
                stacks.add(key)
    for prefix in {"", *videos}:
        if clip := clip_in(directory := Path(os.path.abspath(folder / prefix))):  # noqa: PTH100
            frames.update(prefix + name for name in clip.names(_documented(directory)))
    if not frames:
        return keys
    return sorted(frames.union(keys) - stacks, key=natural_order)


def _documented(directory: Path) -> set[str]:
    """The names of its photos that have a document, beside them or in another place."""
    directory, names = directory.resolve(), set[str]()
    places = [
        place / directory.relative_to(photos)
        for photos, place in remembered_places().items()
        if directory.is_relative_to(photos)
    ]
    for place in (directory / ANNOTATIONS_FOLDER, *places):
        with suppress(OSError):
            names.update(path.stem for path in place.iterdir())
    return names


def _labelled(folder: Path, keys: set[str]) -> set[str]:
    """The images that have a document, in the folders of these keys: somebody worked on them."""
    labelled: set[str] = set()
    for prefix in {key[: key.rfind("/") + 1] for key in keys}:
        with suppress(OSError):
            documents = (folder / prefix / ANNOTATIONS_FOLDER).iterdir()
            labelled.update(prefix + path.stem for path in documents)
    return labelled


def find_files(
    folder: Path, wanted: Callable[[str], bool], on_problem: Callable[[str], None] | None = None
) -> list[str]:
    """The relative POSIX paths of the files whose names are wanted, in natural order.

    The cards that a command wrote are left out: they are neither photos nor anyone's labels.
    """
    found, cards = [], set[str]()
    for prefix, entries in walk(folder, on_problem):
        if any(entry.name.endswith(CARDS_SUFFIX) for entry in entries):
            with suppress(EmbrError):
                names = read_record(folder / prefix)
                cards.update(prefix + name for name in names if f"{CARDS_SUFFIX}/" in name)
        for entry in entries:
            with suppress(OSError):  # a link that leads in a circle
                if entry.is_file() and wanted(entry.name) and prefix + entry.name not in cards:
                    found.append(prefix + entry.name)
    return sorted(found, key=natural_order)


def walk(
    folder: Path, on_problem: Callable[[str], None] | None = None
) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
    """Each directory that may hold photos, once: what its keys start with, and its entries."""
    # With the folders above it counted as seen, a link upwards cannot bring in their content.
    seen = set(folder.resolve().parents)
    waiting = deque([""])
    while waiting:
        prefix = waiting.pop()
        directory = folder / prefix
        if (real := directory.resolve()) in seen:
            continue
        seen.add(real)
        try:
            with naming_failures("open the folder", directory):
                entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except EmbrError as error:
            if not prefix:
                raise
            if on_problem:
                on_problem(str(error))
            continue
        yield prefix, entries
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir() and entry.name[0] != "." and entry.name not in _SKIPPED_FOLDERS:
                    # Links go last, so that a folder is known by its own name where it has one.
                    add = waiting.appendleft if entry.is_symlink() else waiting.append
                    add(f"{prefix}{entry.name}/")


def natural_order(key: str) -> tuple[str, str, str]:
    """A sort key: img2 before img10, any letter case, and a folder's files before its folders."""
    padded = _NUMBER.sub(lambda number: number[0].zfill(24), key.casefold())
    folder, _, name = padded.rpartition("/")
    return folder.replace("/", "\0"), name, key


class _ExportList(Record):
    version: Literal[1] = 1
    files: tuple[str, ...]  # percent-encoded, because a file's name need not be valid Unicode


def exported_files(folder: Path) -> set[str]:
    """POSIX paths relative to ``folder``."""
    recorded = read_record(folder).items()
    exported = {name for name, written in recorded if written.job.startswith(EXPORT_JOB)}
    return exported | exported_without_digests(folder)


def exported_without_digests(folder: Path) -> set[str]:
    path = folder / EXPORT_LIST
    with naming_failures("read", path):
        if not path.exists():
            return set()
        listing = parse_stored(_ExportList, read_bounded(path, max_megabytes=200), path)
    return {unquote(name, errors="surrogateescape") for name in listing.files}
