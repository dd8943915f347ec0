"""What the solver thread needs to know of a mode, and the snapshots that it is given."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.steering import Steering
from embr_engine.project.classes import ClassList
from embr_engine.project.document import AnyObject, Document


class Task(Protocol):
    """The half of a mode that has no widgets and no state."""

    kind: str  # of the objects that it solves

    def warm_up(self) -> None:
        """Import and compile whatever is slow, once the window is up."""

    def first_label(self, classes: ClassList) -> str:
        """The class of new objects until the user names another."""

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> AnyObject:
        """A blank object of this task's kind."""

    def prepare(self, image: np.ndarray, model: Any) -> Any:
        """All that depends on the photo alone."""

    def question(self, document: Document, object_id: int) -> object | None:
        """What an object's answer depends on, to be compared. None if there is nothing to solve."""

    def make_problem(self, prepared: Any, document: Document, object_id: int) -> Problem: ...

    def agreeing(self, problem: Any, candidates: Candidates, answers: tuple) -> np.ndarray:
        """A flag for each distinct labelling: does it match what the user has answered?"""

    def finish(
        self, problem: Any, labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        """The fields of the object that store this labelling."""


@dataclass(frozen=True)
class Subject:
    """One object at one revision. Equal subjects have the same problem."""

    path: Path
    object_id: int
    task: Task
    model: Hashable
    question: object
    document: Document = field(compare=False)


@dataclass(frozen=True, eq=False)
class Choice:
    """A card that the user chose."""

    labelling: Labelling
    risk: float
    model: Hashable  # a labelling means nothing under another model


@dataclass(frozen=True, eq=False)
class Wishes:
    """What the user has said about an object's candidates, as against its hints."""

    answers: tuple = ()
    choice: Choice | None = None


NO_WISHES = Wishes()


@dataclass(frozen=True, eq=False)
class Order:
    """All that is needed to work out an object's stored answer, whatever is on screen by then."""

    subject: Subject
    steering: Steering
    wishes: Wishes
