"""The adapter of each kind of object."""

from embr_gui.inspector.adapters.base import Adapter
from embr_gui.inspector.adapters.listed import Listed
from embr_gui.inspector.adapters.masks import Masks
from embr_gui.inspector.adapters.poses import Poses
from embr_gui.inspector.adapters.scenes import Scenes
from embr_gui.jobs.requests import Task

_ADAPTERS: dict[str, Adapter] = {
    "mask": Masks(),
    "pose": Poses(),
    "scene": Scenes(),
    "listed": Listed(),
}


def adapter_for(task: Task) -> Adapter:
    return _ADAPTERS[task.kind]
