"""Learning the poses of a folder's accepted frames. The model is kept with the folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Checkpoint, Progress
from embr_engine.base.wording import counted
from embr_engine.fewshot.learner import Findings
from embr_engine.fewshot.poses.examples import LabelledFrame, pose_classes
from embr_engine.folder.examples import balanced, photo_of
from embr_engine.folder.frames_to_label import FIRST_FRAMES, suggest_frames
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import image_size
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import ClassList
from embr_engine.project.objects import PoseObject
from embr_engine.project.scan import natural_order
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.cases import spaced
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.task import LEARNED_FILE, POSES

if TYPE_CHECKING:
    from embr_engine.fewshot.poses.labeller import PoseLabeller


@dataclass(frozen=True)
class FindingsWithPoses(Findings):
    poses: Sequence[PoseObject] = ()

    def pose_objects(self, classes: ClassList) -> list[PoseObject]:
        """Numbered on from the masks."""
        return [
            pose.model_copy(update={"id": number, "colour": classes.colour_of(pose.label)})
            for number, pose in enumerate(self.poses, len(self.objects) + 1)
        ]


@dataclass(frozen=True)
class LearnedPoses:
    labeller: "PoseLabeller"
    photos: frozenset[str]
    counts: Mapping[str, int]  # the poses of each class

    def added_to(self, masks: Findings, image: np.ndarray, checkpoint: Checkpoint) -> Findings:
        poses, risk = self.labeller.label(image, checkpoint)
        return replace(FindingsWithPoses(**vars(masks)), risk=max(masks.risk, risk), poses=poses)

    def lines(self) -> list[str]:
        lines = [
            f"The built-in model labels “{label}”, since it does better than one learned here."
            for label in self.labeller.people
        ]
        if self.labeller.model and (more := FIRST_FRAMES - len(self.photos)) > 0:
            lines.append(f"Poses take about {FIRST_FRAMES} frames: label {more} more.")
        return lines


def learn_folder_poses(
    store: Store,
    accepted: Mapping[str, Summary],
    cues: DeepCues | None,
    problems: list[str],
    progress: Progress,
) -> LearnedPoses | None:
    """None if no accepted photo has a pose with a joint."""
    frames = read_frames(store, teaching_keys(accepted), problems)
    if not (classes := pose_classes(list(frames.values()), store.classes())):
        return None
    from embr_engine.fewshot.poses.labeller import learn_labeller

    labeller = learn_labeller(classes, cues, progress)
    _keep(store, labeller.model)
    return LearnedPoses(labeller, frozenset(frames), {each.label: each.count for each in classes})


def teaching_keys(labelled: Mapping[str, Summary]) -> list[str]:
    """Photos with poses, and empty ones. One with only masks may show an animal without a pose."""
    posed = {key: each for key, each in labelled.items() if each.poses}
    empty = {key: each for key, each in labelled.items() if not each.labels}
    return sorted([*balanced(posed), *balanced(empty, len(posed))])


def read_frames(store: Store, keys: Iterable[str], problems: list[str]) -> dict[str, LabelledFrame]:
    frames = {}
    for key in keys:
        try:
            document, photo = store.open(key).document, photo_of(store, key)
            photo()
            digest = photo_digest(store.photo_path(key))
        except EmbrError as error:
            problems.append(str(error))
        else:
            frames[key] = LabelledFrame(photo, document.shape, document.poses, digest)
    return frames


def first_frames_advice(store: Store, summaries: Mapping[str, Summary], progress: Progress) -> str:
    """For a folder that has a skeleton, or seems to hold one camera's frames. Else nothing."""
    sizes = set()
    for key in spaced(list(summaries), FIRST_FRAMES):
        with suppress(EmbrError):
            sizes.add(image_size(store.photo_path(key)))
    has_skeleton = any(entry.skeleton for entry in store.classes().classes)
    if any(each.labels and not each.prelabelled for each in summaries.values()):
        return ""  # those are to be accepted first
    if len(summaries) <= FIRST_FRAMES or not (has_skeleton or len(sizes) <= 2):
        return ""
    keys = sorted(suggest_frames(store, summaries, progress=progress), key=natural_order)
    differ = f"the {counted(len(keys), 'frame')} that differ most"
    return f"For poses, label every animal on {differ}: {', '.join(keys)}." if keys else ""


def _keep(store: Store, model: LearnedModel | None) -> None:
    """The file is left alone if it holds this model, so that the window need not solve again."""
    from embr_engine.tasks.poses.learned.stored import are_equal
    from embr_engine.tasks.poses.model_file import save_pose_model

    path, kept = store.place_to_keep(LEARNED_FILE), POSES.learned_model(store)
    if model is None:
        with naming_failures("remove", path):
            path.unlink(missing_ok=True)
    elif not (kept and kept.learned and are_equal(kept.learned, model)):
        with naming_failures("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
        save_pose_model(path, model)
