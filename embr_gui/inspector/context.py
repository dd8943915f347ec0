"""What every part of the inspector reads, and the ways in which it acts on the window."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from embr_gui.inspector.grader import Grader
from embr_gui.modes.adapter import Adapter
from embr_gui.modes.switch import Modes
from embr_gui.panels.card import Grades, lineage
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.app_state import AppState
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes


class InspectorContext:
    def __init__(
        self, app: AppState, modes: Modes, sliders: SteeringPanel, notices: Notices, themes: Themes
    ) -> None:
        self.app, self.modes, self.sliders = app, modes, sliders
        self.notices, self.themes = notices, themes
        self.editor, self.search, self.workers = app.editor, app.search, app.workers
        self.grader = Grader(app, modes, notices)
        self._covering = lru_cache(maxsize=2)(
            lambda grades, gallery: grades and grades.covering(gallery)
        )

    @property
    def adapter(self) -> Adapter:
        return self.modes.current.adapter

    def grades_of(self, gallery: GalleryState | None) -> Grades | None:
        return self._covering(self.grader.grades, gallery)

    def is_current(self, gallery: GalleryState) -> bool:
        """Whether its cards have the same numbers as the gallery's."""
        shown = self.search.gallery
        if shown is None or lineage(shown) != lineage(gallery):
            return False
        return shown.added == gallery.added

    def has_card(self, card: int | None) -> bool:
        gallery = self.search.gallery
        return gallery is not None and any(group.labelling == card for group in gallery.groups)

    def hover(self, card: int | None) -> None:
        self.search.hover(card if self.has_card(card) else None)

    def choose(self, card: int | None) -> None:
        if card is not None and self.has_card(card):
            self.search.choose(card)

    def steer(self, **settings: Any) -> None:
        self.editor.steer(replace(self.editor.steering, **settings))

    def why_no_candidates(self) -> str:
        return "Finding candidates…" if self.search.is_searching else "No candidates yet."
