"""``embr train pose`` for any skeleton: from labelled folders and files to a model file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.fewshot.poses.examples import LabelledFrame, PoseClass, is_human, pose_classes
from embr_engine.folder.examples import MAX_EXAMPLES, summarise
from embr_engine.folder.next_photos import taught_by
from embr_engine.folder.pose_learning import read_frames, teaching_keys
from embr_engine.formats import coco
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import Labelled, Report, blaming
from embr_engine.formats.matching import PhotoIndex
from embr_engine.imaging.image import load_image
from embr_engine.project.classes import ClassList
from embr_engine.project.opening import open_folder
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store
from embr_engine.tasks.cases import spaced
from embr_engine.tasks.poses.data_sets import joint_file_in


def read_own_skeletons(
    data: Sequence[Path],
    images: Path | None,
    negatives: Path | None,
    problems: list[str],
    progress: Progress = no_progress,
) -> list[PoseClass]:
    """None at all if the data is for the trainers of people, which read it for themselves."""
    frames: list[LabelledFrame] = []
    classes, is_for_people = ClassList(), True
    for path in data:
        if path.suffix.lower() == ".mat" or not path.exists() or _is_data_set(path):
            continue
        found = _accepted(path, problems, progress) if path.is_dir() else []
        if found:
            classes = classes if classes.classes else Store(path).classes()
        else:
            try:
                found, is_coco = _imported(path, images, problems, progress)
            except EmbrError:
                if path.is_dir() or path.suffix.lower() == ".json":
                    continue  # the trainers of people say what is wrong with these
                raise
            is_for_people &= not found or (is_coco and not path.is_dir())
        frames += found
    if is_for_people and all(is_human(pose.skeleton) for each in frames for pose in each.poses):
        return []
    empty = find_photos(negatives) if negatives else []
    for key in spaced(empty, len(frames)):
        frames += _frame(Path(negatives or "", key), None, problems)
    return pose_classes(frames, classes)


def _is_data_set(path: Path) -> bool:
    return path.is_dir() and joint_file_in(path) is not None


def _accepted(folder: Path, problems: list[str], progress: Progress) -> list[LabelledFrame]:
    store = Store(folder)
    summaries = summarise(store, open_folder(store, progress).keys, progress)
    accepted = {key: summaries[key] for key in taught_by(summaries)}
    return list(read_frames(store, teaching_keys(accepted), problems).values())


def _imported(
    path: Path, images: Path | None, problems: list[str], progress: Progress
) -> tuple[list[LabelledFrame], bool]:
    """With whether the format is COCO's. A photo that the file gives no pose is not used."""
    folder = (images or (path if path.is_dir() else path.parent)).resolve()
    report = Report("Read")
    reader, source = detect(path, PhotoIndex(folder, find_photos(folder)), report)
    with blaming(path):
        entries = reader.read(source)
    posed: list[Labelled] = []
    for done, entry in enumerate(entries):
        progress(done, len(entries), "Reading the labels")
        with report.attempt(), blaming(path):
            photo = entry()
            posed += [photo] * any(pose.labelled for pose in photo.poses)
    problems += report.problems
    if not posed:
        advice = "If its photos lie elsewhere, name their folder with --images."
        raise EmbrError(
            " ".join([f"{path} has no pose to train on.", *report.problems[:1], advice])
        )
    if len(posed) > MAX_EXAMPLES:
        problems.append(f"{path}: only {MAX_EXAMPLES} of {len(posed):,} photos are learned from.")
    frames = [
        frame
        for photo in spaced(posed, MAX_EXAMPLES)
        for frame in _frame(folder / photo.key, photo, problems)
    ]
    return frames, reader is coco


def _frame(path: Path, labels: Labelled | None, problems: list[str]) -> list[LabelledFrame]:
    """None, if the photo cannot be read."""
    try:
        height, width = load_image(path).shape[:2]
    except EmbrError as error:
        problems.append(str(error))
        return []
    return [
        LabelledFrame(partial(load_image, path), (height, width), labels.poses if labels else ())
    ]
