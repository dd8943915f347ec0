"""Scenes as a task: from a stored scene to the pasting problem, and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from embr_engine.base.progress import Checkpoint, Progress
from embr_engine.decision.problem import Labelling
from embr_engine.networks.cues import DeepCues, cues_of_model
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject, StoredSegment
from embr_engine.project.scenes import is_covered, taken_by_objects
from embr_engine.project.shapes import outlined_masks
from embr_engine.project.store import Store
from embr_engine.tasks.cases import DataSource, FoundCases
from embr_engine.tasks.scenes.batch import SceneJob
from embr_engine.tasks.scenes.defaults import (
    DEFAULTS,
    DIVERSITY_RANGES,
    LOSSES,
    MEASURES,
    TEMPERATURE_RANGE,
)
from embr_engine.tasks.scenes.edits import Edits, Segment
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.task import Model, Task, modified_time

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.prepared import PreparedScene
    from embr_engine.tasks.scenes.problem import SceneProblem


LEARNED_FILES = {"classic": "paste-model.npz", "deep": "paste-model-deep.npz"}


@dataclass(frozen=True, kw_only=True)
class SceneModel(Model):
    """It may have a scorer for each kind of cues. The shipped one stands in for a missing one."""

    classic: Path | None = None
    deep: Path | None = None
    modified: tuple[int, ...] = ()
    backbone: str = ""  # that the deep file asks for, once it has been read
    threshold: float = 1.0  # these two multiply the scorer's own
    rise: float = 1.0

    @property
    def task(self) -> "SceneTask":
        return SCENES

    def __str__(self) -> str:
        if self.path:
            return self.path.name
        return (
            "Learned from this folder" if self.classic or self.deep else "Built in: VOC’s classes"
        )

    def with_cues(self, cues: DeepCues | None) -> Self:
        if cues is None or self.trained_for == "classic":
            return replace(self, cues=None)
        return replace(self, cues=cues_of_model(cues, self.backbone or cues.dino))

    @property
    def trained_for(self) -> str | None:
        if bool(self.classic) == bool(self.deep):
            return None
        return "deep" if self.deep else "classic"

    def read_parameters(self) -> Scorer:
        scorer = _read_scorer(self.deep if self.cues else self.classic, self.modified, self.cues)
        return replace(
            scorer, threshold=self.threshold * scorer.threshold, rise=self.rise * scorer.rise
        )

    def classes(self) -> tuple[str, ...]:
        """Its own, and not those of a stand-in. Slow the first time."""
        return _read_scorer(self.classic or self.deep, self.modified, None).classes

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"classes": self.parameters.classes}


@lru_cache(maxsize=6)
def _read_scorer(path: Path | None, modified: tuple[int, ...], cues: DeepCues | None) -> Scorer:
    from embr_engine.tasks.scenes.scorer_file import load_scorer

    return load_scorer(path, cues)


class SceneTask(Task):
    name = "paste"
    object_type = SceneObject
    default_model = SceneModel()
    networks = ("sam", "dino")
    defaults = DEFAULTS
    diversity_ranges = DIVERSITY_RANGES
    temperature_range = TEMPERATURE_RANGE
    losses = LOSSES
    measure_titles = MEASURES
    data_set_layout = "that has VOC's folders JPEGImages and SegmentationClass"
    data_set_flags = ("images",)
    is_quick = True

    def load_model(self, source: Path | str) -> SceneModel:
        path, times = Path(source).absolute(), (modified_time(Path(source), "pasting model"),)
        model = SceneModel(path=path, modified=times, source=str(source))
        if cues := _read_scorer(path, times, None).cues:
            return replace(model, deep=path, backbone=cues.dino)
        return replace(model, classic=path)

    def learned_model(self, store: Store) -> SceneModel | None:
        classic, deep = (store.find_kept(LEARNED_FILES[kind]) for kind in ("classic", "deep"))
        if not (classic or deep):
            return None
        times = tuple(modified_time(path, "pasting model") for path in (classic, deep) if path)
        return SceneModel(classic=classic, deep=deep, modified=times)

    def warm_up(self) -> None:
        import_module("embr_engine.tasks.scenes.problem")
        import_module("embr_engine.tasks.scenes.classic.scoring")
        import_module("embr_engine.tasks.scenes.greedy").compile_kernels()

    def new_object(
        self, object_id: int, label: str, colour: str, classes: ClassList
    ) -> SceneObject:
        return SceneObject(id=object_id)

    def question(self, document: Document, object_id: int) -> object | None:
        scene = document.scene
        assert scene is not None
        objects = [(item.id, item.label, item.mask) for item in outlined_masks(document)]
        return scene.pinned, scene.removed, objects

    def prepare(self, image: np.ndarray, model: SceneModel) -> "PreparedScene":
        """While the shipped scorer stands in, it pastes only classes that the model has too."""
        from embr_engine.tasks.scenes.prepared import prepare_scene

        scene = prepare_scene(image, model.stand_in.parameters)
        if model.needs_networks:
            is_shared = np.isin(scene.scorer.classes, model.classes())
            scene = replace(scene, scores=np.where(is_shared, scene.scores, -1))
        return scene

    def encode(
        self, image: np.ndarray, model: SceneModel, focus: None, prepared: Callable[[], Any]
    ) -> "PreparedScene":
        from embr_engine.tasks.scenes.prepared import prepare_scene

        return prepare_scene(image, model.parameters)

    def make_problem(
        self, prepared: "PreparedScene", document: Document, object_id: int
    ) -> "SceneProblem":
        from embr_engine.tasks.scenes.problem import build_scene_problem

        return build_scene_problem(prepared, edits_of(document))

    def finish(
        self, problem: "SceneProblem", labelling: Labelling, checkpoint: Checkpoint
    ) -> Mapping[str, Any]:
        return {"pasted": stored_segments(problem, labelling)}

    def photo_job(self) -> SceneJob:
        return SceneJob()

    def read_data_set(self, source: DataSource, model: Model) -> FoundCases | None:
        from embr_engine.tasks.scenes.evaluation import data_set_cases

        return data_set_cases(source, model.parameters)

    def accepted_cases(
        self, store: Store, model: Model, statuses: tuple[str, ...], progress: Progress
    ) -> FoundCases:
        """A case is a whole photo, with its masks too."""
        from embr_engine.tasks.scenes.evaluation import scene_cases
        from embr_engine.tasks.scenes.examples import accepted_examples

        found = accepted_examples(store, progress, statuses)
        return scene_cases(found, model.parameters), found.notes


SCENES = SceneTask()


def edits_of(document: Document) -> Edits:
    """The mask objects are pinned too, so that the rest is solved around them."""
    scene = document.scene
    assert scene is not None
    objects = [Segment(item.label, item.mask) for item in outlined_masks(document) if item.mask]
    objects = [item for item in objects if not item.mask.is_empty]
    pinned = scene.pinned
    if objects and pinned:
        taken = taken_by_objects(document)
        pinned = tuple(
            pin for pin in pinned if not is_covered(pin.mask.crop(), taken[pin.mask.window])
        )
    return Edits(
        (*(Segment(pin.label, pin.mask) for pin in pinned), *objects),
        tuple(Segment(item.label, item.mask) for item in scene.removed),
    )


def stored_segments(problem: "SceneProblem", labelling: Labelling) -> tuple[StoredSegment, ...]:
    return tuple(
        StoredSegment(label=segment.label, mask=segment.mask, score=round(pasted.score, 3))
        for pasted, segment in problem.segments(labelling)
    )
