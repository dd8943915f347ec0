"""The adapter of each kind of object."""

from embr_gui.inspector.adapters.base import Adapter
from embr_gui.inspector.adapters.listed import ListedAdapter
from embr_gui.inspector.adapters.masks import MaskAdapter
from embr_gui.inspector.adapters.poses import PoseAdapter
from embr_gui.inspector.adapters.scenes import SceneAdapter
from embr_gui.jobs.requests import WindowTask

_ADAPTERS: dict[str, Adapter] = {
    "mask": MaskAdapter(),
    "pose": PoseAdapter(),
    "scene": SceneAdapter(),
    "listed": ListedAdapter(),
}


def adapter_for(task: WindowTask) -> Adapter:
    return _ADAPTERS[task.kind]
