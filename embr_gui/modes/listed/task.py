"""A file's candidates for the solver thread, which has nothing to solve."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NoReturn, cast

import numpy as np
from pydantic import InstanceOf

from embr_engine.base.errors import EmbrError
from embr_engine.base.record import Colour, Record
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.problem import Labelling
from embr_engine.decision.steering import Steering
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.tasks.listed.problem import ListedProblem
from embr_gui.jobs.solver import SearchResult
from embr_gui.modes.listed.source import CandidateList
from embr_gui.panels.mode import Controls, GeneratorChoice
from embr_gui.widgets.theme import INSIDE


class ListedObject(Record):
    """The one object of a document that is never saved."""

    kind: Literal["listed"] = "listed"
    id: int = 1
    label: str
    colour: Colour = INSIDE
    hidden: bool = False
    risk: float | None = None
    entropy: float | None = None
    accuracy: float | None = None
    checked: bool = False
    state: Literal["pending", "picked", "fixed"] = "pending"
    cues: str | None = None
    source: InstanceOf[CandidateList]


class ListedTask:
    kind = "listed"

    def warm_up(self) -> None:
        """Reading the file has done all that is slow."""

    def first_label(self, classes: ClassList) -> str:
        return ""

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> NoReturn:
        raise EmbrError("A candidates file is read-only.")

    def prepare(self, image: np.ndarray, model: object) -> None:
        return None

    def question(self, document: Document, object_id: int) -> CandidateList:
        return cast(ListedObject, document.find(object_id)).source

    def make_problem(self, prepared: None, document: Document, object_id: int) -> ListedProblem:
        return self.question(document, object_id).problem

    def agreeing(self, problem: object, candidates: Candidates, answers: tuple) -> np.ndarray:
        return np.ones(len(candidates.labellings), bool)

    def finish(
        self, problem: object, labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        return {}


def list_of(search_result: SearchResult) -> CandidateList:
    return cast(CandidateList, search_result.problem_key.question)


def controls_for(source: CandidateList) -> Controls:
    return replace(
        CONTROLS,
        default_steering=lambda generator: source.steering,
        temperature_range=source.temperature_range,
        max_candidates=source.steering.candidates,
    )


_NO_FILE = Steering(generator="divmbest", diversity=0, candidates=1, temperature=1, loss="iou")
CONTROLS = Controls(
    task=ListedTask(),
    default_steering=lambda generator: _NO_FILE,
    generators=[GeneratorChoice(_NO_FILE.generator, "The file", "It lists the candidates.", None)],
    temperature_range=(0.01, 10),
    models={"The file’s own": "file"},
    picks=PLAIN_PICKS,
)
