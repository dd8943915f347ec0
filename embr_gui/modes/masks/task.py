"""Scribble segmentation for the solver thread. SciPy and its kin are imported only there."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import DEFAULT_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.masks.defaults import (
    DIVERSITY_RANGES,
    OFFERED_GENERATORS,
    TEMPERATURE_RANGE,
    default_steering,
)
from embr_engine.tasks.masks.model import DEFAULT_MODEL, PAPER_MODEL, ScribbleModel
from embr_engine.tasks.masks.task import hints_for, needs_solver
from embr_gui.jobs.requests import DeepTask, EncoderInput
from embr_gui.panels.mode import Controls, generator_choices

if TYPE_CHECKING:
    from embr_engine.tasks.masks.photo import PreparedPhoto
    from embr_engine.tasks.masks.problem import MaskProblem


class MaskTask(DeepTask):
    kind = "mask"
    networks = ("sam", "dino")
    zooms = True

    def warm_up(self) -> None:
        import_module("embr_engine.tasks.masks.doubt")

    def first_label(self, classes: ClassList) -> str:
        return next(iter(classes.names), DEFAULT_CLASS)

    def new_object(self, object_id: int, label: str, colour: str, classes: ClassList) -> MaskObject:
        return MaskObject(id=object_id, label=label, colour=colour, state="picked")

    def prepare(self, image: np.ndarray, model: ScribbleModel) -> "PreparedPhoto":
        from embr_engine.tasks.masks.photo import prepare_photo

        return prepare_photo(image, model)

    def encode(self, source: EncoderInput) -> "PreparedPhoto":
        return source.classic().with_cues(source.cues)

    def wants_zoom(self, problem: "MaskProblem") -> bool:
        return problem.wants_zoom

    def zoom(self, problem: "MaskProblem") -> "MaskProblem":
        from embr_engine.tasks.masks.zoom import zoomed_problem

        return zoomed_problem(problem) or problem

    def question(self, document: Document, object_id: int) -> object | None:
        item = document.find_mask(object_id)
        if not needs_solver(item):
            return None
        others = {
            other.id: other.marks for other in document.masks if other.marks and other is not item
        }
        return item.marks, item.box, item.start, item.shown, others

    def make_problem(
        self, prepared: "PreparedPhoto", document: Document, object_id: int
    ) -> "MaskProblem":
        from embr_engine.tasks.masks.problem import build_problem

        cues = "classic" if prepared.cues is None else "deep"
        return build_problem(prepared, hints_for(document, object_id, cues))

    def agreeing(
        self, problem: "MaskProblem", candidates: Candidates, answers: tuple
    ) -> np.ndarray:
        from embr_engine.tasks.masks.doubt import agreeing

        return agreeing(problem, candidates, answers)

    def finish(
        self, problem: "MaskProblem", labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        return {"mask": PixelMask.from_array(problem.refine(labelling, checkpoint=checkpoint))}


CONTROLS = Controls(
    task=MaskTask(),
    default_steering=default_steering,
    generators=generator_choices(OFFERED_GENERATORS, DIVERSITY_RANGES),
    temperature_range=TEMPERATURE_RANGE,
    models={"All cues": DEFAULT_MODEL, "The paper’s: colour and texture only": PAPER_MODEL},
)
