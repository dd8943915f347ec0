"""Poses for the solver thread. numba is imported only there, once poses are first asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from embr_engine.base.files import naming_failures
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import PERSON_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, PoseObject
from embr_engine.tasks.poses.defaults import (
    DIVERSITY_RANGES,
    OFFERED_GENERATORS,
    TEMPERATURE_RANGE,
    default_steering,
)
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.task import (
    PersonProblem,
    box_within,
    can_solve,
    is_automatic,
    person_problem,
    prepare_box,
)
from embr_gui.jobs.requests import DeepTask, EncoderInput, NoAnswerError
from embr_gui.panels.mode import Controls, generator_choices
from embr_gui.state.gallery import GalleryState

if TYPE_CHECKING:
    from embr_engine.tasks.poses.person import PreparedPerson

PEOPLE_KEPT = 4


@dataclass(frozen=True)
class ModelFile:
    """Names a model. A file that was trained again is another model."""

    path: Path | None = None  # None for the shipped one
    modified: int = 0
    backbone: str = ""  # that a deep model's file asks for
    stiffness: float = 1.0  # these two scale the tree's springs and its biases of pairs of types
    pairing: float = 1.0

    @classmethod
    def at(cls, path: Path) -> Self:
        with naming_failures("read the pose model", path):
            file = cls(path.absolute(), path.stat().st_mtime_ns)
        cues = _read(file.path, file.modified, None).cues
        return replace(file, backbone=cues.dino) if cues else file

    def __str__(self) -> str:
        name = self.path.name if self.path else "Built in"
        return name if self.stiffness == self.pairing == 1 else f"{name}, adjusted"


def read_model(file: ModelFile, cues: DeepCues | None = None) -> PoseModel:
    """Without cues, the shipped classic model stands in for a deep model's file."""
    path = None if file.backbone and cues is None else file.path
    model = _read(path, file.modified if path else 0, cues)
    if file.stiffness == file.pairing == 1:
        return model
    biases = np.concatenate([model.tree.biases[:1], model.tree.biases[1:] * file.pairing])
    tree = model.tree._replace(springs=model.tree.springs * file.stiffness, biases=biases)
    return replace(model, tree=tree)


@lru_cache(maxsize=4)
def _read(path: Path | None, modified: int, cues: DeepCues | None) -> PoseModel:
    from embr_engine.tasks.poses.model_file import load_pose_model

    return load_pose_model(path, cues)


@dataclass(frozen=True, eq=False)
class PosePhoto:
    """The slow step depends on the box too, so it waits for ``make_problem``."""

    image: np.ndarray
    model: PoseModel


@lru_cache(maxsize=PEOPLE_KEPT)
def _person(photo: PosePhoto, box: Box | None) -> "PreparedPerson":
    return prepare_box(photo.image, photo.model, box)


class PoseTask(DeepTask):
    kind = "pose"
    networks = ("dino",)

    def __init__(self) -> None:
        self.is_warm = False

    def warm_up(self) -> None:
        """Compile the kernels, also those for pins, so that the first drag does not wait."""
        try:
            person = prepare_box(np.zeros((100, 100, 3), np.uint8), read_model(ModelFile()), None)
            pinned = PoseObject.blank(0, "", "#000000").with_pins({0: (0, 0)})
            person_problem(person, pinned).open_solver().solve()
        finally:
            self.is_warm = True

    def first_label(self, classes: ClassList) -> str:
        return next((entry.name for entry in classes.classes if entry.skeleton), PERSON_CLASS)

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> PoseObject:
        skeleton = classes.skeleton_of(label) or BODY
        return PoseObject.blank(object_id, label, colour, skeleton)

    def prepare(self, image: np.ndarray, model: ModelFile) -> PosePhoto:
        return PosePhoto(image, read_model(model))

    def cues_for(self, model: ModelFile, cues: DeepCues) -> DeepCues | None:
        if model.path and not model.backbone:
            return None
        is_named = cues.dino != DeepCues.dino
        return DeepCues(dino=cues.dino if is_named else model.backbone or cues.dino)

    def focus(self, document: Document, object_id: int) -> Box | None:
        box = box_within(document.find_pose(object_id).box, document.shape)
        return None if box == (0, 0, document.width, document.height) else box

    def encode(self, source: EncoderInput) -> "PreparedPerson":
        return prepare_box(source.image, read_model(source.model, source.cues), source.focus)

    def question(self, document: Document, object_id: int) -> object | None:
        item = document.find_pose(object_id)
        if not can_solve(item, document.shape):
            return None
        places = BODY.places_of(item.skeleton.joints)
        given = [
            point if joint in item.pins or place is None else None
            for joint, (point, place) in enumerate(zip(item.points, places, strict=True))
        ]
        is_optional = is_automatic(item, document.shape)
        return item.skeleton, item.box, item.swapped, item.start, item.pins, given, is_optional

    def make_problem(
        self, prepared: "PosePhoto | PreparedPerson", document: Document, object_id: int
    ) -> PersonProblem:
        item = document.find_pose(object_id)
        person = _person(prepared, item.box) if isinstance(prepared, PosePhoto) else prepared
        return person_problem(person, item, is_automatic(item, document.shape))

    def agreeing(
        self, problem: PersonProblem, candidates: Candidates, answers: tuple
    ) -> np.ndarray:
        """Pins take the place of answers, so none rules a pose out."""
        return np.ones(len(candidates.labellings), bool)

    def finish(
        self, problem: PersonProblem, labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        if problem.has_no_answer:
            raise NoAnswerError("Nobody is on this photo.")
        return {"points": problem.points(labelling)}


def problem_of(gallery: GalleryState) -> PersonProblem:
    assert isinstance(gallery.search_result.problem, PersonProblem)
    return gallery.search_result.problem


TASK = PoseTask()
CONTROLS = Controls(
    task=TASK,
    default_steering=default_steering,
    generators=generator_choices(OFFERED_GENERATORS, DIVERSITY_RANGES),
    temperature_range=TEMPERATURE_RANGE,
    models={str(ModelFile()): ModelFile()},
)
