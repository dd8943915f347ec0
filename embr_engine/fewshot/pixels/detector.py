"""Finding a photo's objects with what was learned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Findings
from embr_engine.fewshot.pixels.candidates import Candidate, find_candidates, walk
from embr_engine.fewshot.pixels.cards import Drawer
from embr_engine.fewshot.pixels.classes import Classes, max_scale
from embr_engine.fewshot.pixels.maps import Maps, predict
from embr_engine.fewshot.pixels.network import Weights, layer_shapes
from embr_engine.fewshot.pixels.risk import photo_risk
from embr_engine.fewshot.pixels.scoring import PRIOR, Scorer, choose
from embr_engine.fewshot.pixels.training import output_count
from embr_engine.fewshot.pixels.views import Levels, measure_levels, scaled, view

FORMAT_VERSION = 1
PROBE_SIDE = 384  # at the usual working scale
MIN_DOUBTFUL_CHANCE = 0.05
MAX_DOUBTFUL = 100


@dataclass(frozen=True, eq=False)
class PixelDetector:
    weights: Weights
    classes: Classes
    scorer: Scorer
    tint: np.ndarray
    looks: np.ndarray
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
            risk = photo_risk(chosen, doubtful)
            likely = [other for other in doubtful if other.chance >= MIN_DOUBTFUL_CHANCE]
            return Findings(drawer.draw(chosen), risk, drawer.draw(likely[:MAX_DOUBTFUL]))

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
        scales = sorted({min(usual * factor, finest) for factor in (0.25, 0.5, 1, 2.2)})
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
            "version": np.array(FORMAT_VERSION),
            "names": np.array(classes.names),
            "is_thin": classes.is_thin,
            "log_sizes": classes.log_sizes,
            "spreads": classes.spreads,
            "scale": np.array(classes.scale),
            "scorer": self.scorer.weights,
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
    if not np.array_equal(arrays.get("version", np.array(0)), FORMAT_VERSION):
        raise EmbrError("What was learned is of another version of EMBR. Learn again.")
    count, photos = (len(np.atleast_1d(arrays.get(name, ()))) for name in ("names", "looks"))
    layers = layer_shapes(output_count(count))
    shapes = {
        **dict.fromkeys(("is_thin", "log_sizes", "spreads"), (count,)),
        **{f"layer_{name}": shape for name, shape in layers.items()},
        "scorer": PRIOR.shape,
        "scale": (),
        "turns": (),
    }
    is_whole = all(
        name in arrays
        and arrays[name].shape == shape
        and arrays[name].dtype.kind in "biuf"
        and np.isfinite(arrays[name]).all()
        for name, shape in shapes.items()
    )
    if not (is_whole and count and photos and arrays["scale"] > 0 and arrays["turns"] in (2, 4)):
        raise EmbrError("What was learned is damaged. Learn again.")
    classes = Classes(
        tuple(map(str, arrays["names"].ravel())),
        arrays["is_thin"].astype(bool),
        arrays["log_sizes"],
        arrays["spreads"],
        float(arrays["scale"]),
    )
    weights = {name: arrays[f"layer_{name}"].astype(np.float32) for name in layers}
    scorer = Scorer(arrays["scorer"])
    return PixelDetector(weights, classes, scorer, arrays["looks"], int(arrays["turns"]))
