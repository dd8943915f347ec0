"""Cases from a path: a public set's layout, or a folder's accepted work."""

from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import naming_failures
from embr_engine.evaluation.accepted_cases import TooFewAcceptedError, accepted_cases
from embr_engine.formats.masks import load_mask, load_strokes, read_samples, values_in
from embr_engine.formats.pairing import pair_by_stem
from embr_engine.formats.voc import CLASS_FOLDER
from embr_engine.imaging.hints import Hints
from embr_engine.project.store import Store
from embr_engine.tasks.cases import Case
from embr_engine.tasks.masks.evaluation import MaskLabels
from embr_engine.tasks.poses.data_sets import PARSE_SIZE, PARSE_TRAINING_SIZE, read_joint_file
from embr_engine.tasks.poses.evaluation import PoseLabels
from embr_engine.tasks.registry import MASKS, POSES, SCENES, Method
from embr_engine.tasks.scenes.evaluation import scene_cases
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.scorer import Scorer

_JOINT_FILES = ("labels.mat", "joints.mat")
_PARSE_SPLITS = {
    "test": slice(PARSE_TRAINING_SIZE, None),
    "train": slice(PARSE_TRAINING_SIZE),
    "all": slice(None),
}

Found = tuple[list[Case], list[str]]  # and a message for each photo that is left out


def read_cases(
    path: Path,
    method: Method,
    split: str | None = None,
    scribbles: Path | None = None,
    images: Path | None = None,
    *,
    chosen_too: bool = False,
) -> Found:
    """``split`` is one of PARSE or VOC, by default the one that no shipped model has seen."""
    with naming_failures("read", path):
        path.stat()
    task = method.task
    if scribbles and task is not MASKS:
        raise EmbrError(f"--scribbles is for the task segment, not for {task.name}.")
    if images and task is not SCENES:
        raise EmbrError(f"--images is for the task paste, not for {task.name}.")
    if task is MASKS and (scribbles or all((path / n).is_dir() for n in ("images", "masks"))):
        _refuse_split(path, split)
        return _scribble_set(path, scribbles)
    if task is POSES:
        for table in (path, *(path / name for name in _JOINT_FILES)):
            if table.is_file():
                return _joint_set(table, split)
    if task is SCENES and (images or path.is_file() or (path / CLASS_FOLDER).is_dir()):
        return _scene_set(path, method.model, split, images)
    if not path.is_dir():
        raise EmbrError(f"{path} is a file, where the task {task.name} needs a folder.")
    _refuse_split(path, split)
    try:
        return accepted_cases(Store(path), method, chosen_too=chosen_too)
    except TooFewAcceptedError as error:
        raise EmbrError(f"{error} Nor is it a data set {_LAYOUTS[task.name]}") from error


_LAYOUTS = {
    "segment": "that has the folders images, masks and scribbles.",
    "pose": "that has PARSE's labels.mat or LSP's joints.mat.",
    "paste": "that has VOC's folders JPEGImages and SegmentationClass.",
}


def _refuse_split(path: Path, split: str | None) -> None:
    if split not in (None, "all"):
        raise EmbrError(f"{path} has no splits, so leave out --split.")


def _scribble_set(root: Path, scribbles: Path | None) -> Found:
    if scribbles is None and not (root / "scribbles").is_dir():
        others = " or ".join(str(path) for path in sorted(root.glob("scribbles*")))
        raise EmbrError(f"{root} has no folder scribbles. Give --scribbles {others or 'DIR'}.")
    strokes = pair_by_stem(root / "images", scribbles or root / "scribbles")
    masks = pair_by_stem(root / "images", root / "masks", "masks")
    mask_of = dict(masks.pairs)
    cases = [
        Case(photo.name, photo, partial(_mask_labels, photo, marks, mask_of[photo]))
        for photo, marks in strokes.pairs
        if photo in mask_of
    ]
    return cases, list(dict.fromkeys(strokes.failures + masks.failures))


def _mask_labels(photo: Path, scribbles: Path, mask: Path) -> MaskLabels:
    marks = load_strokes(scribbles, photo)
    return MaskLabels(Hints(marks), *load_true_mask(mask, marks.shape))


def load_true_mask(path: Path, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The mask, and the band to ignore: GrabCut's 128 between 0 and 255, or VOC's 255 beside 1."""
    mask, (samples, palette) = load_mask(path, shape), read_samples(path, shape)
    levels = samples if samples.ndim == 2 else samples[..., 0]
    if set(values_in(np.ascontiguousarray(levels))) == {0, 1, 255}:
        return mask, levels == 255
    if palette is not None:
        levels = palette[levels, 0]
    has_band = set(values_in(np.ascontiguousarray(levels))) == {0, 128, 255}
    return mask, (levels == 128) & has_band


def _joint_set(path: Path, split: str | None) -> Found:
    table = read_joint_file(path)
    people = list(zip(table.photos, table.joints, strict=True))
    if table.is_parse and len(people) == PARSE_SIZE:
        check_choice("For PARSE, the split", split or "test", tuple(_PARSE_SPLITS))
        people = people[_PARSE_SPLITS[split or "test"]]
    else:
        _refuse_split(path, split)
    # Parts of these sets go round with the whole joint file, so a missing photo is no failure.
    return [
        Case(photo.name, photo, partial(PoseLabels, joints, not table.is_parse))
        for photo, joints in people
        if photo and not np.isnan(joints).all()
    ], []


def _scene_set(path: Path, scorer: Scorer, split: str | None, images: Path | None) -> Found:
    if split is None and (path / "ImageSets" / "Segmentation" / "test.txt").is_file():
        split = "test"
    found = read_examples(
        path, images, [name.strip() for name in split.split(",")] if split else []
    )
    return scene_cases(found, scorer), found.notes
