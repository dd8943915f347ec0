"""Poses as a task: from a stored pose to the solver's problem, and back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.problem import (
    Features,
    Hypothesis,
    Labelling,
    Loss,
    Origin,
    Solvable,
    Solver,
)
from embr_engine.decision.risk import decide
from embr_engine.decision.steering import Steering
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.networks.cues import DeepCues, cues_of_model
from embr_engine.project.classes import PERSON_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, Points, PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.cases import DataSource, FoundCases, Labels
from embr_engine.tasks.poses.defaults import (
    DEFAULTS,
    DIVERSITY_RANGES,
    LOSSES,
    MEASURES,
    TEMPERATURE_RANGE,
)
from embr_engine.tasks.poses.doubt import label_disagreement
from embr_engine.tasks.poses.model import LearnedModel, PoseModel, is_turned
from embr_engine.tasks.task import Model, NoAnswerError, Task, modified_time

if TYPE_CHECKING:
    from embr_engine.tasks.poses.person import PreparedPerson
    from embr_engine.tasks.poses.problem import PoseProblem

MIN_BOX = 20  # pixels along its longer side: the least that the solver takes
MAX_FOUND = 12
LEARNED_FILE = "pose-model.npz"  # kept with a folder's classes
PEOPLE_KEPT = 4
MIN_JUDGED_JOINTS = 4
SAME_PERSON = 0.5  # the share of the smaller of two boxes that the other covers

_TORSO = Skeleton(joints=("left_shoulder", "left_hip", "right_shoulder", "right_hip"))


@dataclass(frozen=True, eq=False)
class PersonProblem:
    """A pose problem that answers in one stored pose's own skeleton."""

    body: "PoseProblem"
    item: PoseObject
    is_automatic: bool = False

    @property
    def losses(self) -> Mapping[str, Loss]:
        return self.body.losses

    def open_solver(self) -> Solver:
        return self.body.open_solver()

    def score(self, labelling: Labelling) -> float:
        return self.body.score(labelling)

    def ranked(self) -> Iterator[Labelling]:
        return self.body.ranked()

    def max_diverse(self) -> Iterator[Labelling]:
        return self.body.max_diverse()

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        return self.body.variants()

    @property
    def origin(self) -> Origin:
        return self.body.origin

    @property
    def has_no_answer(self) -> bool:
        """Nobody is there, and the user has not said otherwise."""
        return self.is_automatic and self.body.presence < 0

    def why_unchecked(self, labelling: Labelling) -> str | None:
        if self.item.start:
            return "it was imported"
        if self.item.track:
            return "it is part of a track"
        if len(self.body_places) != len(self.body.skeleton.joints) or None in self.body_places:
            return "its skeleton is not the model’s"
        return self.body.why_unchecked(labelling)

    def rival(self, labelling: Labelling) -> Hypothesis | None:
        """The pose with its sides swapped, while they are open."""
        chance = self.body.person.from_behind
        if not (chance and has_open_sides(self.item)):
            return None
        return Hypothesis(self.body.turned(labelling), min(chance, 1 - chance))

    def features(self, labellings: np.ndarray) -> Features:
        return self.body.features(labellings)

    def consensus(
        self, labellings: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
    ) -> Labelling:
        return self.body.consensus(labellings, weights, safest, loss, alpha)

    @property
    def model(self) -> PoseModel:
        return self.body.person.model

    @cached_property
    def body_places(self) -> list[int | None]:
        """For each of the pose's joints, which of the model's it is."""
        return self.body.skeleton.places_of(self.item.skeleton.joints)

    def answer(self, labelling: Labelling) -> dict[str, Any]:
        """The fields that store it. Later pins and tracks keep to the way that it faces."""
        fields: dict[str, Any] = {"points": self.points(labelling)}
        if has_open_sides(self.item):
            fields["turned"] = self.body.from_behind != bool(is_turned(labelling))
        return fields

    def points(self, labelling: Labelling) -> Points:
        """Pins stay, and so do imported or placed joints that the model lacks."""
        item, solved = self.item, self.body.joints(labelling)
        points = list(item.points)
        for joint, place in enumerate(self.body_places):
            if place is None or joint in item.pins:
                continue
            x, y = solved[place].round(2).tolist()
            if not np.isnan(x):
                points[joint] = x, y
            elif item.start is None:  # what is there came from another model
                points[joint] = None
        return tuple(points)


