"""Segment pasting for the solver thread. SciPy and its kin are imported only there."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import DEFAULT_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject
from embr_engine.project.scenes import edits_of, stored_segments
from embr_engine.tasks.scenes.defaults import (
    DIVERSITY_RANGES,
    OFFERED_GENERATORS,
    TEMPERATURE_RANGE,
    default_steering,
)
from embr_gui.jobs.requests import DeepTask, EncoderInput
from embr_gui.modes.scenes.models import SHIPPED, SceneModel
from embr_gui.panels.mode import Controls, generator_choices
from embr_gui.state.gallery import GalleryState

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.prepared import PreparedScene
    from embr_engine.tasks.scenes.problem import SceneProblem


class SceneTask(DeepTask):
    kind = "scene"
    networks = ("sam", "dino")
    is_quick = True  # all candidates take less time to find than the first would to show

    def warm_up(self) -> None:
        import_module("embr_engine.tasks.scenes.problem")
        import_module("embr_engine.tasks.scenes.classic.scoring")

    def first_label(self, classes: ClassList) -> str:
        return next(iter(classes.names), DEFAULT_CLASS)

    def new_object(
        self, object_id: int, label: str, colour: str, classes: ClassList
    ) -> SceneObject:
        return SceneObject(id=object_id)

    def cues_for(self, model: SceneModel, cues: DeepCues) -> DeepCues | None:
        return cues if model.has_deep else None

    def prepare(self, image: np.ndarray, model: SceneModel) -> "PreparedScene":
        """While the shipped scorer stands in, it pastes only classes that the model has too."""
        scene = scene_for(image, model, None)
        if model.is_deep_only:
            is_shared = np.isin(scene.scorer.classes, model.classes())
            scene = replace(scene, scores=np.where(is_shared, scene.scores, -1))
        return scene

    def encode(self, source: EncoderInput) -> "PreparedScene":
        return scene_for(source.image, source.model, source.cues)

    def question(self, document: Document, object_id: int) -> object | None:
        scene = document.scene
        assert scene is not None
        objects = [(item.id, item.label, item.mask) for item in document.masks]
        return scene.pinned, scene.removed, objects

    def make_problem(
        self, prepared: "PreparedScene", document: Document, object_id: int
    ) -> "SceneProblem":
        from embr_engine.tasks.scenes.problem import build_scene_problem

        return build_scene_problem(prepared, edits_of(document))

    def agreeing(
        self, problem: "SceneProblem", candidates: Candidates, answers: tuple
    ) -> np.ndarray:
        """Pins and removals take the place of answers, so none rules a labelling out."""
        return np.ones(len(candidates.labellings), bool)

    def finish(
        self, problem: "SceneProblem", labelling: Labelling, checkpoint: Callable[[], None]
    ) -> Mapping[str, Any]:
        return {"pasted": stored_segments(problem, labelling)}


def scene_for(image: np.ndarray, model: SceneModel, cues: DeepCues | None) -> "PreparedScene":
    from embr_engine.tasks.scenes.prepared import prepare_scene

    return prepare_scene(image, model.scorer(cues))


def problem_of(gallery: GalleryState) -> "SceneProblem":
    return cast("SceneProblem", gallery.search_result.problem)


TASK = SceneTask()
CONTROLS = Controls(
    task=TASK,
    default_steering=default_steering,
    generators=generator_choices(OFFERED_GENERATORS, DIVERSITY_RANGES),
    temperature_range=TEMPERATURE_RANGE,
    models={str(SHIPPED): SHIPPED},
)
