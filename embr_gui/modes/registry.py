"""The modes, by their name for ``--mode``. A new one takes one line here. Imports no Qt."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from embr_gui.modes.base import Mode

MODES = {
    "scribble": "embr_gui.modes.masks.mode:MaskMode",
    "pose": "embr_gui.modes.poses.mode:PoseMode",
    "paste": "embr_gui.modes.scenes.mode:SceneMode",
}


def mode_class(name: str) -> "type[Mode]":
    found: type[Mode] = resolve_name(MODES[name])
    return found
