"""Prints new prior weights for `embr_engine/fewshot/pixels/scoring.py`.

Networks learn from five photos, and their candidates are judged on the other tuning photos.
"""

import argparse
import math

import numpy as np

from benchmarks.accuracy.fewshot_pixels import LABELLED, TARGETS, read_cases
from embr_engine.base.progress import no_progress
from embr_engine.fewshot.pixels.calibration import judge
from embr_engine.fewshot.pixels.learner import PixelLearner
from embr_engine.fewshot.pixels.maps import predict
from embr_engine.fewshot.pixels.scenes import cut_scenes
from embr_engine.fewshot.pixels.scoring import PRIOR, Judged, fit_scorer
from embr_engine.fewshot.pixels.views import measure_levels


def judged_candidates(kind: str, draw: int, learner: PixelLearner) -> list[Judged]:
    pool, rng, judged = read_cases(kind)[0], np.random.default_rng(draw), []
    cases = [pool[number] for number in rng.permutation(len(pool))]
    detector = learner.learn([case.example(False) for case in cases[:LABELLED]], [], None)
    for case in cases[LABELLED:]:
        levels, example = measure_levels(case.image, detector.tint), case.example(False)
        whole = 4 * math.prod(case.image.shape)
        (scene,) = cut_scenes(case.image, levels, example, detector.classes, whole, rng)
        maps = predict(detector.weights, scene.pixels.__getitem__, scene.ids.shape, 2, no_progress)
        judged += judge(maps, detector.classes, scene.ids, no_progress)
    return judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--steps", type=int, default=PixelLearner.steps)
    options = parser.parse_args()
    learner, judged = PixelLearner(steps=options.steps), []
    for kind in TARGETS:
        for draw in range(options.draws):
            judged += judged_candidates(kind, draw, learner)
    weights = fit_scorer(judged, np.zeros_like(PRIOR), 2).weights
    for name, pairs in zip(("_COMPACT", "_THIN"), weights.swapaxes(1, 2), strict=True):
        print(name, "=", tuple(map(tuple, pairs.round(2).tolist())))


if __name__ == "__main__":
    main()