@dataclass(frozen=True, kw_only=True)
class PoseModelFile(Model):
    """The shipped classic model stands in for a deep model's file."""

    modified: int = 0
    backbone: str = ""  # that a deep model's file asks for
    stiffness: float = 1.0  # these two scale the tree's springs and its biases of pairs of types
    pairing: float = 1.0
    kept: Path | None = None  # the file of a model that was learned from a folder
    learned: LearnedModel | None = field(default=None, compare=False, repr=False)

    @property
    def task(self) -> "PoseTask":
        return POSES

    @property
    def skeleton(self) -> Skeleton:
        """That of its parameters, known without reading them."""
        return self.learned.skeleton if self.learned else BODY

    def skeleton_for(self, item: PoseObject) -> Skeleton:
        """In which this pose is solved. A class that was not learned gets the built-in model."""
        own = self.learned and self.learned.for_class(item.label, item.skeleton)
        return own.skeleton if own else BODY

    def question(self, document: Document, object_id: int) -> object | None:
        return POSES.question(document, object_id, self)

    def __str__(self) -> str:
        name = (
            self.path.name if self.path else "Learned from this folder" if self.kept else "Built in"
        )
        return name if self.stiffness == self.pairing == 1 else f"{name}, adjusted"

    def with_cues(self, cues: DeepCues | None) -> Self:
        if cues is None or self.trained_for == "classic":
            return replace(self, cues=None)
        own = cues_of_model(DeepCues(dino=cues.dino), self.backbone or cues.dino)
        return replace(self, cues=own)

    @property
    def trained_for(self) -> str | None:
        if not (self.path or self.kept):
            return None
        return "deep" if self.backbone else "classic"

    def read_parameters(self) -> PoseModel:
        path = None if self.backbone and not self.is_deep else self.path or self.kept
        model = _read_model(path, self.modified if path else 0, self.cues)
        if self.stiffness == self.pairing == 1:
            return model
        biases = np.concatenate([model.tree.biases[:1], model.tree.biases[1:] * self.pairing])
        tree = model.tree._replace(springs=model.tree.springs * self.stiffness, biases=biases)
        return replace(model, tree=tree)


@lru_cache(maxsize=4)
def _read_model(path: Path | None, modified: int, cues: DeepCues | None) -> PoseModel:
    from embr_engine.tasks.poses.model_file import load_pose_model

    return load_pose_model(path, cues)


@dataclass(frozen=True, eq=False)
class PreparedPeople:
    """The slow step depends on the box too, so it waits for ``make_problem``."""

    image: np.ndarray
    model: PoseModel


@lru_cache(maxsize=PEOPLE_KEPT)
def _person(photo: PreparedPeople, model: PoseModel, box: Box | None) -> "PreparedPerson":
    return prepare_box(photo.image, model, box)


def model_for(model: PoseModel, label: str, skeleton: Skeleton) -> PoseModel:
    """What solves poses of this class: its learned model, or else one of people."""
    if not isinstance(model, LearnedModel):
        return model
    return model.for_class(label, skeleton) or POSES.default_model.parameters


