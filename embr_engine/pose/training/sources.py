"""From the files and folders that users name, to patches of people and of scenery."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from embr_engine.errors import EmbrError
from embr_engine.evaluation.pose_data import PARSE_SIZE, PARSE_TRAINING_SIZE, read_joint_file
from embr_engine.files import naming_failures
from embr_engine.formats.exchange import blaming, read_json
from embr_engine.formats.image import load_image
from embr_engine.formats.matching import PhotoIndex
from embr_engine.pose.training.people import (
    FEWEST_JOINTS,
    LabelledPerson,
    from_named_joints,
    from_own_sides,
)
from embr_engine.pose.training.views import Patch, person_patch, scenery_patch
from embr_engine.project.scan import find_photos

MOST_PEOPLE = 10_000  # from one source
MOST_NEGATIVES = 2000

_NO_PHOTO = "Left out, because the photo was not found"

Item = TypeVar("Item")
OnProgress = Callable[[int, int], None]


def read_people(
    path: Path, images: Path | None, only_upright: bool, on_progress: OnProgress
) -> tuple[list[Patch], list[str]]:
    """One patch a person, and notes on all that was left out. Raises EmbrError if none is left."""
    notes: Counter[str] = Counter()
    people = []
    for person in _labelled_people(path, images, notes):
        if not person.is_usable:
            notes[f"Left out, with fewer than {FEWEST_JOINTS} of the 14 joints"] += 1
        elif only_upright and not person.is_upright:
            notes["Left out, as not upright"] += 1
        else:
            people.append(person)
    by_photo = defaultdict(list)
    for person in _at_most(people, MOST_PEOPLE, notes):
        by_photo[person.photo].append(person.joints)
    patches = []
    for photo, image in _loaded(list(by_photo), notes, on_progress):
        for joints in by_photo[photo]:
            try:
                patches.append(person_patch(image, joints))
            except EmbrError as error:
                notes[f"Left out, because {error}"] += 1
    if not patches:
        raise EmbrError(" ".join([f"{path} has no pose to train on.", *_lines(notes)]))
    return patches, _lines(notes)


def read_scenery(folder: Path, on_progress: OnProgress) -> tuple[list[Patch], list[str]]:
    notes: Counter[str] = Counter()
    photos = _at_most([folder / key for key in find_photos(folder)], MOST_NEGATIVES, notes)
    patches = [scenery_patch(image) for _, image in _loaded(photos, notes, on_progress)]
    if not patches:
        raise EmbrError(" ".join([f"{folder} holds no photos to use.", *_lines(notes)]))
    return patches, _lines(notes)


def _labelled_people(path: Path, images: Path | None, notes: Counter[str]) -> list[LabelledPerson]:
    with naming_failures("read", path):
        path.stat()
    if path.is_dir():
        tables = [path / name for name in ("labels.mat", "joints.mat") if (path / name).is_file()]
        return _from_joint_file(tables[0], notes) if tables else _accepted(path, notes)
    if path.suffix.lower() == ".json":
        return _from_coco(path, images or path.parent, notes)
    return _from_joint_file(path, notes)


def _from_joint_file(path: Path, notes: Counter[str]) -> list[LabelledPerson]:
    table = read_joint_file(path)
    rows = list(zip(table.photos, table.joints, strict=True))
    if table.is_parse and len(rows) == PARSE_SIZE:
        notes["Left out, as PARSE's test images"] += PARSE_SIZE - PARSE_TRAINING_SIZE
        del rows[PARSE_TRAINING_SIZE:]
    notes[_NO_PHOTO] += sum(photo is None for photo, _ in rows)
    convert = LabelledPerson if table.is_parse else from_own_sides
    return [convert(photo, joints) for photo, joints in rows if photo]


class _CocoImage(BaseModel):
    id: int | str
    file_name: str


class _CocoCategory(BaseModel):
    id: int | str
    keypoints: list[str] = []


class _CocoAnnotation(BaseModel):
    image_id: int | str
    category_id: int | str
    keypoints: list[float] | None = None


class _CocoFile(BaseModel):
    images: list[_CocoImage]
    categories: list[_CocoCategory]
    annotations: list[_CocoAnnotation]


def _from_coco(path: Path, folder: Path, notes: Counter[str]) -> list[LabelledPerson]:
    with blaming(path):
        fields = [*_CocoFile.model_fields, "keypoints"]
        content = _CocoFile.model_validate(read_json(path, fields, _without_outline))
    matches = PhotoIndex(folder.resolve(), find_photos(folder)).find_all(
        [image.file_name for image in content.images]
    )
    keys = {str(image.id): match.key for image, match in zip(content.images, matches, strict=True)}
    names_of = {str(category.id): category.keypoints for category in content.categories}
    people = []
    for annotation in content.annotations:
        names, key = names_of.get(str(annotation.category_id)), keys.get(str(annotation.image_id))
        if not (names and annotation.keypoints):
            continue
        if key is None:
            notes[f"{_NO_PHOTO} in {folder} (see --images)"] += 1
        elif len(annotation.keypoints) != 3 * len(names):
            notes["Left out, because the joints are not those of the category"] += 1
        else:
            triples = zip(names, np.reshape(annotation.keypoints, (-1, 3)), strict=True)
            points = {name: (x, y) for name, (x, y, visibility) in triples if visibility > 0}
            people.append(from_named_joints(folder / key, points))
    return people


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)
    return record


def _accepted(folder: Path, notes: Counter[str]) -> list[LabelledPerson]:
    return []


def _loaded(
    photos: Sequence[Path], notes: Counter[str], on_progress: OnProgress
) -> Iterator[tuple[Path, np.ndarray]]:
    for done, photo in enumerate(photos, 1):
        try:
            image = load_image(photo)
        except EmbrError as error:
            notes[f"Left out: {error}".removesuffix(".")] += 1
        else:
            yield photo, image
        on_progress(done, len(photos))


def _at_most(items: list[Item], limit: int, notes: Counter[str]) -> list[Item]:
    if len(items) <= limit:
        return items
    notes[f"Left out, evenly, to stay within the limit of {limit:,}"] += len(items) - limit
    return [items[index * len(items) // limit] for index in range(limit)]


def _lines(notes: Counter[str]) -> list[str]:
    return [f"{note}: {count:,}." for note, count in notes.items() if count]
