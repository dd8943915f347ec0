"""What takes the place of the learners and the video network, which take minutes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.fewshot import choice
from embr_engine.fewshot.learner import Example, Findings, Found
from embr_engine.fewshot.poses import labeller
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.project.objects import StoredCard
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.scenes import prepared
from embr_gui.state.editor import Editor
from embr_gui.window.main_window import MainWindow

POSE_MODEL = Path(__file__).parents[2] / "tests/engine/tasks/poses/version3/model.npz"
JOINTS = 5  # of that model
BLOBS = 2


@dataclass
class BlobDetector:
    """The largest patches that are unlike the top row."""

    label: str

    def detect(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> Findings:
        checkpoint()
        ids, _ = ndimage.label(np.abs(image.astype(int) - image[0]).sum(axis=2) > 70)
        found = []
        for number in np.argsort(-np.bincount(ids.ravel())[1:])[:BLOBS] + 1:
            mask = PixelMask.from_array(ids == number)
            grown = PixelMask.from_array(ndimage.binary_dilation(ids == number))
            readings = ((mask,), 0.7), ((grown,), 0.2), ((), 0.1)
            cards = tuple(StoredCard(masks=m, chance=p, risk=0.1) for m, p in readings)
            found.append(Found(self.label, mask, 0.9, 0.1, cards))
        return Findings(found, 0.1)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"label": np.array(self.label)}


class BlobLearner:
    name = "blobs"

    def learn(self, examples: Sequence[Example], *_: object, **__: object) -> BlobDetector:
        return BlobDetector(next(known.label for each in examples for known in each.objects))

    def from_arrays(self, arrays: Mapping[str, np.ndarray], cues: object) -> BlobDetector:
        return BlobDetector(str(arrays["label"]))


def _learn_poses(examples: object, skeleton: Skeleton, *_: object) -> Any:
    if len(skeleton.joints) != JOINTS:
        raise EmbrError(f"The stand-in learns only skeletons of {JOINTS} joints.")
    return replace(load_pose_model(POSE_MODEL), skeleton=skeleton)


@contextmanager
def standing_in_for_models() -> Iterator[None]:
    learner, prepare, scenes = BlobLearner(), prepared.prepare_scene, dict[tuple[str, Any], Any]()

    def recall_scene(image: np.ndarray, scorer: Any) -> Any:
        """Finding a photo's segments takes a second however small it is, so it is done once."""
        if (key := (cache_key(image), cache_key(scorer.weights))) not in scenes:
            scenes[key] = prepare(image, scorer)
        return scenes[key]

    toy_sam = import_module("tests.engine.tracking.toy_sam")  # by name, as tests have no types
    with ExitStack() as stack:
        for each in (
            patch.object(prepared, "prepare_scene", recall_scene),
            patch.multiple(choice, PIXELS=learner, PATCHES=learner),
            patch.dict(choice.LEARNERS, {learner.name: learner}),
            patch.multiple(labeller, learn_poses=_learn_poses, _is_built_in_better=lambda *_: True),
            patch.object(SamVideo, "load", lambda name: toy_sam.ToySam()),
        ):
            stack.enter_context(each)
        yield


class _SeenAsDeep:
    def __init__(self, editor: Editor) -> None:
        self._editor, self.depths = editor, SimpleNamespace(cues=DeepCues())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._editor, name)


def follow_masks_without_networks(window: MainWindow) -> None:
    """With classic cues the window refuses, though the stand-in needs no weights."""
    search: Any = window.tracks.search
    search._editor = search.masks._editor = _SeenAsDeep(window.app.editor)
    window.app.jobs.networks = SimpleNamespace(is_enabled=True, has_networks=True)
