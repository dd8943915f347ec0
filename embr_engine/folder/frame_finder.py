"""The search of each frame for ``embr track``."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.cli.console import progress_bar
from embr_engine.decision.presets import steering_flags as flags_of
from embr_engine.decision.steering import Steering
from embr_engine.folder.report import decided
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.registry import Method
from embr_engine.tracking.frame import FrameCandidates, search_frame


class FrameFinder:
    """Searches frames through the disk cache, so that a second run searches only what is new."""

    def __init__(self, method: Method, steering: Steering) -> None:
        self.found: dict[tuple[str, Box | None], Arrays] = {}  # by the frame's name, and the box
        self._model, self._steering = method.model, steering
        self._recipe = cache_key("track frames", method.fingerprint(), flags_of(steering))

    def search_ahead(self, paths: Sequence[Path], workers: Workers) -> None:
        """Whole frames do not depend on each other. One that fails is met again later."""
        errands = [partial(self._search, path, None) for path in paths]
        with progress_bar("Finding poses") as advance, closing(workers.attempt(errands)) as ends:
            for done, (index, outcome) in enumerate(ends, 1):
                if not isinstance(outcome, EmbrError):
                    self.found[paths[index].name, None] = outcome
                advance(done, len(paths))

    def find(self, path: Path, image: np.ndarray, box: Box | None) -> FrameCandidates:
        if (path.name, box) not in self.found:
            self.found[path.name, box] = self._search(path, box, lambda job: job(), image)
        found = self.found[path.name, box]
        is_deep, presence = self._model.cues is not None, float(found["presence"])
        return FrameCandidates(
            found["poses"], found["costs"], found["risks"], box, is_deep, presence
        )

    def _search(
        self, path: Path, box: Box | None, compute: Compute, image: np.ndarray | None = None
    ) -> Arrays:
        def search() -> Arrays:
            pixels = load_image(path) if image is None else image
            with naming(path):
                return compute(partial(_searched, self._model, self._steering, pixels, box))

        return cached(cache_key(self._recipe, fingerprints.of_file(path), box), search)


def _searched(model: PoseModel, steering: Steering, image: np.ndarray, box: Box | None) -> Arrays:
    frame, problem, candidates, decision = search_frame(image, model, steering, box)
    size = {"width": image.shape[1], "height": image.shape[0]}
    entry = size | decided(problem, steering, candidates, decision)
    return {
        "poses": frame.poses,
        "costs": frame.costs,
        "risks": frame.risks,
        "presence": np.array(frame.presence),
        "firsts": np.unique(decision.sequence, return_index=True)[1],
        "entry": np.frombuffer(json.dumps(entry).encode(), np.uint8),
    }