class PoseTask(Task):
    name = "pose"
    object_type = PoseObject
    default_model: PoseModelFile = PoseModelFile()
    networks = ("dino",)
    defaults = DEFAULTS
    diversity_ranges = DIVERSITY_RANGES
    temperature_range = TEMPERATURE_RANGE
    losses = LOSSES
    measure_titles = MEASURES
    noise_levels = 1  # noise on every level makes a candidate cost fifty of DivMBest's
    case_phrase = " with a pose"
    data_set_layout = "that has PARSE's labels.mat or LSP's joints.mat"

    def load_model(self, source: Path | str) -> PoseModelFile:
        path, modified = Path(source).absolute(), modified_time(Path(source), "pose model")
        read = _read_model(path, modified, None)
        return PoseModelFile(
            path=path,
            modified=modified,
            backbone=read.cues.dino if read.cues else "",
            source=str(source),
            learned=read if isinstance(read, LearnedModel) else None,
        )

    def learned_model(self, store: Store) -> PoseModelFile | None:
        if (path := store.find_kept(LEARNED_FILE)) is None:
            return None
        try:
            return replace(self.load_model(path), path=None, kept=path, source="")
        except EmbrError:  # reading its parameters says why
            return PoseModelFile(kept=path)

    def warm_up(self) -> None:
        """Compile the tree's kernels, which all models share. No model of people is read or run."""
        from embr_engine.tasks.poses import problem  # noqa: F401
        from embr_engine.tasks.poses.inference import compile_kernels

        compile_kernels()

    def first_label(self, classes: ClassList) -> str:
        return next((entry.name for entry in classes.classes if entry.skeleton), PERSON_CLASS)

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> PoseObject:
        skeleton = classes.skeleton_of(label) or self.default_model.skeleton
        return PoseObject.blank(object_id, label, colour, skeleton)

    def question(
        self, document: Document, object_id: int, model: Model | None = None
    ) -> object | None:
        item = document.find_pose(object_id)
        if not can_solve(item, document.shape, model):
            return None
        skeleton = _skeleton_for(item, model)
        places = skeleton.places_of(item.skeleton.joints)
        given = [
            point if joint in item.pins or place is None else None
            for joint, (point, place) in enumerate(zip(item.points, places, strict=True))
        ]
        is_optional = is_automatic(item, document.shape)
        sides = None if has_open_sides(item) else (item.swapped, item.turned, bool(item.track))
        steps = item.box, sides, item.start, item.pins, given, is_optional
        has_model_by_class = isinstance(model, PoseModelFile) and model.learned
        return item.skeleton, item.label if has_model_by_class else None, *steps

    def follows_pick(self, item: PoseObject) -> bool:
        return not item.follows_track

    def prepare(self, image: np.ndarray, model: Model) -> PreparedPeople:
        return PreparedPeople(image, model.stand_in.parameters)

    def focus(self, document: Document, object_id: int) -> Box | None:
        box = box_within(document.find_pose(object_id).box, document.shape)
        return None if box == (0, 0, document.width, document.height) else box

    def encode(
        self, image: np.ndarray, model: Model, focus: Box | None, prepared: Callable[[], Any]
    ) -> "PreparedPerson":
        return prepare_box(image, model.parameters, focus)

    def make_problem(
        self, prepared: "PreparedPeople | PreparedPerson", document: Document, object_id: int
    ) -> PersonProblem:
        item = document.find_pose(object_id)
        if isinstance(prepared, PreparedPeople):
            model = model_for(prepared.model, item.label, item.skeleton)
            prepared = _person(prepared, model, item.box)
        return person_problem(prepared, item, is_automatic(item, document.shape))

    def finish(
        self, problem: PersonProblem, labelling: Labelling, checkpoint: Checkpoint
    ) -> Mapping[str, Any]:
        if problem.has_no_answer:
            raise NoAnswerError("Nobody is on this photo.")
        return problem.answer(labelling)

    def read_data_set(self, source: DataSource, model: Model) -> FoundCases | None:
        from embr_engine.tasks.poses.evaluation import joint_cases

        return joint_cases(source)

    def labels_of(self, document: Document, item: PoseObject) -> Callable[[], Labels] | None:
        from embr_engine.tasks.poses.evaluation import PoseLabels

        joints = self.default_model.skeleton.arrange(item.labelled)
        is_usable = np.count_nonzero(~np.isnan(joints[:, 0])) >= MIN_JUDGED_JOINTS
        if not (is_usable and can_solve(item, document.shape)):
            return None
        return partial(PoseLabels, joints, True, self.focus(document, item.id))


POSES = PoseTask()


def box_within(box: Box | None, shape: tuple[int, int]) -> Box | None:
    """The box's part on the photo, if a person can be sought in it."""
    if box is None:
        return None
    left, top, right, bottom = np.clip(box, 0, shape[::-1] * 2).tolist()
    shorter, longer = sorted((right - left, bottom - top))
    return (left, top, right, bottom) if shorter >= 1 and longer >= MIN_BOX else None


def _skeleton_for(item: PoseObject, model: Model | None) -> Skeleton:
    return model.skeleton_for(item) if isinstance(model, PoseModelFile) else BODY


def can_solve(item: PoseObject, shape: tuple[int, int], model: Model | None = None) -> bool:
    """With that model, or else the built-in one, which is for people alone."""
    skeleton = _skeleton_for(item, model)
    if skeleton is BODY and not item.skeleton.is_human:
        return False
    places = skeleton.places_of(item.skeleton.joints)
    shares_joints = any(place is not None for place in places)
    return shares_joints and not item.crowd and box_within(item.box, shape) is not None


