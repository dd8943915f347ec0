"""What ``embr pose`` does with each photo, and the ``keypoints.json`` of it and ``embr track``."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.version import VERSION
from embr_engine.base.wording import counted
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.formats.coco_writer import save_poses
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.keypoints import imported_pose
from embr_engine.imaging.image import image_size
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.project.classes import PERSON_CLASS, ClassList, LabelClass, palette_colour
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import Entry, PhotoJob
from embr_engine.tasks.poses.task import MIN_BOX, POSES, box_within, prepare_box
from embr_engine.tasks.task import Model

KEYPOINTS_NAME = "keypoints.json"
_VISIBLE = 2


@dataclass(frozen=True)
class PoseJob(PhotoJob):
    box: Box | None = None  # a person is there, so a pose is given even if none is seen

    action, summary_name = "Finding poses", KEYPOINTS_NAME

    @property
    def options(self) -> Entry:
        return {"box": self.box} if self.box else {}

    def read(self, *files: Path) -> Box | None:
        return self.box and box_on(self.box, files[0], str(files[0]))

    def solve(
        self, model: Model, steering: Steering, image: np.ndarray, given: Box | None
    ) -> tuple[None, Entry]:
        from embr_engine.tasks.poses.problem import build_pose_problem

        problem = build_pose_problem(prepare_box(image, model.parameters, given))
        if problem.presence < 0 and given is None:
            return None, nobody_entry(image.shape[1], image.shape[0])
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        # Without rivals the gain is 1 everywhere, so the MAP goes by the model's own confidence.
        is_map = steering.pick == "map" or len(found.labellings) == 1 or steering.temperature == 0
        score = (1 + math.tanh(found.scores[decision.pick])) / 2 if is_map else 1 - decision.risk
        return None, {
            "width": image.shape[1],
            "height": image.shape[0],
            "person_found": problem.presence >= 0,
            "score": score,
            "joints": listed_joints(problem.joints(found[decision.pick])),
            **decided(problem, steering, found, decision),
        }

    def sum_up(self, out: Path, entries: list[Entry]) -> list[str]:
        write_keypoints(out / KEYPOINTS_NAME, entries, POSES.default_model.skeleton)
        if not (empty := count_empty(entries)):
            return []
        return [
            f"Found nobody on {counted(empty, 'photo')}, so no pose is there. --box forces one."
        ]


def box_on(box: Box, photo: Path, called: str) -> Box:
    """The box's part on the photo."""
    width, height = image_size(photo)
    if (within := box_within(box, (height, width))) is None:
        raise EmbrError(
            f"At least {MIN_BOX} pixels of --box must lie on {called}, which is {width}×{height}."
        )
    return within


def nobody_entry(width: int, height: int) -> Entry:
    """The report's entry for a photo without a person. It has the keys of one with a pose."""
    nothing = dict.fromkeys(("score", "joints", "pick", "risk", "expected_accuracy"))
    no_candidates: Entry = {name: [] for name in ("scores", "weights", "risks")}
    return {"width": width, "height": height, "person_found": False, **nothing, **no_candidates}


def count_empty(entries: list[Entry]) -> int:
    return sum(entry["joints"] is None for entry in entries)


def listed_joints(joints: np.ndarray) -> list[list[float] | None]:
    return [None if math.isnan(x) else [x, y] for x, y in joints.round(2).tolist()]


def write_keypoints(path: Path, entries: list[Entry], skeleton: Skeleton) -> None:
    photos = [
        Labelled(entry["file"], (entry["height"], entry["width"]), _poses_of(entry, skeleton))
        for entry in entries
    ]
    person = LabelClass(name=PERSON_CLASS, colour=palette_colour(0), supercategory=PERSON_CLASS)
    description = f"Poses found by EMBR {VERSION}"
    save_poses(path, photos, ClassList(classes=(person,)), {PERSON_CLASS: skeleton}, description)


def _poses_of(entry: Entry, skeleton: Skeleton) -> list[PoseObject]:
    poses = []
    for found in entry.get("people", [entry]):
        if found["joints"] is not None:
            rows = np.array([[*at, _VISIBLE] if at else [0, 0, 0] for at in found["joints"]])
            labelled = rows[rows[:, 2] > 0, :2]
            box = (*labelled.min(axis=0).tolist(), *labelled.max(axis=0).tolist())
            fields = {"score": found["score"], "track": found.get("track")}
            poses.append(imported_pose(PERSON_CLASS, skeleton, rows, box, **fields))
    return poses
