"""Two generators side by side: the one in use, and a rival on the same problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPalette
from PySide6.QtWidgets import QWidget

from embr_engine.decision.candidates import CandidateSearch
from embr_engine.decision.steering import Steering
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.page import Exportable, Latest, Page
from embr_gui.jobs.solver import SearchResult
from embr_gui.jobs.worker import Job
from embr_gui.panels.card import CardSet, Grades
from embr_gui.panels.gallery import CardGrid
from embr_gui.panels.mode import Controls, GeneratorChoice
from embr_gui.panels.sliders import scale_of, strength_words
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.controls import Slider, column_of, drop_down, row_of, text_button
from embr_gui.widgets.scales import STEPS
from embr_gui.widgets.text import ElidedText, plain_label

FIRST_RIVAL = "perturb"  # the paper's own comparison


class ComparisonPage(Page):
    title = "Generators"

    def __init__(self, context: InspectorContext) -> None:
        super().__init__(context.themes)
        self._context = context
        self._rival: Steering | None = None  # M and the loss are taken from the one in use
        self._rival_is_for: object = None
        self._found: Latest[SearchResult] = Latest(context.workers.bench, self.refresh, rank=2)
        self._graded: Latest[Grades] = Latest(context.workers.bench, self.refresh)
        self._search: tuple[object, CandidateSearch] | None = None  # belongs to the worker
        self.swap = text_button("Use this one", self._swap)
        in_use = plain_label("In use", "muted")
        self.left = ComparisonColumn(
            context, _LinkedCards(context), context.sliders.switch_to, in_use
        )
        self.right = ComparisonColumn(
            context, CardGrid(context.themes, "Rival candidates"), self.set_rival, self.swap
        )
        self.lay_out([(self.left, 1), (self.right, 1)])

    @property
    def exhibits(self) -> Sequence[Exportable]:
        return [self]

    def set_rival(self, steering: Steering) -> None:
        self._rival, self._rival_is_for = steering, self._setting
        self.refresh()

    def refresh(self) -> None:
        context, gallery = self._context, self._context.search.gallery
        mode, steering = context.modes.current, context.editor.steering
        deck = CardSet(gallery, mode.cards, context.grades_of(gallery)) if gallery else None
        self.left.show_deck(steering, deck, context.why_no_candidates())
        if self._rival_is_for != self._setting:
            self._rival_is_for, self._rival = self._setting, self._first_rival()
        self.right.set_available(self._rival is not None)
        if self._rival is None:
            self.right.show_deck(
                steering, None, "A candidates file has no model to make other candidates with."
            )
            return
        rival = replace(self._rival, candidates=steering.candidates, loss=steering.loss)
        deck = self._rival_deck(gallery, rival)
        waiting = "Finding candidates…" if gallery else context.why_no_candidates()
        self.right.show_deck(rival, deck, str(self._found.error or waiting))

    def show_hover(self) -> None:
        self.left.grid.viewport().update()

    def rest(self) -> None:
        self._found.forget()
        self._graded.forget()

    def paint_on(self, painter: QPainter) -> None:
        self.render(painter, QPoint())

    @property
    def _setting(self) -> object:
        return self._context.editor.task, self._context.editor.wanted_cues

    def _first_rival(self) -> Steering | None:
        in_use = self._context.editor.steering.generator
        others = [
            each for each in self._context.modes.current.controls.generators if each.name != in_use
        ]
        others.sort(key=lambda choice: choice.name != FIRST_RIVAL)
        return self._context.sliders.steering_for(others[0]) if others else None

    def _rival_deck(self, gallery: GalleryState | None, rival: Steering) -> CardSet | None:
        found = self._found.result
        if gallery is None or (found and found.problem is not gallery.search_result.problem):
            self.rest()
        if gallery is None:
            return None
        if gallery.is_complete:  # the generator in use has the processor first
            question = gallery.search_result.problem, rival.search_key, rival.candidates
            self._found.ask(question, partial(self._find, gallery.search_result, rival))
        if (found := self._found.result) is None:
            return None
        other = GalleryState.of(found, replace(rival, reranker=gallery.steering.reranker))
        grades = None
        if self._context.grades_of(gallery) and (grade := self._context.grader.grading_job(other)):
            self._graded.ask((found, self._context.grader.grades), grade)
            grades = self._graded.result and self._graded.result.covering(other)
        return CardSet(other, self._context.modes.current.cards, grades)

    def _find(self, search_result: SearchResult, rival: Steering, job: Job) -> SearchResult:
        """The search outlives the job, which gives way to each redrawn plot."""
        case = search_result.problem, rival.search_key
        if self._search is None or self._search[0] != case:
            self._search = case, CandidateSearch(search_result.problem, rival)
        search = self._search[1]
        while len(search) < rival.candidates:
            job.checkpoint()
            search.advance()
        return replace(search_result, search_key=rival.search_key, candidates=search.snapshot())

    def _swap(self) -> None:
        rival, self._rival = self.right.steering, self._context.editor.steering
        self._context.sliders.switch_to(rival)
        self.refresh()


class ComparisonColumn(QWidget):
    """A generator's switch and strength, what it achieves, and its cards in the order found."""

    def __init__(
        self,
        context: InspectorContext,
        grid: CardGrid,
        steer: Callable[[Steering], None],
        corner: QWidget,
    ) -> None:
        super().__init__()
        self.grid, self.steering = grid, context.editor.steering
        self._context, self._steer, self._corner = context, steer, corner
        self._controls: Controls | None = None
        self.generator = drop_down("Generator", [])
        self.generator.setMinimumWidth(170)
        self.generator.currentIndexChanged.connect(self._switch)
        self.slider = Slider("Strength", 0, STEPS)
        self.slider.valueChanged.connect(self._slide)
        self._strength = plain_label()
        self._strength.setFixedWidth(74)
        self.summary = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.summary.setFixedHeight(20)
        self.summary.setContentsMargins(10, 0, 8, 0)
        self.summary.setStyleSheet("font-size: 12px")
        parts = self.generator, self.slider, self._strength, corner
        row = row_of(*parts, margins=(10, 4, 12, 0), spacing=8, stretch=self.slider)
        self.setLayout(column_of(row, self.summary, grid, spacing=2, stretch=grid))
        self.setMinimumWidth(1)

    def set_available(self, is_available: bool) -> None:
        for widget in (self.generator, self.slider, self._strength, self._corner):
            widget.setVisible(is_available)

    def show_deck(self, steering: Steering, deck: CardSet | None, placeholder: str) -> None:
        self.steering, controls = steering, self._context.modes.current.controls
        choice, value = self._choice, steering.diversity
        self.slider.show_value(scale_of("diversity", controls, choice), value)
        with QSignalBlocker(self.generator):
            if controls is not self._controls:
                self._controls = controls
                self.generator.clear()
                self.generator.addItems([each.title for each in controls.generators])
            self.generator.setCurrentText(choice.title)

        self.slider.setEnabled(has_strength := choice.diversity_range is not None)
        self._strength.setText(f"{strength_words(choice)[0][0]} {value:g}" if has_strength else "")
        self.summary.show_text(_summary(deck) if deck else "")
        self.grid.placeholder = placeholder
        self.grid.show_cards(deck, deck.gallery.groups if deck else [])

    @property
    def _choice(self) -> GeneratorChoice:
        choices = self._context.modes.current.controls.generators
        return next((each for each in choices if each.name == self.steering.generator), choices[0])

    def _switch(self, row: int) -> None:
        self._steer(
            self._context.sliders.steering_for(self._context.modes.current.controls.generators[row])
        )

    def _slide(self, place: int) -> None:
        scale = scale_of("diversity", self._context.modes.current.controls, self._choice)
        self._steer(replace(self.steering, diversity=scale.value(place)))


class _LinkedCards(CardGrid):
    def __init__(self, context: InspectorContext) -> None:
        super().__init__(context.themes, "Candidates in use")
        self._context = context
        self.setMouseTracking(True)

    @property
    def hovered(self) -> int | None:
        return self._context.search.hovered

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._context.hover(self._live_card(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._context.choose(self._live_card(event))

    def leaveEvent(self, event: QEvent) -> None:
        self._context.hover(None)

    def _live_card(self, event: QMouseEvent) -> int | None:
        is_live = self.deck and self._context.is_current(self.deck.gallery)
        return self.card_at(event.position().toPoint()) if is_live else None


def _summary(deck: CardSet) -> str:
    gallery, grades = deck.gallery, deck.grades
    sequence = gallery.decision.sequence
    spread = gallery.candidates.losses[sequence, 0].mean()
    parts = [f"{len(gallery.groups)} distinct", f"{spread:.1%} from the MAP on average"]
    if grades and deck.oracle is not None:
        pick, best = 100 * grades.accuracies[[gallery.pick, deck.oracle]]
        parts.append(f"{grades.measure}: {gallery.pick_name} {pick:.1f}, oracle {best:.1f}")
    return "  ·  ".join(parts)
