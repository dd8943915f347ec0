"""How often a pose is invented where nobody is, and how often a person is lost.

``--tune`` shows, on other pictures, what each least score in ``pose.presence`` would give.
"""

import argparse

import numpy as np

from benchmarks.accuracy.presence_data import (
    TEST_WITH,
    TEST_WITHOUT,
    TUNING_WITH,
    TUNING_WITHOUT,
    scores_on,
)
from benchmarks.table import at_most, figure, print_table
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.presence import presence

TARGET = at_most(2)  # per cent, with deep cues
_TARGETED = ("voc-objects, odd", "voc2007 test (trained on)", "PARSE 101–305")


def mistakes(model: PoseModel, scores: np.ndarray, has_people: bool) -> np.ndarray:
    return np.array([(presence(model, *pair) >= 0) != has_people for pair in scores])


def report(models: dict[str, PoseModel]) -> None:
    rows = []
    for name, pictures in (TEST_WITHOUT | TEST_WITH).items():
        row = [name, "person lost" if name in TEST_WITH else "pose invented"]
        for model in models.values():
            wrong = mistakes(model, scores_on(pictures, model), name in TEST_WITH)
            target = TARGET if model.cues and name in _TARGETED else None
            share = figure(100 * wrong.mean(), "{:.1f}%", target)
            row.append(f"{share} ({wrong.sum()} of {len(wrong)})")
        rows.append([*row, TARGET.text("{:g}%") if name in _TARGETED else ""])
    print_table(rows, ("pictures", "mistake", *models, "target, deep"))


def tune(models: dict[str, PoseModel]) -> None:
    sets, rows = TUNING_WITHOUT | TUNING_WITH, []
    for cues, model in models.items():
        scores = {name: scores_on(pictures, model) for name, pictures in sets.items()}
        for shift in np.arange(-3, 4) * (1.0 if model.cues else 0.05):
            wrong = (mistakes(model, scores[name] - shift, name in TUNING_WITH) for name in sets)
            rows.append(
                [cues, f"{shift:+.2f}", *(f"{each.sum()} of {len(each)}" for each in wrong)]
            )
    print_table(rows, ("cues", "change of the least score", *(f"wrong: {name}" for name in sets)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true")
    run = tune if parser.parse_args().tune else report
    run({"classic": load_pose_model(), "deep": load_pose_model(cues=DeepCues())})
