"""Labelled people and scenery to train on, from the files and folders that users name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Progress
from embr_engine.formats import coco
from embr_engine.formats.exchange import Report
from embr_engine.formats.matching import PhotoIndex
from embr_engine.formats.source import Source
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import ARMS, BODY, LEGS, Point, Skeleton
from embr_engine.project.opening import open_folder
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store
from embr_engine.tasks.poses.data_sets import (
    PARSE_SIZE,
    PARSE_TRAINING_SIZE,
    joint_file_in,
    read_joint_file,
)
from embr_engine.tasks.poses.training.views import TrainingPatch, person_patch, scenery_patch

MIN_JOINTS = 10
MAX_LEAN = 45  # degrees from the vertical, for a person who counts as upright

_SHOULDERS, _HIPS = [8, 9], [2, 3]
_NECK, _HEAD_TOP = 12, 13
_FACE = Skeleton(joints=("left_ear", "right_ear", "left_eye", "right_eye", "nose"))
# Along the line from between the shoulders (0) to the middle of the head (1).
_NECK_AT, _HEAD_TOP_AT = 0.3, 1.6

MAX_PEOPLE = 10_000  # from one source
MAX_NEGATIVES = 2000
_MAX_NOTES = 12


@dataclass(frozen=True, eq=False)
class LabelledPerson:
    photo: Path
    joints: np.ndarray
    """14×2, 0-based, NaN where unlabelled. The sides are PARSE's: with the torso upright, the arm
    and the leg that lie further to the image's left are called the right ones."""

    @property
    def is_usable(self) -> bool:
        labelled = self.joints[~np.isnan(self.joints).any(axis=1)]
        return len(np.unique(labelled, axis=0)) >= MIN_JOINTS

    @property
    def is_upright(self) -> bool:
        across, down = _middle(self.joints[_HIPS]) - _middle(self.joints[_SHOULDERS])
        return bool(np.degrees(np.arctan2(abs(across), down)) <= MAX_LEAN)


def from_own_sides(photo: Path, joints: np.ndarray) -> LabelledPerson:
    """From 14×2 joints whose sides are the person's own."""
    down = _middle(joints[_HIPS]) - _middle(joints[_SHOULDERS])
    rightwards = joints @ (down[1], -down[0]) if np.isfinite(down).all() else joints[:, 0]
    joints = joints.copy()
    for limbs in (LEGS, ARMS):
        first, second = rightwards[limbs][:3], rightwards[limbs][:2:-1]
        if np.nansum(second - first) < 0:
            joints[limbs] = joints[limbs][::-1]
    return LabelledPerson(photo, joints)


def from_named_joints(photo: Path, points: Mapping[str, Point]) -> LabelledPerson:
    """From any skeleton's labelled joints. The face stands in for a missing neck or head top."""
    joints, face = BODY.arrange(points), _FACE.arrange(points)
    head = _middle(face if np.isnan(face[:2]).all() else face[:2])
    base = joints[_SHOULDERS].mean(axis=0)
    for joint, share in ((_NECK, _NECK_AT), (_HEAD_TOP, _HEAD_TOP_AT)):
        if np.isnan(joints[joint]).any():
            joints[joint] = base + share * (head - base)
    return from_own_sides(photo, joints)


def _middle(points: np.ndarray) -> np.ndarray:
    labelled = points[~np.isnan(points).any(axis=1)]
    return labelled.mean(axis=0) if len(labelled) else np.full(2, np.nan)


Item = TypeVar("Item")


def read_people(
    path: Path,
    images: Path | None,
    only_upright: bool,
    progress: Progress,
    cut_out: Callable[[np.ndarray, np.ndarray], TrainingPatch] = person_patch,
) -> tuple[list[TrainingPatch], list[str]]:
    """One patch a person, and notes on all that was left out. Raises EmbrError if none is left."""
    notes: Counter[str] = Counter()
    people = []
    for person in _labelled_people(path, images, notes):
        if not person.is_usable:
            notes[f"Left out, with fewer than {MIN_JOINTS} of the 14 joints"] += 1
        elif only_upright and not person.is_upright:
            notes["Left out, as not upright"] += 1
        else:
            people.append(person)
    by_photo = defaultdict(list)
    for person in _at_most(people, MAX_PEOPLE, notes):
        by_photo[person.photo].append(person.joints)
    patches = []
    for photo, image in _loaded(list(by_photo), notes, progress):
        for joints in by_photo[photo]:
            try:
                patches.append(cut_out(image, joints))
            except EmbrError as error:
                notes[f"Left out, because {error}"] += 1
    if not patches:
        raise EmbrError(" ".join([f"{path} has no pose to train on.", *_lines(notes)]))
    return patches, _lines(notes)


