"""The tasks, by name. A new one takes one line here."""

from dataclasses import dataclass
from typing import Any

from embr_engine.base import fingerprints
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES
from embr_engine.tasks.task import Task

TASKS: dict[str, Task] = {task.name: task for task in (MASKS, POSES, SCENES)}


@dataclass(frozen=True, eq=False)
class Method:
    """All that turns a photo into a problem."""

    task: Task
    model: Any  # the task's own kind
    cues: DeepCues | None

    def fingerprint(self) -> str:
        return fingerprints.of_method(self.model, self.cues, self.task.networks)
