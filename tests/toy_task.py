"""A whole task from outside the engine: which of a photo's four quarters are bright?"""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from embr_engine.decision.steering import Defaults
from embr_engine.project.objects import OBJECT_KINDS, NamedObject
from embr_engine.tasks.registry import TASKS, register
from embr_engine.tasks.task import Model, Task


class QuartersObject(NamedObject):
    measure: ClassVar[str] = "agreement"

    kind: Literal["quarters"] = "quarters"
    threshold: float = 128  # the user's hint
    bright: tuple[bool, ...] = ()  # the answer, in reading order


class QuartersSolver:
    def __init__(self, gains):
        self._original, self._gains = gains, gains.copy()

    def solve(self):
        return self._gains > 0

    def penalise(self, labelling, strength, where=None):
        self._gains -= strength * np.where(labelling, 1, -1) * (True if where is None else where)

    def perturb(self, noise):
        self._gains = self._original + noise((4,)) - noise((4,))


@dataclass(frozen=True, eq=False)
class QuartersProblem:
    gains: np.ndarray  # of calling each quarter bright

    @property
    def losses(self):
        return {"hamming": lambda found: (found[:, None] != found).mean(axis=2)}

    def open_solver(self):
        return QuartersSolver(self.gains)

    def score(self, labelling):
        return float(self.gains @ labelling)


@dataclass(frozen=True, kw_only=True)
class QuartersModel(Model):
    @property
    def task(self):
        return QUARTERS


class QuartersTask(Task):
    name = "quarters"
    object_type = QuartersObject
    default_model = QuartersModel()
    defaults = Defaults(
        subject="quarters",
        tuned=dict.fromkeys(("divmbest", "perturb"), ((0.1, 0.1),) * 2),
        winners=(("divmbest", "embr"),) * 2,
        candidates=6,
        loss="hamming",
    )
    diversity_ranges = dict.fromkeys(("divmbest", "perturb"), (0.01, 1.0))
    losses = ("hamming",)
    measure_titles = dict.fromkeys(["agreement"], "agreement")

    def question(self, document, object_id):
        return document.find(object_id).threshold

    def prepare(self, image, model):
        halves = np.array_split(image, 2)
        return np.array([part.mean() for half in halves for part in np.array_split(half, 2, 1)])

    def make_problem(self, prepared, document, object_id):
        return QuartersProblem((prepared - self.question(document, object_id)) / 128)

    def finish(self, problem, labelling, checkpoint):
        return {"bright": tuple(labelling.tolist())}

    def labelling_of(self, problem, item):
        return np.array(item.bright)


QUARTERS = QuartersTask()


@contextmanager
def registered():
    register(QUARTERS)
    try:
        yield QUARTERS
    finally:
        del TASKS[QUARTERS.name], OBJECT_KINDS[QUARTERS.kind]


def quarters_photo(bright):
    """40×60, with these quarters bright."""
    levels = np.where(np.reshape(bright, (2, 2)), 220, 30).astype(np.uint8)
    return levels.repeat(20, 0).repeat(30, 1)[..., None].repeat(3, 2)
