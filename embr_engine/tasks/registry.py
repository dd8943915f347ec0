"""The tasks, by name. A new one takes one line here."""

from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES
from embr_engine.tasks.task import Task

TASKS: dict[str, Task] = {task.name: task for task in (MASKS, POSES, SCENES)}
