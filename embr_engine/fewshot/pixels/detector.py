"""Finding a photo's objects with what was learned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Findings
from embr_engine.fewshot.pixels.candidates import Candidate, find_candidates, walk
from embr_engine.fewshot.pixels.cards import Drawer
from embr_engine.fewshot.pixels.classes import Classes, max_scale
from embr_engine.fewshot.pixels.maps import Maps, predict
from embr_engine.fewshot.pixels.network import layer_shapes
from embr_engine.fewshot.pixels.risk import clutter, expected_f1, look_of, trust
from embr_engine.fewshot.pixels.scoring import Scorer, choose
from embr_engine.fewshot.pixels.views import Levels, measure_levels, scaled, view
from embr_engine.training.unet import Weights

PROBE_SIDE = 320  # at the usual working scale
MIN_DOUBTFUL_CHANCE = 0.05
MAX_DOUBTFUL = 100


@dataclass(frozen=True, eq=False)
class PixelDetector:
    weights: Weights
    classes: Classes
    scorer: Scorer
    tint: np.ndarray  # the way from the ground's colour to the objects'
    looks: np.ndarray  # of each labelled photo
    clutter: float  # the most on any labelled photo
    turns: int  # how many turned copies of a photo the network sees

    def detect(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> Findings:
        with single_threaded_blas():
            levels = measure_levels(image, self.tint)
            scale = self._scale(image, levels, checkpoint)
            turns = self.turns if scale <= 1.15 else 2
            maps, roots = self._read(image, levels, scale, turns, checkpoint)
            chosen = choose(roots)
            doubtful = _doubtful(roots, chosen)
            drawer = Drawer(roots, self.classes.names, maps.shape, (image.shape[0], image.shape[1]))
            found = drawer.draw(chosen)
            likely = [other for other in doubtful if other.chance >= MIN_DOUBTFUL_CHANCE]
            unexplained = clutter(image, levels, [one.mask for one in found]) - self.clutter
            f1 = expected_f1(chosen, doubtful, maps, unexplained)
            risk = 1 - f1 * trust(look_of(image, levels), self.looks)
            return Findings(found, risk, drawer.draw(likely[:MAX_DOUBTFUL]))

    def _read(
        self, image: np.ndarray, levels: Levels, scale: float, turns: int, checkpoint: Checkpoint
    ) -> tuple[Maps, list[Candidate]]:
        shape = scaled(image.shape, scale)
        maps = predict(self.weights, partial(view, image, levels, shape), shape, turns, checkpoint)
        roots = find_candidates(maps, self.classes, checkpoint)
        self.scorer.score(roots)
        return maps, roots

    def _scale(self, image: np.ndarray, levels: Levels, checkpoint: Checkpoint) -> float:
        """Tries a part of the photo at several scales, and measures the objects at the best."""
        finest = max_scale(image.shape)
        usual = min(self.classes.scale, finest)
        if self.classes.is_thin.all():
            return usual
        scales = [usual / 4, usual / 2, usual]
        if finest > 1.6 * usual:
            scales.append(min(2.2 * usual, finest))
        probe = _busiest(image, levels, round(PROBE_SIDE / math.sqrt(usual * scales[-1])))
        best, best_merit = usual, 0.0
        for scale in scales:
            roots = self._read(probe, levels, scale, 1, checkpoint)[1]
            chosen = [candidate for candidate in choose(roots) if not candidate.is_thin]
            areas = np.array([candidate.area for candidate in chosen]) / scale**2
            merit = areas @ np.array([candidate.chance for candidate in chosen]) ** 3
            merit *= 1.15 if scale == usual else 1
            if merit > best_merit:
                numbers = np.array([candidate.number for candidate in chosen])
                best = self.classes.scale_for(np.sqrt(areas), numbers, image.shape)
                best_merit = merit
        return best

    def to_arrays(self) -> dict[str, np.ndarray]:
        classes = self.classes
        return {
            "names": np.array(classes.names),
            "is_thin": classes.is_thin,
            "log_sizes": classes.log_sizes,
            "spreads": classes.spreads,
            "scale": np.array(classes.scale),
            "scorer": self.scorer.weights,
            "tint": self.tint,
            "clutter": np.array(self.clutter),
            "looks": self.looks,
            "turns": np.array(self.turns),
            **{f"layer_{name}": matrix for name, matrix in self.weights.items()},
        }


def _busiest(image: np.ndarray, levels: Levels, side: int) -> np.ndarray:
    """The square that differs most from the ground."""
    step, (height, width, _) = max(side // 64, 1), image.shape
    parts = [
        image[top : top + side, left : left + side]
        for top in np.linspace(0, max(height - side, 0), math.ceil(height / side), dtype=int)
        for left in np.linspace(0, max(width - side, 0), math.ceil(width / side), dtype=int)
    ]
    return max(parts, key=lambda part: ((part[::step, ::step] - levels.ground) ** 2).sum())


def _doubtful(roots: Sequence[Candidate], chosen: Sequence[Candidate]) -> list[Candidate]:
    """The likeliest reading of each place where nothing was chosen, the likeliest first."""
    taken, left = set(chosen), []
    pending = list(roots)
    while pending:
        candidate = pending.pop()
        if taken.isdisjoint(walk([candidate])):
            left.append(max(walk([candidate]), key=lambda reading: reading.chance))
        elif candidate not in taken:
            pending += candidate.children
    return sorted(left, key=lambda candidate: -candidate.chance)


def detector_from(arrays: Mapping[str, np.ndarray]) -> PixelDetector:
    classes = Classes(
        tuple(arrays["names"].tolist()),
        arrays["is_thin"],
        arrays["log_sizes"],
        arrays["spreads"],
        float(arrays["scale"]),
    )
    return PixelDetector(
        {name: arrays[f"layer_{name}"] for name in layer_shapes(0)},
        classes,
        Scorer(arrays["scorer"]),
        arrays["tint"],
        arrays["looks"],
        float(arrays["clutter"]),
        int(arrays["turns"]),
    )
