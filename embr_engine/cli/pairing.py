"""Which scribbles go with which photo, and where each result may be written."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures
from embr_engine.formats.image import is_image_name


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Path, Path]]  # photo, scribbles
    failures: list[str]  # one for each photo that has no pair
    inputs: list[Path]  # every file that was considered


def pair_by_stem(photo_source: Path, scribble_source: Path) -> Pairing:
    """Each source is a file or a folder. Two files pair whatever their names."""
    photos, scribbles = images_in(photo_source), images_in(scribble_source)
    inputs = photos + scribbles
    if not (photo_source.is_dir() or scribble_source.is_dir()):
        return Pairing([(photo_source, scribble_source)], [], inputs)

    # Scribbles may lie beside their photos.
    if not photo_source.is_dir():
        scribbles = [path for path in scribbles if not path.samefile(photo_source)]
    elif not scribble_source.is_dir():
        stem = _stem(scribble_source)
        photos = [path for path in _by_stem(photos)[stem] if not path.samefile(scribble_source)]
    elif photo_source.samefile(scribble_source):
        scribbles = [path for path in scribbles if _is_png(path)]
        photos = [path for path in photos if not _is_png(path)]
    if not photos:
        raise EmbrError(f"No photo in {photo_source} has the stem of {scribble_source}.")

    pairs, failures = [], []
    photos_of, scribbles_of = _by_stem(photos), _by_stem(scribbles)
    for photo in photos:
        namesakes, matches = photos_of[_stem(photo)], scribbles_of[_stem(photo)]
        matches = [path for path in matches if _is_png(path)] or matches
        if len(namesakes) > 1:
            names = " and ".join(path.name for path in namesakes)
            failures.append(f"{photo}: {names} would both be written to {photo.stem}.png.")
        elif not matches:
            failures.append(
                f"{photo}: there are no scribbles {photo.stem}.png in {scribble_source}."
            )
        elif len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            failures.append(f"{photo}: {names} could both be its scribbles.")
        else:
            pairs.append((photo, matches[0]))
    return Pairing(pairs, failures, inputs)


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Compares the files themselves, so no link or other spelling of a path gets past."""
    input_of = {_identity(path): path for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and (source := input_of.get(_identity(output))):
            raise EmbrError(f"Writing {output} would overwrite the input {source}. Use another -o.")


def images_in(source: Path) -> list[Path]:
    with naming_failures("read", source):
        source.stat()
        if not source.is_dir():
            return [source]
        images = sorted(p for p in source.iterdir() if is_image_name(p.name) and not p.is_dir())
    if not images:
        raise EmbrError(f"{source} holds no images. Subfolders are not searched.")
    return images


def _by_stem(paths: list[Path]) -> defaultdict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[_stem(path)].append(path)
    return groups


def _stem(path: Path) -> str:
    # Windows and macOS take names that differ in case or in Unicode form for one name.
    return unicodedata.normalize("NFC", path.stem).casefold()


def _is_png(path: Path) -> bool:
    return path.suffix.lower() == ".png"


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
