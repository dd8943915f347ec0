"""Fresh solves, from the photo on disk, with none of the window's caches or threads.

Only the networks' outputs are shared, through the cache on disk, which knows a photo by its pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject
from embr_engine.tasks.answers import answer_fields
from embr_engine.tasks.task import Model, Task
from embr_gui.jobs.requests import PickOverrides


@dataclass(frozen=True, eq=False)
class Asked:
    """All that an object's answer depends on, besides its document."""

    path: Path
    object_id: int
    task: Task
    model: Model
    steering: Steering
    overrides: PickOverrides
    is_zoomed: bool = False


def solve_afresh(asked: Asked, document: Document) -> tuple[Any, Candidates, Decision]:
    problem = _problem(asked, document)
    candidates, allowed = find_candidates(problem, asked.steering), None
    if answers := asked.overrides.answers:
        agreeing = asked.task.agreeing(problem, candidates, answers)
        allowed = agreeing if agreeing.any() else None
    return problem, *settle(problem, candidates, asked.steering, allowed)


def is_answer(item: AnyObject, asked: Asked, document: Document) -> bool:
    """Whether the object holds what that document, so asked, comes to."""
    if choice := asked.overrides.choice:
        problem, labelling, risk = (
            _problem(asked, document),
            choice.labelling,
            choice.fields["risk"],
        )
    else:
        problem, candidates, decision = solve_afresh(asked, document)
        labelling = candidates[decision.pick]
        risk = answer_fields(problem, asked.steering, candidates, decision)["risk"]
    fields = asked.task.finish(problem, labelling, lambda: None)
    is_same = all(getattr(item, name) == value for name, value in fields.items())
    return is_same and item.risk is not None and risk is not None and abs(item.risk - risk) < 1e-6


@lru_cache(maxsize=8)
def photo_at(path: Path) -> np.ndarray:
    return load_image(path)


def _problem(asked: Asked, document: Document) -> Any:
    task, model = asked.task, asked.model
    prepared = partial(_prepared, asked.path, task.prepare, model.stand_in)
    if not model.is_deep:
        return task.make_problem(prepared(), document, asked.object_id)
    focus = task.focus(document, asked.object_id)
    encoded = task.encode(photo_at(asked.path), model, focus, prepared)
    problem = task.make_problem(encoded, document, asked.object_id)
    return task.zoom(problem) if asked.is_zoomed else problem


@lru_cache(maxsize=16)
def _prepared(path: Path, prepare: Callable[[np.ndarray, Any], Any], model: Model) -> Any:
    return prepare(photo_at(path), model)
