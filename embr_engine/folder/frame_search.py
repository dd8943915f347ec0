"""Each frame's candidate poses, through the disk cache, so that a second run searches nothing."""

import json
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.progress import Progress, in_stage
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.presets import steering_flags
from embr_engine.decision.steering import Steering
from embr_engine.folder.frames import FrameSource
from embr_engine.imaging.skeleton import Box
from embr_engine.project.classes import PERSON_CLASS
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import Entry
from embr_engine.tasks.poses.model import LearnedModel, PoseModel
from embr_engine.tasks.task import Model
from embr_engine.tracking.frame import FrameCandidates, search_frame


class FrameFinder:
    """For one class. Frames are known by their names."""

    def __init__(self, model: PoseModel, fingerprint: str, steering: Steering) -> None:
        self.model, self._steering = model, steering
        self.label = model.label if isinstance(model, LearnedModel) else PERSON_CLASS
        self._recipe = cache_key("track frames", fingerprint, self.label, steering_flags(steering))
        self._found: dict[tuple[str, Box | None], Arrays] = {}

    @classmethod
    def of_each_class(cls, model: Model, steering: Steering) -> list["FrameFinder"]:
        fingerprint = model.fingerprint()
        return [cls(each, fingerprint, steering) for each in model.parameters.classes]

    def search_ahead(self, frames: FrameSource, workers: Workers, progress: Progress) -> None:
        """Whole frames do not depend on each other. One that fails is met again later."""
        lock = threading.Lock()

        def search_next(compute: Compute) -> None:
            with lock:
                frame = next(reading, None)
            if frame and isinstance(frame.image, np.ndarray):
                self._search(frame.name, frame.image, None, compute)

        with closing(frames.read()) as reading:
            workers.collect([search_next] * len(frames.stems), in_stage(progress, "Finding poses"))

    def find(self, name: str, image: np.ndarray, box: Box | None) -> FrameCandidates:
        if (name, box) not in self._found:
            self._search(name, image, box, lambda job: job())
        found, model = self._found[name, box], self.model
        columns = found["poses"], found["costs"], found["risks"]
        presence = float(found["presence"])
        return FrameCandidates(*columns, box, model.cues is not None, presence, model.skeleton)

    def entry(self, name: str, frame: FrameCandidates, choice: int) -> Entry:
        """For the report: what the frame found on its own, with the track's choice as the pick."""
        found = self._found[name, frame.box]
        alone, pick = json.loads(found["entry"].tobytes()), int(found["firsts"][choice])
        risk = alone["risks"][pick] + float(frame.risks[choice] - found["risks"][choice])
        tracked = {"score": 1 - risk, "pick": pick, "risk": risk, "own_pick": alone["pick"]}
        return alone | tracked | {"expected_accuracy": None}  # it is calibrated for single photos

    def _search(self, name: str, image: np.ndarray, box: Box | None, compute: Compute) -> None:
        job = partial(_searched, self.model, self._steering, image, box)
        with naming(Path(name)):
            key = cache_key(self._recipe, image, box)
            self._found[name, box] = cached(key, partial(compute, job))


def _searched(model: PoseModel, steering: Steering, image: np.ndarray, box: Box | None) -> Arrays:
    frame, problem, candidates, decision = search_frame(image, model, steering, box)
    entry = decided(problem, steering, candidates, decision)
    return {
        "poses": frame.poses,
        "costs": frame.costs,
        "risks": frame.risks,
        "presence": np.array(frame.presence),
        "firsts": np.unique(decision.sequence, return_index=True)[1],
        "entry": np.frombuffer(json.dumps(entry).encode(), np.uint8),
    }
