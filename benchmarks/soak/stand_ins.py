"""What mostly takes the place of the learners and the video network, which are slow."""

import random
import sys
from collections import Counter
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

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, Progress, no_progress
from embr_engine.fewshot import choice
from embr_engine.fewshot.learner import Example, Findings, Found
from embr_engine.fewshot.pixels.learner import PixelLearner
from embr_engine.fewshot.poses import labeller
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam_video import SamVideo
from embr_engine.project.objects import StoredCard
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_gui.state.editor import Editor
from embr_gui.window.main_window import MainWindow

POSE_MODEL = Path(__file__).parents[2] / "tests/engine/tasks/poses/version3/model.npz"
JOINTS = 5  # of that model
BLOBS = 2
FEW_STEPS, POSE_EFFORT = PixelLearner(steps=60, quick_steps=10), 0.02
REAL_USES: Counter[str] = Counter()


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


@contextmanager
def standing_in_for_models(real_share: float) -> Iterator[None]:
    """That share of the jobs gets the real thing, though a learner takes only a few steps."""
    blobs, dice = BlobLearner(), random.Random(0)
    choose_learner, learn_poses, load_video = (
        choice.choose_learner,
        labeller.learn_poses,
        SamVideo.load,
    )
    toy_sam = import_module("tests.engine.tracking.toy_sam")  # by name, as tests have no types

    def is_real(what: str) -> bool:
        is_drawn = dice.random() < real_share
        REAL_USES[what] += is_drawn
        return is_drawn

    def choose(*arguments: Any) -> Any:
        return choose_learner(*arguments) if is_real("learner of masks") else blobs

    def learn(examples: Any, skeleton: Skeleton, progress: Progress, seed: int, _: float) -> Any:
        if is_real("learner of poses"):
            return learn_poses(examples, skeleton, progress, seed, POSE_EFFORT)
        if len(skeleton.joints) != JOINTS:
            raise EmbrError(f"The stand-in learns only skeletons of {JOINTS} joints.")
        return replace(load_pose_model(POSE_MODEL), skeleton=skeleton)

    def load(name: str) -> Any:
        return load_video(name) if is_real("video network") else toy_sam.ToySam()

    with ExitStack() as stack:
        for each in (
            patch.multiple(choice, choose_learner=choose, PIXELS=FEW_STEPS),
            patch.dict(choice.LEARNERS, {blobs.name: blobs}),
            patch.multiple(labeller, learn_poses=learn, _is_built_in_better=lambda *_: True),
            patch.object(SamVideo, "load", load),
        ):
            stack.enter_context(each)
        yield


@contextmanager
def hurried() -> Iterator[None]:
    """The monkey is several times as quick as a hand, so the window's short pauses shrink too."""
    modules = [module for name, module in sys.modules.items() if name.startswith("embr_gui.")]
    with ExitStack() as stack:
        for module in modules:
            for name, value in list(vars(module).items()):
                if name.endswith("_MS") and 100 <= value <= 500:
                    stack.enter_context(patch.object(module, name, value // 4))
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
