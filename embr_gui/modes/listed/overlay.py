"""A file's candidates as cards and on the canvas, drawn as the other modes draw theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from embr_engine.project.objects import PoseObject
from embr_gui.canvas.drawing import TAG_HEIGHT, draw_pill
from embr_gui.canvas.raster import Raster, draw_labels, render_mask
from embr_gui.canvas.view import View
from embr_gui.modes.listed.task import CandidateList, ListedObject
from embr_gui.modes.masks.cards import MaskCards
from embr_gui.modes.overlay import ModeOverlay
from embr_gui.modes.poses.figures import PoseCards, draw_figure, draw_pose
from embr_gui.modes.scenes.overlay import LabelMapCards, draw_label_map
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import INSIDE

SKETCH_SIDE = 500
MAX_COLOURS = 255
_LIKE: dict[str, type[MaskCards | LabelMapCards | PoseCards]] = {
    "masks": MaskCards,
    "label maps": LabelMapCards,
    "poses": PoseCards,
}

MAX_NAMED = 12


class ListedCards:
    def __init__(self, source: CandidateList | None = None) -> None:
        self._source, self._masks = source, MaskCards()
        like = _LIKE[source.kind if source else "masks"]
        self.tallness = like.tallness
        self.legend: Sequence[tuple[str, str]] = like.legend
        if source and source.kind != "poses":
            first = source.answer(0)
            step = 1 + max(first.shape) // SKETCH_SIDE
            self._sketch = np.s_[::step, ::step]
            shape = first[self._sketch].shape
            self._pixels = np.arange(np.prod(shape)).reshape(shape)  # each is a region of its own

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        source, pyramid, is_pick = self._source, gallery.search_result.pyramid, card == gallery.pick
        assert source is not None
        own, pick = source.answer(card), source.answer(gallery.pick)
        if source.kind == "poses":
            draw_pose(painter, target, pyramid, own, pick, is_pick, source.problem.skeleton)
            return
        own, pick = own[self._sketch].ravel(), pick[self._sketch].ravel()
        if source.kind == "masks":
            self._masks.draw_mask(painter, target, pyramid, self._pixels, own, pick)
            return
        own, pick = (
            source.places(one).clip(0, MAX_COLOURS).astype(np.uint8) for one in (own, pick)
        )
        colours = {n: colour for n, (colour, _) in enumerate(source.legend[:MAX_COLOURS], 1)}
        draw_label_map(painter, target, pyramid, self._pixels, own, pick, colours)


@dataclass(frozen=True)
class Shown:
    source: CandidateList
    card: int


class ListedOverlay(ModeOverlay[Shown | None]):
    drawing = None

    def paint(self, painter: QPainter, view: View) -> None:
        if self.drawing is None:
            return
        source, opacity = self.drawing.source, self._canvas.opacity
        answer, shape = source.answer(self.drawing.card), (view.photo_height, view.photo_width)
        if source.kind == "poses":
            points = tuple(None if np.isnan(at).any() else tuple(at.tolist()) for at in answer)
            pose = PoseObject.blank(0, "", INSIDE, source.problem.skeleton)
            draw_figure(painter, view, pose.model_copy(update={"points": points}))
        elif source.kind == "masks":
            if mask := render_mask(view, Raster.covering(answer, shape), INSIDE, opacity, "white"):
                painter.drawImage(*mask)
        else:
            step = max(int(answer.shape[1] / (view.photo_width * view.zoom * view.ratio)), 1)
            places, legend = source.places(answer[::step, ::step]), source.legend
            colours = [colour for colour, _ in legend]
            draw_labels(painter, view, Raster.covering(places, shape), colours, opacity)
            present = np.flatnonzero(np.bincount(places.ravel())[1:])[:MAX_NAMED]
            _draw_names(painter, [legend[place] for place in present])

    def compose(self) -> Shown | None:
        item, gallery = self._editor.item_of(ListedObject), self._search.gallery
        if not (item and gallery and gallery.search_result.problem is item.file.problem):
            return None
        cards = self._search.hovered, gallery.chosen, gallery.pick
        card = next(card for card in cards if card is not None)
        return None if item.hidden else Shown(item.file, card)


def _draw_names(painter: QPainter, legend: list[tuple[str, str]]) -> None:
    painter.setFont(sized_font(painter.font(), 11))
    for row, (colour, name) in enumerate(legend):
        width = painter.fontMetrics().horizontalAdvance(name) + 14
        draw_pill(painter, QRectF(8, 8 + row * (TAG_HEIGHT + 3), width, TAG_HEIGHT), name, colour)
