"""The tasks, by name. A new one takes one line here."""

from embr_engine.project.objects import OBJECT_KINDS
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES
from embr_engine.tasks.task import Task

TASKS: dict[str, Task] = {}


def register(task: Task) -> None:
    """Gives it its objects in documents, its command, presets, tuning and evaluation."""
    TASKS[task.name] = task
    OBJECT_KINDS[task.kind] = task.object_type


register(MASKS)
register(POSES)
register(SCENES)
