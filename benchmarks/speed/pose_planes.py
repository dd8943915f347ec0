"""What diverse cutting planes do to rounds and time: ``python -m benchmarks.speed.pose_planes``.

A small run on PARSE's training people. The gap is between the objective and its lower bound.
"""

import time

from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine.base.progress import no_progress
from embr_engine.tasks.poses.training.sources import read_people
from embr_engine.tasks.poses.training.trainer import PoseTrainer, TrainingPlan
from embr_engine.tasks.poses.training.views import TrainingPatch

VIEWS = 200
ROUNDS = 4


def measure(patches: list[TrainingPatch], planes: int) -> list[str]:
    trainer = PoseTrainer([patches], [], TrainingPlan(views=VIEWS, planes=planes))
    start, cells = time.process_time(), list[str]()
    while len(cells) < ROUNDS:
        if result := trainer.advance():
            gap = 1 - result.lower_bound / result.objective
            cells.append(f"{gap:.0%} at {time.process_time() - start:.0f} s")
    return [str(planes), *cells]


def main() -> None:
    patches, _ = read_people(DATA / "parse" / "labels.mat", None, False, no_progress)
    PoseTrainer([patches], [], TrainingPlan(views=12, planes=2)).advance()  # compiles the kernels
    heading = "planes", *(f"gap in round {number + 1}" for number in range(ROUNDS))
    print_table((measure(patches, planes) for planes in (1, 4)), heading)


if __name__ == "__main__":
    main()
