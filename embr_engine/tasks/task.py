"""What a task and a model are. The window, the commands, export and evaluation all use these.

A task's module must be quick to import, so its methods import SciPy, numba and the networks late.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Checkpoint, Progress
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.steering import Defaults, Steering
from embr_engine.networks.cues import CueKind, DeepCues, kind_of
from embr_engine.project.classes import DEFAULT_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_engine.tasks.cases import Case, DataSource, FoundCases, Judge, Labels, reviewed_documents

_DEEP_PROCESS_BYTES = 1.5e9  # with both networks loaded


class NoAnswerError(EmbrError):
    """What an object stands for is not on the photo, so the object should be removed."""


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """All that turns a photo into a problem: classic or deep, shipped or learned.

    It is hashable and cheap to make. Its ``parameters`` are read on first use, so a model whose
    file was written again must compare unequal.
    """

    cues: DeepCues | None = None  # the networks that it runs on; None for the classic cues
    path: Path | None = None  # of the file that the user chose; None for any other model
    source: str = field(default="", compare=False)  # the name or file that the user gave

    @property
    @abstractmethod
    def task(self) -> "Task": ...

    def __str__(self) -> str:
        return self.path.name if self.path else "Built in"

    def with_cues(self, cues: DeepCues | None) -> Self:
        """On these networks, or as near to that as it can be: a classic file stays classic."""
        return replace(self, cues=cues if self.task.networks else None)

    @property
    def stand_in(self) -> Self:
        """The quick classic model that answers until the networks have seen the photo."""
        return self.with_cues(None)

    @property
    def is_deep(self) -> bool:
        return self.cues is not None

    @property
    def cue_kind(self) -> CueKind:
        """As documents, presets and re-rankers store it."""
        return kind_of(self.cues)

    @property
    def trained_for(self) -> str | None:
        """The one kind of cues that it was learned with, if there is only one."""
        return None

    @property
    def default_cues(self) -> str | None:
        """The kind that a command takes unless it is told otherwise."""
        return self.trained_for

    @property
    def needs_networks(self) -> bool:
        """Whether its stand-in is another model altogether."""
        return self.trained_for == "deep"

    @property
    def networks(self) -> dict[str, str]:
        """The hub name or folder of each network that it runs on, by its field of DeepCues."""
        return {name: getattr(self.cues, name) for name in self.task.networks if self.cues}

    def default_steering(self, generator: str | None = None) -> Steering:
        return self.task.default_steering(generator, self.is_deep)

    def question(self, document: Document, object_id: int) -> object | None:
        """The task's, unless what can be solved depends on the model."""
        return self.task.question(document, object_id)

    @property
    def parameters(self) -> Any:
        """The task's own weights or settings. Slow the first time."""
        # Python 3.11's cached_property has one lock for all models, which a slow read would hold.
        if "_parameters" not in vars(self):
            vars(self)["_parameters"] = self.read_parameters()
        return vars(self)["_parameters"]

    def read_parameters(self) -> Any:
        return None

    def describe(self) -> dict[str, Any]:
        """For a report's settings."""
        return {"cues": self.cue_kind, "networks": self.networks, "model": self.source or None}

    def room(self) -> int:
        """How many processes can run it at once, for want of memory."""
        if not self.networks:
            return sys.maxsize
        import psutil

        from embr_engine.networks.runtime import device

        if device().type != "cpu":  # each process would hold its own copy of the networks there
            return 1
        return int(psutil.virtual_memory().available // _DEEP_PROCESS_BYTES)

    def fingerprint(self) -> str:
        """Changes with the parameters, the networks' weights and the engine itself."""
        weights = []
        if self.networks:
            from embr_engine.networks.loading import fingerprint

            weights = [fingerprint(name) for name in self.networks.values()]
        return cache_key(fingerprints.of_engine(), fingerprints.of_value(self.parameters), weights)

    def __getstate__(self) -> dict[str, Any]:
        """A worker on another machine has none of our files."""
        return vars(self) | {"_parameters": self.parameters}


def modified_time(path: Path, what: str) -> int:
    with naming_failures(f"read the {what}", path):
        return path.stat().st_mtime_ns


class Task(ABC):
    """One kind of label, from a stored object to its problem and back. It has no state.

    The steps, in order: ``prepare``, ``encode`` (deep models only), ``make_problem``, ``zoom``,
    the search for candidates, and ``finish``.
    """

    name: str  # of its command, and as presets and re-rankers store it
    object_type: type[Any]  # what documents store: a SolvedObject with a ``kind`` of its own
    default_model: Model
    networks: tuple[str, ...] = ()  # the fields of DeepCues that its deep models use

    defaults: Defaults
    diversity_ranges: Mapping[str, tuple[float, float]]  # where λ matters, for each generator
    temperature_range: tuple[float, float] = (0.01, 10.0)
    losses: tuple[str, ...]
    measure_titles: Mapping[str, str]  # by name, the usual measure first
    noise_levels: int = 5  # how many λ an evaluation tries for Perturb-and-MAP

    case_phrase = ""  # completes "It takes at least 5 accepted photos…"
    data_set_layout = ""  # completes "Nor is it a data set …"
    data_set_flags: tuple[
        str, ...
    ] = ()  # the fields of DataSource, besides the split, that it uses

    zooms = False
    is_quick = False  # all candidates take less time to find than the first would to show

    @property
    def kind(self) -> str:
        """Of its stored objects."""
        return str(self.object_type.model_fields["kind"].default)

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(self.measure_titles)

    @property
    def generators(self) -> tuple[str, ...]:
        return tuple(self.defaults.tuned)

    def default_steering(self, generator: str | None = None, deep: bool = False) -> Steering:
        return self.defaults.steering(generator, deep)

    @property
    def models(self) -> dict[str, Model]:
        """The built-in ones by title, the default first."""
        return {str(self.default_model): self.default_model}

    def load_model(self, source: Path | str) -> Model:
        """Read and check a model file. The result is classic until ``with_cues`` says otherwise."""
        raise EmbrError(f"The task {self.name} has no model files, so it cannot use {source}.")

    def learned_model(self, store: Store) -> Model | None:
        """The one that was learned from this folder's accepted work, and is kept with it."""
        return None

    def warm_up(self) -> None:  # noqa: B027
        """Import and compile whatever is slow, ahead of the first solve."""

    def first_label(self, classes: ClassList) -> str:
        """The class of new objects until the user names another."""
        return next(iter(classes.names), DEFAULT_CLASS)

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> Any:
        """A blank object of this task's kind."""
        return self.object_type(id=object_id, label=label, colour=colour, state="picked")

    @abstractmethod
    def question(self, document: Document, object_id: int) -> object | None:
        """What an object's answer depends on, to be compared. None if there is nothing to solve."""

    def follows_pick(self, item: Any) -> bool:
        """False if something other than the sliders, such as a track, decides its answer."""
        return True

    def prepare(self, image: np.ndarray, model: Any) -> Any:
        """All that depends on the photo alone, for the model's stand-in."""
        return image

    def focus(self, document: Document, object_id: int) -> Hashable:
        """What the object's encoding depends on, if on more than the photo."""
        return None

    def encode(self, image: np.ndarray, model: Any, focus: Any, prepared: Callable[[], Any]) -> Any:
        """Run a deep model's networks. The result takes the place of what ``prepared`` gives."""
        return prepared()

    @abstractmethod
    def make_problem(self, prepared: Any, document: Document, object_id: int) -> Problem: ...

    def make_problem_in_steps(
        self, prepared: Any, document: Document, object_id: int, show: Callable[[Problem], None]
    ) -> Problem:
        """``make_problem``. If its MAP is known well before the end, ``show`` gets a sketch of the
        problem that has the same variables and the same MAP."""
        return self.make_problem(prepared, document, object_id)

    def wants_zoom(self, problem: Any) -> bool:
        return False

    def zoom(self, problem: Any) -> Problem:
        """The same question from closer by, or else the same problem. Runs the networks."""
        return problem

    def agreeing(self, problem: Any, candidates: Candidates, answers: tuple) -> np.ndarray:
        """A flag for each distinct labelling: does it match what the user has answered?"""
        return np.ones(len(candidates.labellings), bool)

    @abstractmethod
    def finish(
        self, problem: Any, labelling: Labelling, checkpoint: Checkpoint
    ) -> Mapping[str, Any]:
        """The fields of the object that store this labelling. May raise NoAnswerError."""

    def photo_job(self) -> Any:
        """A ``PhotoJob`` of its own, if its command should write more than a report."""
        return None

    def read_data_set(self, source: DataSource, model: Any) -> FoundCases | None:
        """None if the source is no public data set of this task's."""
        return None

    def accepted_cases(
        self, store: Store, model: Any, statuses: tuple[str, ...], progress: Progress
    ) -> FoundCases:
        """A case for each answer that a person vouched for, on photos of these statuses."""
        cases: list[Case] = []
        problems: list[str] = []
        for key, document in reviewed_documents(store, statuses, problems, progress):
            for item in document.objects:
                is_answered = item.kind == self.kind and item.state != "pending"
                if is_answered and (read := self.labels_of(document, item)):
                    cases.append(Case(f"{key} #{item.id}", store.photo_path(key), read))
        return cases, problems

    def labels_of(self, document: Document, item: Any) -> Callable[[], Labels] | None:
        """An accepted object as the truth of a case, or None if it makes a poor one.

        Tell the model only what it knew before any correction: given all the strokes or pins, the
        settings that made the answer would always look best.
        """
        return partial(StoredLabels, document, item.id)

    def labelling_of(self, problem: Any, item: Any) -> Labelling:
        """The reverse of ``finish``, which the default ``labels_of`` needs."""
        raise EmbrError(f"The task {self.name} cannot be tuned on accepted work.")


class PhotoProblems:
    """Makes the problems of one photo's objects, which share what they can."""

    def __init__(self, model: Model, image: np.ndarray) -> None:
        self._model, self._task = model, model.task
        self._prepared = cache(partial(self._task.prepare, image, model.stand_in))
        self._encoded = cache(lambda focus: self._task.encode(image, model, focus, self._prepared))

    def of(self, document: Document, object_id: int) -> Any:
        task = self._task
        if not self._model.is_deep:
            return task.make_problem(self._prepared(), document, object_id)
        encoded = self._encoded(task.focus(document, object_id))
        return task.zoom(task.make_problem(encoded, document, object_id))


@dataclass(frozen=True, eq=False)
class StoredLabels:
    """Judges by the task's first loss against the stored answer."""

    document: Document
    object_id: int

    def set_up(self, image: np.ndarray, model: Model) -> tuple[Problem, Judge]:
        task, problem = model.task, PhotoProblems(model, image).of(self.document, self.object_id)
        truth = task.labelling_of(problem, self.document.find(self.object_id))
        loss = problem.losses[task.losses[0]]
        return problem, lambda found: {
            task.measures[0]: 1 - loss(np.stack([*found, truth]))[:-1, -1]
        }
