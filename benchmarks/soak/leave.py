"""What each job on a folder has leave to do to a person's work. Any job may add objects."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Parts = list[dict[str, Any]]  # objects, as ``work_in`` gives them


@dataclass(frozen=True)
class Leave:
    changes: tuple[str, ...] = ()  # fields of any object
    sets_status: bool = True
    unexcused: Callable[[Parts], Parts] = lambda lost: lost  # of the objects gone from a photo


ANYTHING = Leave(unexcused=lambda lost: [])
_BOXES = "box", "oriented_box"
_LOOKS = "label", "colour"
_SEGMENTS = "pinned", "removed"
_JOINTS = "skeleton", "box", "pins", "visibility", "start", "swapped"
_BY_TITLE = {
    "Pre-label(ling)?": Leave(sets_status=False),
    "Boxes to masks": Leave(
        unexcused=lambda lost: [p for p in lost if p.get("form") not in _BOXES]
    ),
    "Import|Set split|Back to drafts|Accept .+|(Split|Remove) the track": Leave(),
    r"(Swap|Join) the tracks|Rename (the track|\d+ objects?)": Leave(_LOOKS),
    "(Rename|Recolour) class|Merge classes": Leave(_LOOKS + _SEGMENTS),
    "Delete class": Leave(
        _SEGMENTS, unexcused=lambda lost: [p for p in lost if p["label"] != lost[0]["label"]]
    ),
    "(New|Edit) skeleton": Leave(_JOINTS),
    "Undo.*|Redo": ANYTHING,  # a move checks these against the folder as it was
}


def leave_for(title: str) -> Leave | None:
    """``title`` is a job's, or that of the step that it leaves in a photo's history."""
    if rejected := re.fullmatch(r"Reject (\d+) objects?", title):
        return Leave(unexcused=lambda lost: lost[int(rejected[1]) :])
    return next((each for name, each in _BY_TITLE.items() if re.fullmatch(name, title)), None)


def is_within(leaves: list[Leave], before: list[Any], after: list[Any]) -> bool:
    """Whether these jobs, between them, may have made the one work of the other."""
    free = {name for leave in leaves for name in leave.changes}

    def rest_of(part: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in part.items() if name not in free}

    kept = list(map(rest_of, after[1:]))
    lost = [part for part in before[1:] if rest_of(part) not in kept]
    for leave in leaves:
        lost = leave.unexcused(lost)
    return not lost and (before[0] == after[0] or any(leave.sets_status for leave in leaves))
