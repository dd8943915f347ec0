"""Masks as a task: from an object's strokes to the solver's hints, and back to a mask."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints, impose_marks
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import kind_of
from embr_engine.project.document import Document
from embr_engine.project.marks import Mark, object_strokes, rasterise
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.cases import DataSource, FoundCases, Labels
from embr_engine.tasks.masks.defaults import DEFAULTS, DIVERSITY_RANGES, MEASURES, TEMPERATURE_RANGE
from embr_engine.tasks.masks.model import (
    DEFAULT_MODEL,
    LOSSES,
    MODELS,
    PAPER_MODEL,
    LearnedModel,
    ScribbleModel,
    load_scribble_model,
)
from embr_engine.tasks.task import Model, Task

if TYPE_CHECKING:
    from embr_engine.tasks.masks.evaluation import MaskLabels
    from embr_engine.tasks.masks.photo import PreparedPhoto
    from embr_engine.tasks.masks.problem import MaskProblem

_WITH_KERNELS = (
    *("imaging.regions", "imaging.mark_maps", "imaging.ridges"),
    *("tasks.masks.corrections", "tasks.masks.deep.shapes"),
)


@dataclass(frozen=True, kw_only=True)
class MaskModel(Model):
    settings: ScribbleModel = DEFAULT_MODEL

    @property
    def task(self) -> "MaskTask":
        return MASKS

    @property
    def trained_for(self) -> str | None:
        return self.settings.learned_on if isinstance(self.settings, LearnedModel) else None

    @property
    def default_cues(self) -> str | None:
        return "classic" if self.source == "paper" else self.trained_for

    @property
    def needs_networks(self) -> bool:
        """With the other kind of cues, learned settings only go without their mixes."""
        return False

    def read_parameters(self) -> ScribbleModel:
        return self.settings

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"model": asdict(self.settings)}


class MaskTask(Task):
    name = "segment"
    object_type = MaskObject
    default_model = MaskModel()
    networks = ("sam", "dino")
    defaults = DEFAULTS
    diversity_ranges = DIVERSITY_RANGES
    temperature_range = TEMPERATURE_RANGE
    losses = LOSSES
    measure_titles = MEASURES
    case_phrase = " with a mask"
    data_set_layout = "that has the folders images, masks and scribbles"
    data_set_flags = ("scribbles",)
    zooms = True

    @property
    def models(self) -> dict[str, Model]:
        paper = MaskModel(settings=PAPER_MODEL, source="paper")
        return {"All cues": self.default_model, "The paper’s: colour and texture only": paper}

    def load_model(self, source: Path | str) -> MaskModel:
        """``source`` may also be a built-in model's name."""
        if (name := str(source).lower()) in MODELS:
            return MaskModel(settings=MODELS[name], source=name)
        if isinstance(source, str) and not Path(source).exists():
            raise EmbrError(
                f"model must be one of {', '.join(MODELS)}, or a file from `embr train segment`, "
                f"but there is no file {source}."
            )
        settings = load_scribble_model(source)
        return MaskModel(settings=settings, path=Path(source).absolute(), source=str(source))

    def warm_up(self) -> None:
        import_module("embr_engine.tasks.masks.doubt")
        for name in _WITH_KERNELS:
            import_module(f"embr_engine.{name}").compile_kernels()

    def question(self, document: Document, object_id: int) -> object | None:
        item = document.find_mask(object_id)
        if not needs_solver(item):
            return None
        others = {
            other.id: other.marks for other in document.masks if other.marks and other is not item
        }
        return item.marks, item.box, item.start, item.shown, others

    def prepare(self, image: np.ndarray, model: MaskModel) -> "PreparedPhoto":
        from embr_engine.tasks.masks.photo import prepare_photo

        return prepare_photo(image, model.settings)

    def encode(
        self,
        image: np.ndarray,
        model: MaskModel,
        focus: None,
        prepared: Callable[[], "PreparedPhoto"],
    ) -> "PreparedPhoto":
        return prepared().with_cues(model.cues)

    def make_problem(
        self,
        prepared: "PreparedPhoto",
        document: Document,
        object_id: int,
        show: Callable[[Problem], None] | None = None,
    ) -> "MaskProblem":
        from embr_engine.tasks.masks.problem import build_problem

        return build_problem(prepared, hints_for(document, object_id, kind_of(prepared.cues)), show)

    def make_problem_in_steps(
        self, prepared: Any, document: Document, object_id: int, show: Callable[[Problem], None]
    ) -> "MaskProblem":
        return self.make_problem(prepared, document, object_id, show)

    def wants_zoom(self, problem: "MaskProblem") -> bool:
        return problem.wants_zoom

    def zoom(self, problem: "MaskProblem") -> "MaskProblem":
        from embr_engine.tasks.masks.zoom import zoomed_problem

        return zoomed_problem(problem) or problem

    def agreeing(
        self, problem: "MaskProblem", candidates: Candidates, answers: tuple
    ) -> np.ndarray:
        from embr_engine.tasks.masks.doubt import agreeing

        return agreeing(problem, candidates, answers)

    def finish(
        self, problem: "MaskProblem", labelling: Labelling, checkpoint: Checkpoint
    ) -> Mapping[str, Any]:
        return {"mask": PixelMask.from_array(problem.refine(labelling, checkpoint=checkpoint))}

    def read_data_set(self, source: DataSource, model: Model) -> FoundCases | None:
        from embr_engine.tasks.masks.evaluation import scribble_cases

        return scribble_cases(source)

    def labels_of(self, document: Document, item: MaskObject) -> Callable[[], Labels] | None:
        is_usable = item.mask and not item.mask.is_empty and not item.crowd
        return partial(_accepted_labels, document, item) if is_usable else None


