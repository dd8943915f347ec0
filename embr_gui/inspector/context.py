"""What every part of the inspector reads, and the ways in which it acts on the window."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from embr_gui.inspector.adapters.all import adapter_for
from embr_gui.inspector.adapters.base import Adapter
from embr_gui.inspector.grader import Grader
from embr_gui.modes.registry import Modes
from embr_gui.panels.grades import Grades, lineage
from embr_gui.panels.sliders import SteeringPanel
from embr_gui.state.app_state import Studio
from embr_gui.state.gallery import Board
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes


class Lab:
    def __init__(
        self, studio: Studio, modes: Modes, sliders: SteeringPanel, notices: Notices, themes: Themes
    ) -> None:
        self.studio, self.modes, self.sliders = studio, modes, sliders
        self.notices, self.themes = notices, themes
        self.editor, self.explorer, self.workers = studio.editor, studio.explorer, studio.workers
        self.grader = Grader(studio, notices)
        self._covering = lru_cache(maxsize=2)(
            lambda grades, board: grades and grades.covering(board)
        )

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.editor.task)

    def grades_of(self, board: Board | None) -> Grades | None:
        return self._covering(self.grader.grades, board)

    def is_current(self, board: Board) -> bool:
        """Whether its cards have the same numbers as the gallery's."""
        shown = self.explorer.board
        if shown is None or lineage(shown) != lineage(board):
            return False
        return shown.consensus == board.consensus

    def has_card(self, card: int | None) -> bool:
        board = self.explorer.board
        return board is not None and any(group.labelling == card for group in board.groups)

    def hover(self, card: int | None) -> None:
        self.explorer.hover(card if self.has_card(card) else None)

    def choose(self, card: int | None) -> None:
        if card is not None and self.has_card(card):
            self.explorer.choose(card)

    def steer(self, **settings: Any) -> None:
        self.editor.steer(replace(self.editor.steering, **settings))

    def why_no_candidates(self) -> str:
        return "Finding candidates…" if self.explorer.is_searching else "No candidates yet."
