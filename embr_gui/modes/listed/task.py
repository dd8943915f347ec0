"""A file of candidates as a task with nothing to solve, and reading it on a worker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

import numpy as np
from pydantic import InstanceOf

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint
from embr_engine.base.record import Colour
from embr_engine.decision.problem import Labelling
from embr_engine.decision.steering import MAX_CANDIDATES, Steering
from embr_engine.formats.candidates import read_candidates
from embr_engine.formats.exchange import blaming
from embr_engine.formats.voc import VOID
from embr_engine.imaging.image import image_size, is_image_name
from embr_engine.project.classes import ClassList, palette_colour
from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.tasks.task import Model, Task
from embr_gui.jobs.solver import SearchResult
from embr_gui.widgets.theme import INSIDE

if TYPE_CHECKING:  # it imports SciPy, which the window must start without
    from embr_engine.tasks.listed.problem import ListedProblem
MAX_STRETCH = 0.03  # by which the proportions of a map may differ from its photo's
FARTHEST_JOINT = 1e6

NO_FILE = Steering(generator="divmbest", diversity=0, candidates=1, temperature=1, loss="iou")


@dataclass(frozen=True, eq=False)
class CandidateList:
    path: Path
    problem: "ListedProblem"
    steering: Steering  # the file's, or that of ``embr select``
    image: str  # the photo's name, if the file has it
    details: dict[str, Any]
    temperature_range: tuple[float, float]
    classes: tuple[str, ...] = ()  # the names of labels 1, 2 and so on, if the file has them
    labels: tuple[int, ...] = ()  # those in its maps, but for the background and the void

    @property
    def kind(self) -> str:
        return self.problem.kind

    def answer(self, card: int) -> np.ndarray:
        return self.problem.answer(np.array([card]))

    def places(self, labels: np.ndarray) -> np.ndarray:
        """Each label's place in ``self.labels``, from 1."""
        known = np.array(self.labels)
        found = np.searchsorted(known, labels)
        return np.where(np.append(known, 0)[found] == labels, found + 1, 0) * (labels != 0)

    @property
    def legend(self) -> list[tuple[str, str]]:
        """The colour and name of each of ``labels``."""
        names = dict(enumerate(self.classes, 1))
        return [
            (palette_colour(place), names.get(label, f"class {label}"))
            for place, label in enumerate(self.labels)
        ]


def read_list(path: Path) -> CandidateList:
    from embr_engine.tasks.listed.problem import ListedProblem

    content = read_candidates(path)
    try:
        problem = ListedProblem(content.candidates, content.scores, content.identities)
        _check_for_window(problem, content.candidates)
        steering = _steering(problem, content.steering, len(content.candidates))
        cards = range(len(problem.candidates(steering.loss).labellings))
    except EmbrError as error:
        raise EmbrError(f"{path} cannot be shown. {error}") from error
    details, spread = content.details or {}, float(np.ptp(content.scores.astype(float)))
    name = PureWindowsPath(content.image or "").name  # it takes either separator
    spread = min(max(spread, 1e-9), 1e12) if spread else 1
    source = CandidateList(path, problem, steering, name, details, (spread / 1000, spread * 10))
    if problem.kind == "poses":
        with blaming(path):
            _ = problem.skeleton  # it refuses too many joints
    if problem.kind != "label maps":
        return source
    labels = {int(label) for card in cards for label in _labels_in(source.answer(card))}
    names = details.get("classes")
    classes = tuple(map(str, names)) if isinstance(names, list) else ()
    return replace(source, labels=tuple(sorted(labels - {0, VOID})), classes=classes)


def find_photo(source: CandidateList, open_photos: Iterable[Path]) -> Path | None:
    """By the name in the file, or by the file's own name: beside it, or else among those open."""
    beside = sorted(path for path in source.path.parent.iterdir() if is_image_name(path.name))
    for path in (*beside, *open_photos):
        if path.name == source.image if source.image else path.stem == source.path.stem:
            return path
    return None


def check_photo(source: CandidateList, photo: Path) -> None:
    """A map may be smaller or larger than its photo, as a network's often is."""
    (width, height), shape = image_size(photo), source.answer(0).shape
    if source.kind != "poses" and abs(shape[1] / shape[0] * height / width - 1) > MAX_STRETCH:
        raise EmbrError(
            f"The candidates in {source.path.name} are {shape[1]}×{shape[0]}, "
            f"which does not fit {photo.name} at {width}×{height}."
        )


def _check_for_window(problem: "ListedProblem", candidates: np.ndarray) -> None:
    advice = "`embr select` can still pick among them."
    if candidates.ndim != 3:
        shape = "sentences" if problem.kind == "sentences" else f"the shape {candidates.shape}"
        raise EmbrError(f"The window shows M×H×W maps and M×J×2 poses, not {shape}. {advice}")
    if len(candidates) > MAX_CANDIDATES:
        raise EmbrError(
            f"Its {len(candidates):,} candidates are past the window's limit of "
            f"{MAX_CANDIDATES:,}. {advice}"
        )
    if problem.kind == "poses" and (np.abs(candidates) > FARTHEST_JOINT).any():
        raise EmbrError(f"A joint lies more than {FARTHEST_JOINT:,.0f} pixels from the photo.")


def _steering(problem: "ListedProblem", stored: Steering | None, count: int) -> Steering:
    from embr_engine.tasks.listed.api import DEFAULT_TEMPERATURE

    loss = stored.loss if stored and stored.loss in problem.losses else problem.default_loss
    return Steering(
        generator="divmbest",  # a list ignores it
        diversity=0,
        candidates=count,
        temperature=stored.temperature if stored else DEFAULT_TEMPERATURE,
        alpha=stored.alpha if stored else 1,
        loss=loss,
    )


def _labels_in(labels: np.ndarray) -> np.ndarray:
    flat = labels.ravel()
    return np.unique(np.append(flat[0], flat[1:][flat[1:] != flat[:-1]]))


class ListedObject(NamedObject):
    """The one object of a document that is never saved."""

    kind: Literal["listed"] = "listed"
    id: int = 1
    colour: Colour = INSIDE
    file: InstanceOf[CandidateList]


@dataclass(frozen=True, kw_only=True)
class ListedModel(Model):
    steering: Steering = field(default=NO_FILE, compare=False)  # the file's

    @property
    def task(self) -> Task:
        return LISTED

    def __str__(self) -> str:
        return "The file’s own"

    def default_steering(self, generator: str | None = None) -> Steering:
        return self.steering


class ListedTask(Task):
    name = "listed"
    object_type = ListedObject
    default_model = ListedModel()
    generators = ()

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> NoReturn:
        raise EmbrError("A candidates file is read-only.")

    def question(self, document: Document, object_id: int) -> CandidateList:
        return cast(ListedObject, document.find(object_id)).file

    def make_problem(self, prepared: object, document: Document, object_id: int) -> "ListedProblem":
        return self.question(document, object_id).problem

    def finish(
        self, problem: object, labelling: Labelling, checkpoint: Checkpoint
    ) -> Mapping[str, Any]:
        return {}


LISTED = ListedTask()


def list_of(search_result: SearchResult) -> CandidateList:
    return cast(CandidateList, search_result.problem_key.question)