MASKS = MaskTask()


def hints_for(document: Document, object_id: int, cues: str | None = None) -> Hints:
    """The object's own marks, box and start; others' object strokes are background elsewhere.

    The mask under its latest strokes is among them if it was chosen, or these ``cues`` made it.
    """
    item = document.find_mask(object_id)
    inexact = [mark for mark in item.marks if mark.ink not in ("exact_in", "exact_out")]
    marks = rasterise(item.marks, document.shape)
    strokes = rasterise(inexact, document.shape) if len(inexact) < len(item.marks) else None
    others = [other for other in document.masks if other.id != object_id]
    for window, claimed in object_strokes((other.marks for other in others), document.shape):
        for sheet in (marks,) if strokes is None else (marks, strokes):
            sheet[window][claimed & (sheet[window] == UNMARKED)] = BACKGROUND
    start = item.start.to_array(document.shape) if item.start else None
    shown = None
    if item.shown and (item.shown.chosen or item.shown.cues == cues):
        shown = item.shown.mask.to_array(document.shape)
    is_chosen = item.shown is not None and item.shown.chosen
    return Hints(marks, _box_within(item, document), start, strokes, shown, is_chosen)


def needs_solver(item: MaskObject) -> bool:
    """False where ``exact_mask`` is the answer: there are only exact marks, a start, or neither."""
    return item.box is not None or any(mark.ink in ("object", "background") for mark in item.marks)


def exact_mask(item: MaskObject, shape: tuple[int, int]) -> PixelMask:
    """The start mask, or nothing, with the object's marks imposed."""
    start = item.start or PixelMask()
    if not item.marks:
        return start
    return PixelMask.from_array(impose_marks(start.to_array(shape), rasterise(item.marks, shape)))


def complete(document: Document, image: np.ndarray, model: Model = MASKS.default_model) -> Document:
    """Give each pending mask object its mask, as the window does with the default steering."""
    pending = [item for item in document.masks if item.state == "pending"]
    state = "fixed" if document.status == "accepted" else "picked"
    for item in pending:
        if not needs_solver(item):
            mask = exact_mask(item, document.shape)
            answer = {"mask": mask, "risk": None, "cues": "classic", "state": state}
            document = document.with_object(item.model_copy(update=answer))
    return solve_objects(model, image, document, [i.id for i in pending if needs_solver(i)])


def _box_within(item: MaskObject, document: Document) -> tuple[int, int, int, int] | None:
    if item.box is None:
        return None
    left, right = sorted(min(max(x, 0), document.width) for x in item.box[::2])
    top, bottom = sorted(min(max(y, 0), document.height) for y in item.box[1::2])
    return (left, top, right, bottom) if left < right and top < bottom else None


def _accepted_labels(document: Document, item: MaskObject) -> "MaskLabels":
    """The box and the first strokes. A mask that has neither, such as an import, gets its box."""
    from embr_engine.tasks.masks.evaluation import MaskLabels

    assert item.mask is not None
    truth = item.mask.to_array(document.shape)
    early = item.model_copy(update={"marks": _first_strokes(item.marks), "start": None})
    hints = hints_for(document.with_object(early), item.id)
    # A slip that was mended later would be a hard constraint against the truth.
    marks = np.where(hints.marks == np.where(truth, OBJECT, BACKGROUND), hints.marks, UNMARKED)
    box = hints.box
    if box is None and not (marks == OBJECT).any():
        rows, columns = item.mask.window
        box = columns.start, rows.start, columns.stop, rows.stop
    return MaskLabels(Hints(marks.astype(np.uint8), box), truth)


def _first_strokes(marks: tuple[Mark, ...]) -> tuple[Mark, ...]:
    """Up to the one that gave the solver both sides."""
    strokes = [mark for mark in marks if mark.ink in ("object", "background")]
    ends = (n + 1 for n, stroke in enumerate(strokes) if stroke.ink != strokes[0].ink)
    return tuple(strokes[: next(ends, len(strokes))])
