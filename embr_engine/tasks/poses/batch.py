"""What ``embr pose`` does with each photo, and the ``keypoints.json`` of it and ``embr track``."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.version import VERSION
from embr_engine.base.wording import counted
from embr_engine.decision.steering import Steering
from embr_engine.formats.coco_writer import save_poses
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.keypoints import imported_pose
from embr_engine.imaging.image import image_size
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import COCO_SKELETON, Box, Skeleton
from embr_engine.project.classes import PERSON_CLASS, ClassList, LabelClass, palette_colour
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import Entry, PhotoJob
from embr_engine.tasks.poses.model import LearnedModel, PoseModel
from embr_engine.tasks.poses.task import MIN_BOX, POSES, box_within, new_people, prepare_box
from embr_engine.tasks.task import Model

if TYPE_CHECKING:
    from embr_engine.tasks.poses.guessing import Guess

KEYPOINTS_NAME = "keypoints.json"
_VISIBLE = 2
_SAME_PERSON = 0.5  # the share of joints on which two poses agree


@dataclass(frozen=True)
class PoseJob(PhotoJob):
    box: Box | None = None  # a person is there, so a pose is given even if none is seen
    everyone: bool = False  # and not just the surest person; a learned model always finds all
    as_coco: bool = False  # people are written in COCO's 17 joints

    action, summary_name = "Finding poses", KEYPOINTS_NAME

    @property
    def options(self) -> Entry:
        return {"box": self.box} if self.box else {"all": True} if self.everyone else {}

    def read(self, *files: Path) -> Box | None:
        return self.box and box_on(self.box, image_size(files[0])[::-1], str(files[0]))

    def solve(
        self, model: Model, steering: Steering, image: np.ndarray, given: Box | None
    ) -> tuple[None, Entry]:
        from embr_engine.tasks.poses.guessing import (
            Guess,
            animal_of_any_class,
            animals_of_all_classes,
        )
        from embr_engine.tasks.poses.problem import build_pose_problem

        parameters, (height, width) = model.parameters, image.shape[:2]
        if isinstance(parameters, LearnedModel):
            animals = (
                [animal_of_any_class(image, parameters, given)]
                if given
                else animals_of_all_classes(image, parameters)
            )
            guesses = [Guess.of(each.model.label, each.box, each, steering) for each in animals]
        elif self.everyone and given is None:
            guesses = _everyone(image, parameters, steering)
        else:
            prepared = prepare_box(image, parameters, given)
            is_there = given is not None or build_pose_problem(prepared).presence >= 0
            guesses = [Guess.of(PERSON_CLASS, given, prepared, steering)] if is_there else []
        entry = nobody_entry(width, height)
        if guesses:
            first = guesses[0]
            is_seen = self.everyone or first.problem.presence >= 0
            entry |= {"person_found": is_seen, **_found(first, steering)}
            entry |= decided(first.problem, steering, first.candidates, first.decision)
        entry |= named_skeletons(parameters)
        if isinstance(parameters, LearnedModel) or self.everyone:
            entry["people"] = [
                _found(each, steering)
                | {"label": each.label, "risk": each.decision.risk}
                | {"joint_risks": each.joint_risks.round(4).tolist()}
                for each in guesses
            ]
        return None, entry

    def sum_up(self, out: Path, entries: list[Entry]) -> list[str]:
        write_keypoints(out / KEYPOINTS_NAME, entries, POSES.default_model.skeleton, self.as_coco)
        if not (empty := count_empty(entries)):
            return []
        return [
            f"Found nobody on {counted(empty, 'photo')}, so no pose is there. --box forces one."
        ]


def _everyone(image: np.ndarray, model: PoseModel, steering: Steering) -> list["Guess"]:
    """The surest first. Two boxes may lead to one person, who then counts once."""
    from embr_engine.tasks.poses.guessing import Guess

    guesses: list[Guess] = []
    for box in new_people(image, model, []):
        guess = Guess.of(PERSON_CLASS, box, prepare_box(image, model, box), steering)
        if all(pck(guess.joints, other.joints) < _SAME_PERSON for other in guesses):
            guesses.append(guess)
    return guesses


def _found(guess: "Guess", steering: Steering) -> Entry:
    found, decision = guess.candidates, guess.decision
    # Without rivals the gain is 1 everywhere, so the MAP goes by the model's own confidence.
    is_map = steering.pick == "map" or len(found.labellings) == 1 or steering.temperature == 0
    score = (1 + math.tanh(found.scores[decision.pick])) / 2 if is_map else 1 - decision.risk
    from_behind = round(guess.problem.person.from_behind, 4) or None
    return {"score": score, "joints": listed_joints(guess.joints), "from_behind": from_behind}


def named_skeletons(model: PoseModel) -> Entry:
    """What a learned model adds to each entry of a report."""
    if not isinstance(model, LearnedModel):
        return {}
    own = {each.label: each.skeleton.model_dump(mode="json") for each in model.classes}
    return {"skeletons": own}


def box_on(box: Box, shape: tuple[int, ...], called: str) -> Box:
    """The box's part on a photo of that shape."""
    height, width = shape[:2]
    if (within := box_within(box, (height, width))) is None:
        raise EmbrError(
            f"At least {MIN_BOX} pixels of --box must lie on {called}, which is {width}×{height}."
        )
    return within


