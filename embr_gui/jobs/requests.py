"""The immutable snapshots that the solver and encoder threads are given."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.steering import Steering
from embr_engine.project.document import Document
from embr_engine.tasks.answers import AnswerFields
from embr_engine.tasks.task import Model, Task


@dataclass(frozen=True)
class EncodingKey:
    """Names one pass of a deep model's networks over a photo."""

    path: Path
    model: Model
    focus: Hashable


@dataclass(frozen=True)
class Depth:
    """How far the networks had got with a problem. A labelling means nothing at another depth."""

    model: Model  # the wanted one or, until its networks have seen the photo, its stand-in
    wanted: Model = field(compare=False)
    is_zoomed: bool = False

    @property
    def level(self) -> int:
        return self.model.is_deep + self.is_zoomed

    def leads_to(self, model: Model) -> bool:
        """Whether it waits for, or already has, the networks of this model."""
        return self.wanted.cues == model.cues


@dataclass(frozen=True)
class ProblemKey:
    """One object at one revision. Equal keys have the same problem."""

    path: Path
    object_id: int
    question: object
    document: Document = field(compare=False)
    depth: Depth

    @property
    def model(self) -> Model:
        return self.depth.model

    @property
    def task(self) -> Task:
        return self.depth.model.task

    @property
    def encoding_key(self) -> EncodingKey | None:
        """The encoding that its problem is made from."""
        return self._encoding_key(self.depth.model)

    @property
    def wanted_encoding_key(self) -> EncodingKey | None:
        return self._encoding_key(self.depth.wanted)

    @property
    def unzoomed(self) -> "ProblemKey":
        return replace(self, depth=replace(self.depth, is_zoomed=False))

    def asks_the_same(self, other: "ProblemKey") -> bool:
        """Whether the two differ at most in how far the networks have got."""
        is_same_model = self.model.stand_in == other.model.stand_in
        return is_same_model and replace(self, depth=other.depth) == other

    def _encoding_key(self, model: Model) -> EncodingKey | None:
        if not model.is_deep:
            return None
        return EncodingKey(self.path, model, model.task.focus(self.document, self.object_id))


@dataclass(frozen=True, eq=False)
class Choice:
    """A card that the user chose."""

    labelling: Labelling
    fields: AnswerFields


@dataclass(frozen=True, eq=False)
class PickOverrides:
    """What the user has said about an object's candidates, as against its hints."""

    answers: tuple = ()
    choice: Choice | None = None
    depth: Depth | None = None  # of the cards that it was said of, which then stay


NO_OVERRIDES = PickOverrides()

# A choice made before there are cards. Of the cards, the pick first, it names another one or None.
EarlyChoice = Callable[[Problem, Mapping[int, Labelling]], int | None]


@dataclass(frozen=True, eq=False)
class SolveRequest:
    """All that is needed to work out an object's stored answer, whatever is on screen by then."""

    problem_key: ProblemKey
    steering: Steering
    overrides: PickOverrides
    early_choice: EarlyChoice | None = None
