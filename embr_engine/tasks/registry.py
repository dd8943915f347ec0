"""What commands and experiments need to know of each task. Quick to import."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from embr_engine.base import fingerprints
from embr_engine.decision.problem import TaskName
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks import defaults as scribble
from embr_engine.tasks.masks.model import LOSSES as MASK_LOSSES
from embr_engine.tasks.poses import defaults as pose
from embr_engine.tasks.scenes import defaults as pasting


@dataclass(frozen=True, kw_only=True)
class Task:
    name: TaskName
    networks: tuple[str, ...]  # the fields of DeepCues that it uses
    losses: tuple[str, ...]
    measures: tuple[str, ...]  # instance-level ones, the usual first; the last is corpus-level
    default_steering: Callable[[str | None, bool], Steering]  # of a generator, for deep cues or not
    diversity_ranges: Mapping[str, tuple[float, float]]
    temperature_range: tuple[float, float]
    noise_levels: int = 5  # how many λ an evaluation tries for Perturb-and-MAP


MASKS = Task(
    name="segment",
    networks=("sam", "dino"),
    losses=MASK_LOSSES,
    measures=("iou", "corpus-iou"),
    default_steering=scribble.default_steering,
    diversity_ranges=scribble.DIVERSITY_RANGES,
    temperature_range=scribble.TEMPERATURE_RANGE,
)
POSES = Task(
    name="pose",
    networks=("dino",),
    losses=pose.LOSSES,
    measures=("pck", "pcp", "apk"),
    default_steering=pose.default_steering,
    diversity_ranges=pose.DIVERSITY_RANGES,
    temperature_range=pose.TEMPERATURE_RANGE,
    noise_levels=1,  # noise on every level makes a candidate cost fifty of DivMBest's
)
SCENES = Task(
    name="paste",
    networks=("sam", "dino"),
    losses=pasting.LOSSES,
    measures=("mean-iou", "corpus-iou"),
    default_steering=pasting.default_steering,
    diversity_ranges=pasting.DIVERSITY_RANGES,
    temperature_range=pasting.TEMPERATURE_RANGE,
)
TASKS: dict[str, Task] = {task.name: task for task in (MASKS, POSES, SCENES)}


@dataclass(frozen=True, eq=False)
class Method:
    """All that turns a photo into a problem."""

    task: Task
    model: Any  # the task's own kind
    cues: DeepCues | None

    def fingerprint(self) -> str:
        return fingerprints.of_method(self.model, self.cues, self.task.networks)
