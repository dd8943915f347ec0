"""Offering the proposals under the pointer, pasting one, and removing a segment."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from embr_engine.project.objects import StoredSegment
from embr_gui.canvas.drawing import draw_box, draw_tag
from embr_gui.canvas.raster import Raster, render_mask
from embr_gui.canvas.tool import Tool
from embr_gui.canvas.view import View
from embr_gui.modes.scenes.edits import SceneEdits
from embr_gui.modes.scenes.layout import Point
from embr_gui.modes.scenes.live import ClassColours, LiveScene
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.prepared import PreparedScene


STEADY = 14  # on screen: a pointer that strays less keeps its offer, and is not dragging
OFFER_OPACITY = 0.2


@dataclass(frozen=True)
class SegmentOffer:
    scene: "PreparedScene"
    proposal: int
    wanted: str  # the class to paste it as, or "" for its best

    @property
    def label(self) -> str:
        return self.wanted or self.scene.scorer.classes[self.scene.scores[self.proposal].argmax()]

    @property
    def score(self) -> float | None:
        classes = self.scene.scorer.classes
        if self.label not in classes:
            return None
        return round(float(self.scene.scores[self.proposal, classes.index(self.label)]), 3)

    @cached_property
    def raster(self) -> Raster:
        return Raster.covering(self.scene.proposals.mask(self.proposal), self.scene.shape)

    @cached_property
    def segment(self) -> StoredSegment:
        return StoredSegment(
            label=self.label, mask=self.scene.proposal_mask(self.proposal), score=self.score
        )


def offers_at(scene: "PreparedScene", x: float, y: float, wanted: str) -> tuple[list[int], int]:
    """The proposals that cover a point, the smallest first, and the place of the best one."""
    found, classes = scene.proposals_at(x, y), scene.scorer.classes
    if not found:
        return [], 0
    best = found[0]
    if wanted in classes:
        best = found[scene.scores[found, classes.index(wanted)].argmax()]
    found.sort(key=scene.proposals.areas.__getitem__)
    return found, found.index(best)


def best_in_box(scene: "PreparedScene", box: tuple[float, float, float, float]) -> int | None:
    """The proposal whose own box has the greatest IoU with this one."""
    corners = _boxes(scene)
    wanted = np.clip(box, 0, scene.shape[::-1] * 2)
    starts, ends = np.maximum(corners[:, :2], wanted[:2]), np.minimum(corners[:, 2:], wanted[2:])
    shared = (ends - starts).clip(0).prod(axis=1)
    if not shared.any():
        return None
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1) + (wanted[2:] - wanted[:2]).prod()
    return int((shared / (areas - shared)).argmax())


@lru_cache(maxsize=1)
def _boxes(scene: "PreparedScene") -> np.ndarray:
    """K×4: left, top, right and bottom, on the photo."""
    from scipy import ndimage

    regions, members = scene.proposals.regions, scene.proposals.members
    windows = ndimage.find_objects(regions + 1, members.shape[1])
    # The far edges are negated, so that the least of each column is the proposal's.
    edges = np.array(
        [
            (each[1].start, each[0].start, -each[1].stop, -each[0].stop) if each else [np.inf] * 4
            for each in windows
        ]
    )
    boxes = np.abs([edges[inside].min(axis=0) for inside in members])
    return boxes * np.tile(np.divide(scene.shape, regions.shape)[::-1], 2)


class SegmentTool(Tool):
    hint = "Click pastes the outline, [ and ] try others, or drag a box. Right click removes."
    takes_steps = True
    repeats = False

    def __init__(
        self,
        live: LiveScene,
        colours: ClassColours,
        edits: SceneEdits,
        notices: Notices,
        wanted: Callable[[], str],
    ) -> None:
        self.offer: SegmentOffer | None = None
        self._live, self._colours, self._wanted = live, colours, wanted
        self._edits, self._notices = edits, notices
        self._found: list[int] = []  # under the pointer, the smallest first
        self._pointer: Point | None = None
        self._stepped_at: Point | None = None
        self._pressed: Point | None = None
        self._box: tuple[float, float, float, float] | None = None
        self._render_mask = lru_cache(maxsize=1)(render_mask)

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        place, layout = (point.x(), point.y()), self._live.layout
        if is_left:
            self._hover(place, view)
            self._pressed = place
            _ = self.offer and self.offer.segment  # enlarged now, which shortens the release
        elif layout and (entry := layout.at(*place)):
            self._edits.remove(entry)

    def drag(self, point: QPointF, view: View) -> None:
        place, problem = (point.x(), point.y()), self._live.problem
        if self._pressed and problem and (self._box or _strays(place, self._pressed, view)):
            box = QRectF(QPointF(*self._pressed), point).normalized()
            self._box = box.left(), box.top(), box.right(), box.bottom()
            self._found = []
            self._make_offer(problem.scene, best_in_box(problem.scene, self._box))

    def release(self) -> None:
        offer, problem = self.offer, self._live.problem
        if self.cancel() and offer and problem and offer.scene is problem.scene:
            self._notices.guard(partial(self._edits.paste, offer.segment))

    def cancel(self) -> bool:
        was_pressed = self._pressed is not None
        self._pressed = self._box = self._stepped_at = None
        return was_pressed

    def step(self, offset: int) -> None:
        """To a larger proposal under the pointer, or with a negative offset a smaller one."""
        if self.offer and self._found:
            place = self._found.index(self.offer.proposal) + offset
            proposal = self._found[min(max(place, 0), len(self._found) - 1)]
            # In the offer's own scene: the live one may have changed since the last painting.
            self._make_offer(self.offer.scene, proposal)
            self._stepped_at = self._pointer

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if self._pressed is None:
            self._hover(None if pointer is None else (pointer.x(), pointer.y()), view)
        if self._box:
            draw_box(painter, view, self._box)
        if (offer := self.offer) and pointer is not None:
            colour = self._colours.of(offer.label)
            if picture := self._render_mask(view, offer.raster, colour, OFFER_OPACITY, "white"):
                painter.drawImage(*picture)
            centre = view.to_screen(pointer.x(), pointer.y())
            draw_tag(painter, view, centre, self._describe(offer), "white")

    def _describe(self, offer: SegmentOffer) -> str:
        words = f"Paste as {offer.label}" + ("" if offer.score is None else f" {offer.score:.2f}")
        if self._found:
            words += f"  ·  size {self._found.index(offer.proposal) + 1} of {len(self._found)}"
        return words

    def _hover(self, place: Point | None, view: View) -> None:
        self._pointer, problem, offer = place, self._live.problem, self.offer
        if place is None or problem is None:
            self.offer = self._stepped_at = None
            return
        is_steady = self._stepped_at and not _strays(place, self._stepped_at, view)
        if offer and offer.scene is problem.scene and is_steady:
            self._make_offer(offer.scene, offer.proposal)
        else:
            self._stepped_at = None
            self._found, best = offers_at(problem.scene, *place, self._wanted())
            self._make_offer(problem.scene, self._found[best] if self._found else None)

    def _make_offer(self, scene: "PreparedScene", proposal: int | None) -> None:
        """An equal offer is kept, and with it its picture."""
        if proposal is None:
            self.offer = None
        elif (offer := SegmentOffer(scene, proposal, self._wanted())) != self.offer:
            self.offer = offer


def _strays(place: Point, start: Point, view: View) -> bool:
    return math.dist(place, start) * view.zoom > STEADY