def is_automatic(item: PoseObject, shape: tuple[int, int]) -> bool:
    """A search of the whole photo, which no box, pin, import or track vouches for."""
    is_unboxed = item.box == (0, 0, *shape[::-1])
    return item.source == "model" and is_unboxed and not (item.pins or item.start or item.track)


def prepare_box(image: np.ndarray, model: PoseModel, box: Box | None) -> "PreparedPerson":
    from embr_engine.tasks.poses.person import prepare_person

    height, width = image.shape[:2]
    box = box_within(box, (height, width))
    # The solver pads a box, so the half pixel between its coordinates and ours is of no account.
    return prepare_person(image, model, None if box == (0, 0, width, height) else box)


def person_problem(
    person: "PreparedPerson", item: PoseObject, is_automatic: bool = False
) -> PersonProblem:
    from embr_engine.tasks.poses.problem import build_pose_problem

    pins = {item.skeleton.joints[pin]: point for pin in item.pins if (point := item.points[pin])}
    if has_open_sides(item):
        from_behind = person.from_behind > 0.5
    elif item.start and not person.model.image_sides_only:
        from_behind = False  # it sees the sides for itself
    else:
        from_behind = is_from_behind(item)
    return PersonProblem(
        build_pose_problem(person, pins, from_behind=from_behind), item, is_automatic
    )


def label_risk(
    image: np.ndarray,
    model: PoseModel,
    item: PoseObject,
    steering: Steering,
    checkpoint: Checkpoint = no_progress,
) -> float | None:
    """How far the candidates disagree with the pose, if they share a labelled joint with it."""
    from embr_engine.tasks.poses.problem import build_pose_problem

    model = model_for(model, item.label, item.skeleton)
    problem = build_pose_problem(prepare_box(image, model, item.box))
    steering = steering.changed(pick="embr")  # only the weights are used, and the model's will do
    candidates = find_candidates(problem, steering, checkpoint)
    poses, decision = problem.joints(candidates.labellings), decide(candidates, steering)
    verdict = label_disagreement(
        item.labelled,
        poses,
        decision,
        image_sides_only=model.image_sides_only,
        skeleton=model.skeleton,
    )
    return round(verdict.overall, 6) if verdict else None


def new_people(image: np.ndarray, model: PoseModel, known: Sequence[PoseObject]) -> list[Box]:
    """Boxes around the people who have no pose yet, the surest first."""
    from embr_engine.tasks.poses.detection import find_people

    shape = image.shape[0], image.shape[1]
    taken = [item.extent(shape) for item in known if not item.crowd]
    boxes: list[Box] = []
    for found in find_people(image, model):
        left, top, right, bottom = map(round, found.box)
        box = box_within((left, top, right + 1, bottom + 1), shape)
        if box and not any(_overlap(box, other) > SAME_PERSON for other in (*taken, *boxes)):
            boxes.append(box)
    return boxes[:MAX_FOUND]


def _overlap(one: Box, other: Box) -> float:
    starts, ends = np.reshape([one, other], (2, 2, 2)).swapaxes(0, 1)
    shared = (ends.min(axis=0) - starts.max(axis=0)).clip(0).prod()
    return float(shared / max((ends - starts).prod(axis=1).min(), 1))


def has_open_sides(item: PoseObject) -> bool:
    """No labels, pins, swap or track have settled which way it faces."""
    return not (item.start or item.pins or item.swapped or item.track)


def is_from_behind(item: PoseObject) -> bool:
    """Whether its left and right are the other way round from the model's."""
    return item.swapped != (_was_labelled_from_behind(item) if item.start else item.turned)


def _was_labelled_from_behind(item: PoseObject) -> bool:
    """Then the person's left shoulder and hip are on the left of the upright body."""
    joints = zip(item.skeleton.joints, item.start or (), strict=True)
    lefts, rights = np.split(_TORSO.arrange({name: point for name, point in joints if point}), 2)
    across = np.nansum(lefts - rights, axis=0)
    down = np.nansum([lefts[1] - lefts[0], rights[1] - rights[0]], axis=0)
    if not down.any():
        down = np.array([0, 1])
    return bool(across[0] * down[1] - across[1] * down[0] < 0)
