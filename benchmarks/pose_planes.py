"""What diverse cutting planes do to rounds and time: ``python -m benchmarks.pose_planes``.

A small run on PARSE's training people. The gap is between the objective and its lower bound.
"""

import time

from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine.pose.training.sources import read_people
from embr_engine.pose.training.trainer import PoseTrainer, TrainingPlan
from embr_engine.pose.training.views import Patch

VIEWS = 30
ROUNDS = 10
GAPS = (0.5, 0.3, 0.2)


def measure(patches: list[Patch], planes: int) -> list[str]:
    trainer = PoseTrainer([patches], [], TrainingPlan(views=VIEWS, planes=planes))
    start, gaps = time.process_time(), list[float]()
    reached: dict[float, str] = {}
    while len(gaps) < ROUNDS:
        if result := trainer.advance():
            gaps.append(1 - result.lower_bound / result.objective)
            cost = f"{len(gaps)} rounds, {time.process_time() - start:.0f} s"
            reached = {gap: cost for gap in GAPS if gaps[-1] <= gap} | reached
    return [
        str(planes),
        *(reached.get(gap, "not reached") for gap in GAPS),
        f"{gaps[-1]:.0%}, {cost}",
    ]


def main() -> None:
    patches, _ = read_people(DATA / "parse" / "labels.mat", None, False, lambda done, total: None)
    PoseTrainer([patches], [], TrainingPlan(views=12, planes=2)).advance()  # compiles the kernels
    heading = "planes", *(f"to a gap of {gap:.0%}" for gap in GAPS), "gap at the end"
    print_table((measure(patches, planes) for planes in (1, 2, 4)), heading)


if __name__ == "__main__":
    main()
