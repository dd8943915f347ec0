"""What the overlay shows but must not compute itself: refined edges, advice and other objects."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.decision.problem import Labelling
from embr_engine.project.objects import MaskObject
from embr_gui.canvas.raster import Raster
from embr_gui.jobs.solver import Priority
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState
from embr_gui.state.gallery import GalleryState

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem

PREVIEWS_KEPT = 16
ADVICE_MS = 100  # between two computations of it, while a slider moves


@dataclass(frozen=True, eq=False)
class StrokeAdvice:
    gallery: GalleryState
    disagreement: Raster  # uint8, 255 where the candidates split evenly
    next_stroke: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class OtherMasks:
    """The objects that are not selected, as one map of their places in ``objects``, from 1."""

    objects: tuple[MaskObject, ...]
    labels: Raster

    def at(self, x: float, y: float) -> MaskObject | None:
        height, width = self.labels.values.shape
        label = self.labels.values[int(y), int(x)] if 0 <= x < width and 0 <= y < height else 0
        return self.objects[label - 1] if label else None


def problem_of(gallery: GalleryState) -> "MaskProblem":
    return cast("MaskProblem", gallery.search_result.problem)


class OverlayDetails(QObject):
    arrived = Signal()
    others_arrived = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.others: OtherMasks | None = None
        self._editor, self._search, self._workers = app.editor, app.search, app.workers
        self._problem: MaskProblem | None = None
        self._previews: dict[bytes, Raster] = {}
        self._coarse: tuple[bytes, Raster] | None = None
        self._refining = b""
        self._advice: StrokeAdvice | None = None
        self._advice_timer = QTimer(self, singleShot=True, interval=ADVICE_MS)
        self._advice_timer.timeout.connect(self._ask_advice)
        self._composing: tuple = (None, [])
        self._search.changed.connect(self._forget_if_stale)
        self._editor.changed.connect(self._compose_others)

    def preview(self, gallery: GalleryState, labelling: Labelling, longest_side: int) -> Raster:
        """The refined mask if it is known. Else the coarse one, and the refined one will arrive."""
        problem, key = problem_of(gallery), labelling.tobytes()
        if key in self._previews:
            return self._previews[key]
        if key != self._refining and gallery.is_complete:
            self._refining = key
            run = partial(_refine, problem, labelling, longest_side)
            self._workers.solver.submit(
                "preview", run, partial(self._keep, key), rank=Priority.PREVIEW
            )
        if self._coarse is None or self._coarse[0] != key:
            coarse = Raster.covering(problem.coarse_mask(labelling), problem.photo.shape)
            self._coarse = key, replace(coarse, is_rough=True)
        return self._coarse[1]

    def advice(self, gallery: GalleryState) -> StrokeAdvice | None:
        """That of a moment ago while a slider moves: the present one will arrive."""
        is_current = self._advice and self._advice.gallery is gallery
        if not (is_current or self._advice_timer.isActive()):
            self._advice_timer.start()
        return self._advice

    def _ask_advice(self) -> None:
        gallery = self._search.gallery
        if gallery and gallery.is_complete:
            run = partial(_advise, gallery)
            self._workers.solver.submit("advice", run, self._keep_advice, rank=Priority.PREVIEW)

    def _keep(self, key: bytes, preview: Raster) -> None:
        self._previews[key], self._refining = preview, b""
        if len(self._previews) > PREVIEWS_KEPT:
            del self._previews[next(iter(self._previews))]
        self.arrived.emit()

    def _keep_advice(self, advice: StrokeAdvice) -> None:
        self._advice = advice
        self.arrived.emit()

    def _forget_if_stale(self) -> None:
        problem = problem_of(self._search.gallery) if self._search.gallery else None
        if problem is not self._problem:
            self._problem, self._previews, self._coarse, self._refining = problem, {}, None, b""
            self._advice = None
            self._advice_timer.stop()  # the next board may be another mode's
            self._workers.solver.cancel("preview")
            self._workers.solver.cancel("advice")

    def _compose_others(self) -> None:
        session, selected = self._editor.session, self._editor.item_of(MaskObject)
        shown = tuple(
            item
            for item in (session.document.masks if session and selected else ())
            if item is not selected and item.mask and not item.hidden
        )
        composing = session, [(item.id, item.mask, item.colour) for item in shown]
        if composing == self._composing:
            return
        self._workers.display.cancel("others")
        if session is not self._composing[0] or not shown:
            self._keep_others(None)
        self._composing = composing
        if session and shown:
            run = partial(_compose, shown, session.document.shape)
            self._workers.display.submit("others", run, self._keep_others)

    def _keep_others(self, others: OtherMasks | None) -> None:
        self.others = others
        self.others_arrived.emit()


def _refine(problem: "MaskProblem", labelling: Labelling, side: int, job: Job) -> Raster:
    return Raster.covering(problem.refine(labelling, side, job.checkpoint), problem.photo.shape)


def _advise(gallery: GalleryState, job: Job) -> StrokeAdvice:
    from embr_engine.tasks.masks.doubt import disagreement, next_stroke

    problem, candidates = problem_of(gallery), gallery.candidates
    levels = np.rint(255 * disagreement(candidates, gallery.decision)).astype(np.uint8)
    raster = Raster.covering(levels[problem.regions], problem.photo.shape)
    job.checkpoint()
    return StrokeAdvice(gallery, raster, next_stroke(problem, candidates, gallery.decision))


def _compose(objects: tuple[MaskObject, ...], shape: tuple[int, int], job: Job) -> OtherMasks:
    # Wide enough for the doubling in draw_labels, and in the order that masks are decoded.
    labels = np.zeros(shape, np.min_scalar_type(2 * len(objects) + 1), order="F")
    for label, item in enumerate(objects, 1):
        job.checkpoint()
        assert item.mask is not None
        np.copyto(labels[item.mask.window], label, where=item.mask.crop())
    return OtherMasks(objects, Raster(labels))
