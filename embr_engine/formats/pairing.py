"""Which scribbles or masks go with which photo."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.formats.target import folded
from embr_engine.imaging.clips import clip_in, file_of, photos_of
from embr_engine.imaging.image_names import is_image_name, is_unsupported_name, log_unsupported


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Path, Path]]  # photo, labels
    failures: list[str]  # one for each photo that has no pair
    inputs: list[Path]  # every file that was considered


def pair_by_stem(photo_source: Path, label_source: Path, kind: str = "scribbles") -> Pairing:
    """Each source is a file or a folder. Two files pair whatever their names."""
    photos, labels = images_in(photo_source), images_in(label_source)
    labels = list(dict.fromkeys(map(file_of, labels)))  # a stack of labels is refused when read
    inputs = [*dict.fromkeys(map(file_of, photos)), *labels]
    if not (photo_source.is_dir() or label_source.is_dir()):
        if len(photos) > 1:
            raise EmbrError(
                f"{photo_source} is a stack of {len(photos):,} planes. Give a folder with each "
                f"plane's {kind}, named as in {photos[0].stem}.png."
            )
        return Pairing([(photo_source, label_source)], [], inputs)

    # Labels may lie beside their photos.
    if not photo_source.is_dir():
        labels = [path for path in labels if not path.samefile(photo_source)]
    elif not label_source.is_dir():
        stem = _stem(label_source)
        photos = [
            path for path in _by_stem(photos)[stem] if not file_of(path).samefile(label_source)
        ]
    elif photo_source.samefile(label_source):
        labels = [path for path in labels if _is_png(path)]
        photos = [path for path in photos if not _is_png(file_of(path))]
    if not photos:
        raise EmbrError(f"No photo in {photo_source} has the stem of {label_source}.")

    pairs, failures = [], []
    clashes, labels_of = stem_clashes(photos), _by_stem(labels)
    for photo in photos:
        matches = labels_of[_stem(photo)]
        matches = [path for path in matches if _is_png(path)] or matches
        if photo in clashes:
            failures.append(clashes[photo])
        elif not matches:
            failures.append(f"{photo}: there are no {kind} {photo.stem}.png in {label_source}.")
        elif len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            failures.append(f"{photo}: {names} could both be its {kind}.")
        else:
            pairs.append((photo, matches[0]))
    return Pairing(pairs, failures, inputs)


def stem_clashes(photos: list[Path]) -> dict[Path, str]:
    """A message for each photo that shares its stem with another."""
    return {
        photo: f"{photo}: {' and '.join(path.name for path in namesakes)} "
        f"would both be written to {photo.stem}.png."
        for namesakes in _by_stem(photos).values()
        if len(namesakes) > 1
        for photo in namesakes
    }


def images_in(source: Path) -> list[Path]:
    """A stack, and the folder that stands for a video, give their frames."""
    with naming_failures("read", source):
        source.stat()
        if not source.is_dir():
            return photos_of(source)
        files = sorted(path for path in source.iterdir() if not path.is_dir())
    for path in files:
        if is_unsupported_name(path.name):
            log_unsupported(path)
    images = [photo for path in files if is_image_name(path.name) for photo in photos_of(path)]
    if clip := clip_in(source.absolute()):
        images = sorted({*images, *(source / name for name in clip.names())})
    if not images:
        raise EmbrError(f"{source} holds no images that EMBR reads. Subfolders are not searched.")
    return images


def _by_stem(paths: list[Path]) -> defaultdict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[_stem(path)].append(path)
    return groups


def _stem(path: Path) -> str:
    return folded(path.stem)


def _is_png(path: Path) -> bool:
    return path.suffix.lower() == ".png"
