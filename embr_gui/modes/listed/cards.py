"""A file's candidates as small pictures, drawn as the other modes draw theirs."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from embr_gui.modes.listed.source import CandidateList
from embr_gui.modes.masks.cards import MaskCards
from embr_gui.modes.poses.cards import PoseCards, draw_pose
from embr_gui.modes.scenes.cards import LabelMapCards, draw_label_map
from embr_gui.state.gallery import GalleryState

SKETCH_SIDE = 500
MAX_COLOURS = 255
_LIKE: dict[str, type[MaskCards | LabelMapCards | PoseCards]] = {
    "masks": MaskCards,
    "label maps": LabelMapCards,
    "poses": PoseCards,
}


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
            draw_pose(painter, target, pyramid, own, pick, is_pick, source.skeleton)
            return
        own, pick = own[self._sketch].ravel(), pick[self._sketch].ravel()
        if source.kind == "masks":
            self._masks.draw_mask(painter, target, pyramid, self._pixels, own, pick, is_pick)
            return
        own, pick = (
            source.places(one).clip(0, MAX_COLOURS).astype(np.uint8) for one in (own, pick)
        )
        colours = {n: colour for n, (colour, _) in enumerate(source.legend[:MAX_COLOURS], 1)}
        draw_label_map(painter, target, pyramid, self._pixels, own, pick, colours)
