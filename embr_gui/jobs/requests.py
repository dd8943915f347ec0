"""What the solver thread needs to know of a mode, and the snapshots that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject
from embr_engine.tasks.answers import AnswerFields


class NoAnswerError(EmbrError):
    """What an object stands for is not on the photo, so the object is to go."""


class WindowTask(Protocol):
    """The half of a mode that has no widgets and no state."""

    kind: str  # of the objects that it solves

    def warm_up(self) -> None:
        """Import and compile whatever is slow, once the window is up."""

    def first_label(self, classes: ClassList) -> str:
        """The class of new objects until the user names another."""

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> AnyObject:
        """A blank object of this task's kind."""

    def prepare(self, image: np.ndarray, model: Any) -> Any:
        """All that depends on the photo alone, for the classic cues."""

    def question(self, document: Document, object_id: int) -> object | None:
        """What an object's answer depends on, to be compared. None if there is nothing to solve."""

    def make_problem(self, prepared: Any, document: Document, object_id: int) -> Problem: ...

    def agreeing(self, problem: Any, candidates: Candidates, answers: tuple) -> np.ndarray:
        """A flag for each distinct labelling: does it match what the user has answered?"""

    def finish(
        self, problem: Any, labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        """The fields of the object that store this labelling. May raise NoAnswerError."""


@dataclass(frozen=True, eq=False)
class EncoderInput:
    """What a task encodes."""

    image: np.ndarray
    model: Any
    cues: DeepCues
    focus: Any
    classic: Callable[[], Any]  # gives what ``prepare`` makes of the image


class DeepTask(ABC):
    """The rest of a task that has deep cues too. Its classic answer stands in for a while."""

    networks: tuple[str, ...]  # the fields of DeepCues that it uses
    zooms = False

    @abstractmethod
    def prepare(self, image: np.ndarray, model: Any) -> Any: ...

    @abstractmethod
    def encode(self, source: EncoderInput) -> Any:
        """What ``make_problem`` gets in place of the prepared photo. On the encoder thread."""

    def cues_for(self, model: Any, cues: DeepCues) -> DeepCues | None:
        """What this model makes of the user's networks. None if it is classic by nature."""
        return cues

    def focus(self, document: Document, object_id: int) -> Hashable:
        """What the object's encoding depends on, if on more than the photo."""
        return None

    def wants_zoom(self, problem: Any) -> bool:
        return False

    def zoom(self, problem: Any) -> Problem:
        """The same question from closer by. On the encoder thread."""
        return problem


@dataclass(frozen=True)
class EncodingKey:
    """Names one encoding."""

    path: Path
    task: DeepTask
    model: Hashable
    cues: DeepCues
    focus: Hashable


@dataclass(frozen=True, kw_only=True)
class Depth:
    """How far the networks had got with a problem. A labelling means nothing at another depth."""

    cues: DeepCues | None = None
    is_zoomed: bool = False
    wanted: DeepCues | None = field(default=None, compare=False)  # which classic cues stand in for

    @property
    def level(self) -> int:
        return bool(self.cues) + self.is_zoomed


CLASSIC = Depth()


@dataclass(frozen=True)
class ProblemKey:
    """One object at one revision. Equal subjects have the same problem."""

    path: Path
    object_id: int
    task: WindowTask
    model: Hashable
    question: object
    document: Document = field(compare=False)
    depth: Depth = CLASSIC

    @property
    def cues(self) -> DeepCues | None:
        return self.depth.cues

    @property
    def encoding_key(self) -> EncodingKey | None:
        """The encoding that its problem is made from."""
        return self._encoding_key(self.depth.cues)

    @property
    def wanted_encoding_key(self) -> EncodingKey | None:
        return self._encoding_key(self.depth.wanted)

    @property
    def unzoomed(self) -> "ProblemKey":
        return replace(self, depth=replace(self.depth, is_zoomed=False))

    def asks_the_same(self, other: "ProblemKey") -> bool:
        """Whether the two differ in depth at most."""
        return replace(self, depth=other.depth) == other

    def _encoding_key(self, cues: DeepCues | None) -> EncodingKey | None:
        if cues is None or not isinstance(task := self.task, DeepTask):
            return None
        return EncodingKey(
            self.path, task, self.model, cues, task.focus(self.document, self.object_id)
        )


@dataclass(frozen=True, eq=False)
class Choice:
    """A card that the user chose."""

    labelling: Labelling
    fields: AnswerFields
    model: Hashable  # a labelling means nothing under another model


@dataclass(frozen=True, eq=False)
class PickOverrides:
    """What the user has said about an object's candidates, as against its hints."""

    answers: tuple = ()
    choice: Choice | None = None
    depth: Depth | None = None  # of the cards that it was said of, which then stay


NO_OVERRIDES = PickOverrides()


@dataclass(frozen=True, eq=False)
class SolveRequest:
    """All that is needed to work out an object's stored answer, whatever is on screen by then."""

    problem_key: ProblemKey
    steering: Steering
    overrides: PickOverrides
