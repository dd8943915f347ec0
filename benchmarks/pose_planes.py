"""What diverse cutting planes do to rounds and time: ``python -m benchmarks.pose_planes``.

A small run, on 30 views of PARSE's training people.
"""

import time

from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine.pose.training.sources import read_people
from embr_engine.pose.training.trainer import PoseTrainer, TrainingPlan

VIEWS = 30
GAP = 0.1  # of the objective, between it and its lower bound
MOST_ROUNDS = 60


def main() -> None:
    patches, _ = read_people(DATA / "parse" / "labels.mat", None, False, lambda done, total: None)
    PoseTrainer([patches], [], TrainingPlan(views=12, planes=2)).advance()  # compiles the kernels
    rows = []
    for planes in (1, 2, 4, 8):
        trainer = PoseTrainer([patches], [], TrainingPlan(views=VIEWS, planes=planes))
        start, rounds, gap = time.process_time(), 0, 1.0
        while gap > GAP and rounds < MOST_ROUNDS:
            if result := trainer.advance():
                rounds, gap = rounds + 1, 1 - result.lower_bound / result.objective
        rows.append(
            (str(planes), str(rounds), f"{time.process_time() - start:.0f} s", f"{gap:.1%}")
        )
    print_table(rows, ("planes", f"rounds to a gap of {GAP:.0%}", "processor time", "gap"))


if __name__ == "__main__":
    main()