def nobody_entry(width: int, height: int) -> Entry:
    """The report's entry for a photo without a person. It has the keys of one with a pose."""
    nothing = dict.fromkeys(("score", "joints", "from_behind", "pick", "risk", "expected_accuracy"))
    no_candidates: Entry = {name: [] for name in ("scores", "weights", "risks")}
    return {"width": width, "height": height, "person_found": False, **nothing, **no_candidates}


def count_empty(entries: list[Entry]) -> int:
    return sum(entry["joints"] is None for entry in entries)


def listed_joints(joints: np.ndarray) -> list[list[float] | None]:
    return [None if math.isnan(x) else [x, y] for x, y in joints.round(2).tolist()]


def write_keypoints(
    path: Path, entries: list[Entry], skeleton: Skeleton, as_coco: bool = False
) -> None:
    """``skeleton`` is that of people. An entry of a learned model names its own.

    ``as_coco`` gives people COCO's joints and their own likelier sides, and photos the ids that
    COCO's own names end with.
    """
    skeletons = {
        label: Skeleton.model_validate(fields)
        for entry in entries
        for label, fields in entry.get("skeletons", {}).items()
    }
    if not skeletons or any("skeletons" not in entry for entry in entries):
        skeletons.setdefault(PERSON_CLASS, skeleton)
    photos = [
        Labelled(
            entry["file"],
            (entry["height"], entry["width"]),
            _poses_of(entry, skeletons, as_coco),
            _last_number(entry["file"]) if as_coco else None,
        )
        for entry in entries
    ]
    if as_coco:
        skeletons |= {label: COCO_SKELETON for label, own in skeletons.items() if own.is_human}
    classes = tuple(
        LabelClass(name=label, colour=palette_colour(number), supercategory=label)
        for number, label in enumerate(skeletons)
    )
    save_poses(
        path, photos, ClassList(classes=classes), skeletons, f"Poses found by EMBR {VERSION}"
    )


def _last_number(name: str) -> int | None:
    return int(match[1]) if (match := re.search(r"(\d{1,15})\.\w+$", name)) else None


def _poses_of(entry: Entry, skeletons: Mapping[str, Skeleton], turns: bool) -> list[PoseObject]:
    poses = []
    for found in entry.get("people", [entry]):
        if found["joints"] is not None:
            rows = np.array([[*at, _VISIBLE] if at else [0, 0, 0] for at in found["joints"]])
            labelled = rows[rows[:, 2] > 0, :2]
            box = (*labelled.min(axis=0).tolist(), *labelled.max(axis=0).tolist())
            fields = {"score": found["score"], "track": found.get("track")}
            label = found.get("label", PERSON_CLASS)
            if turns and (found.get("from_behind") or 0) > 0.5:
                rows = rows[skeletons[label].mirror_order]
            poses.append(imported_pose(label, skeletons[label], rows, box, **fields))
    return poses