def read_scenery(folder: Path, progress: Progress) -> tuple[list[TrainingPatch], list[str]]:
    notes: Counter[str] = Counter()
    photos = _at_most([folder / key for key in find_photos(folder)], MAX_NEGATIVES, notes)
    patches = [scenery_patch(image) for _, image in _loaded(photos, notes, progress)]
    if not patches:
        raise EmbrError(" ".join([f"{folder} holds no photos to use.", *_lines(notes)]))
    return patches, _lines(notes)


def _labelled_people(path: Path, images: Path | None, notes: Counter[str]) -> list[LabelledPerson]:
    with naming_failures("read", path):
        path.stat()
    if path.is_dir():
        table = joint_file_in(path)
        return _from_joint_file(table, notes) if table else _accepted(path, notes)
    if path.suffix.lower() == ".json":
        return _from_coco(path, images or path.parent, notes)
    return _from_joint_file(path, notes)


def _from_joint_file(path: Path, notes: Counter[str]) -> list[LabelledPerson]:
    table = read_joint_file(path)
    rows = list(zip(table.photos, table.joints, strict=True))
    if table.is_parse and len(rows) == PARSE_SIZE:
        notes["Left out, as PARSE's test images"] += PARSE_SIZE - PARSE_TRAINING_SIZE
        del rows[PARSE_TRAINING_SIZE:]
    notes["Left out, because the photo was not found"] += sum(photo is None for photo, _ in rows)
    convert = LabelledPerson if table.is_parse else from_own_sides
    return [convert(photo, joints) for photo, joints in rows if photo]


def _from_coco(path: Path, folder: Path, notes: Counter[str]) -> list[LabelledPerson]:
    report, photos = Report("Read"), PhotoIndex(folder.resolve(), find_photos(folder))
    people = []
    for entry in coco.read(Source(path.parent, [path], photos, report)):
        with report.attempt():
            photo = entry()
            people += [from_named_joints(folder / photo.key, pose.labelled) for pose in photo.poses]
    notes.update(report.problems)
    return people


def _accepted(folder: Path, notes: Counter[str]) -> list[LabelledPerson]:
    store, people = Store(folder), []
    opened = open_folder(store)
    notes.update(opened.notes())
    for key in opened.keys:
        summary = store.summary(key)
        if summary.problem:
            notes[summary.problem] += 1
        elif summary.status != "accepted":
            notes["Left out, because the photo is not accepted"] += summary.poses
        elif summary.poses:
            try:
                poses = store.open(key).document.poses
            except EmbrError as error:
                notes[str(error)] += 1
            else:
                people += [from_named_joints(folder / key, pose.labelled) for pose in poses]
    return people


def _loaded(
    photos: Sequence[Path], notes: Counter[str], progress: Progress
) -> Iterator[tuple[Path, np.ndarray]]:
    for done, photo in enumerate(photos, 1):
        try:
            image = load_image(photo)
        except EmbrError as error:
            notes[str(error)] += 1
        else:
            yield photo, image
        progress(done, len(photos))


def _at_most(items: list[Item], limit: int, notes: Counter[str]) -> list[Item]:
    if len(items) <= limit:
        return items
    notes[f"Left out, evenly, to stay within the limit of {limit:,}"] += len(items) - limit
    return [items[index * len(items) // limit] for index in range(limit)]


def _lines(notes: Counter[str]) -> list[str]:
    """A note is a cause, which gets its count, or a whole sentence about one file."""
    lines = [
        note if note.endswith(".") else f"{note}: {count:,}."
        for note, count in (+notes).most_common()
    ]
    rest = len(lines) - _MAX_NOTES
    return lines if rest <= 0 else [*lines[:_MAX_NOTES], f"And {rest:,} more."]
