"""The hint above the canvas, the status bar, and the progress of long jobs."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QDialog, QFrame, QHBoxLayout, QProgressBar, QStatusBar, QWidget

from embr_engine.base.wording import counted
from embr_engine.project.objects import AnyObject
from embr_engine.project.review import is_kept, risk_in_words
from embr_engine.project.summary import rated_accuracy
from embr_gui.canvas import key_pointer
from embr_gui.canvas.canvas import Canvas
from embr_gui.jobs.long_jobs import JobRunner, LongJob
from embr_gui.modes.switch import Modes
from embr_gui.panels.card import describe_stored
from embr_gui.state.autosave import Autosave
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState, chance_in_words
from embr_gui.state.navigator import Listing, Navigator
from embr_gui.state.search import SearchController
from embr_gui.state.stored_cards import StoredCards
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import row_of, text_button
from embr_gui.widgets.text import ElidedText, plain_label, plain_tooltip


class HintBar(QFrame):
    """One line on what the mouse does now, and the way back to EMBR's pick."""

    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        workspace: Workspace,
        canvas: Canvas,
        modes: Modes,
        pointing: QAction,
    ) -> None:
        super().__init__()
        self._editor, self._search, self._workspace = editor, search, workspace
        self._canvas, self._modes, self._pointing = canvas, modes, pointing
        self.setProperty("role", "hint")
        self.setFixedHeight(30)
        self.hint = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.showing = plain_label()
        self.follow = text_button("Follow EMBR’s pick", search.follow_pick)
        self.follow.setToolTip("Go back to the candidate that EMBR picks for this object (G)")
        self.tour = text_button("Learn to label", lambda: None)
        self.tour.setToolTip("A tour of two minutes, on this sample")
        parts = self.hint, self.tour, self.showing, self.follow
        self.setLayout(row_of(*parts, margins=(14, 0, 8, 0), stretch=self.hint))
        for signal in (
            editor.changed,
            search.changed,
            modes.hint_changed,
            canvas.tool_changed,
            canvas.overlay_toggled,
            pointing.toggled,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.hint.show_text(self._hint())
        can_follow = self._search.can_follow_pick and self._modes.current.may_follow_pick
        self.showing.setText(self._showing() if can_follow else "")
        self.showing.setVisible(can_follow)
        self.follow.setVisible(can_follow)
        self.tour.setVisible(self._is_untouched_sample and not can_follow)

    @property
    def _is_untouched_sample(self) -> bool:
        session = self._editor.session
        is_sample = self._workspace.store is None and self._modes.current.is_editable
        return bool(is_sample and session and not session.history.count())

    def _hint(self) -> str:
        session, item = self._editor.session, self._editor.item
        if session is None and self._canvas.pyramid:
            return ""  # the photo is about to open
        if session is None:
            photo, folder = key_name("Ctrl+O"), key_name("Ctrl+U")
            return f"Open a photo ({photo}) or a folder ({folder}), or drop one here."
        if session.obstacle:
            reason = session.obstacle.replace(str(session.path), session.path.name)
            return f"This photo cannot be edited now. {reason}"
        if not self._canvas.shows_overlay:
            return "The overlay is hidden. Press H to show it."
        if item and item.hidden:
            return "This object is hidden. Click its eye to show it."
        mode = self._modes.current
        if mode.waiting and self._search.is_searching:
            return mode.waiting
        if self._pointing.isChecked():
            return key_pointer.HINT
        if mode.tool_actions[0].isChecked():
            if self._workspace.store is None and not session.history.count():
                return mode.welcome()
            return mode.hint() or self._canvas.tool.hint
        return mode.tool_hint() or self._canvas.tool.hint

    def _showing(self) -> str:
        editor, noun = self._editor, self._modes.current.wording.noun
        if editor.document and editor.document.status == "accepted":
            return f"Accepted {noun}"
        if editor.overrides.choice:
            return "Your choice"
        if editor.follows_pick:
            return f"Narrowed by {counted(len(editor.overrides.answers), 'answer')}"
        return f"Stored {noun}"


class StatusBar(QStatusBar):
    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        navigator: Navigator,
        listing: Listing,
        autosave: Autosave,
        canvas: Canvas,
        modes: Modes,
        shows_all: QAction,
    ) -> None:
        super().__init__(sizeGripEnabled=False)
        self._shows_all = shows_all
        self._editor, self._search, self._navigator = editor, search, navigator
        self._listing, self._autosave = listing, autosave
        self._canvas, self._modes = canvas, modes
        self.verdict = ElidedText()
        self.verdict.setContentsMargins(8, 0, 8, 0)
        self.place = plain_label(role="muted")
        self.saved = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.unsaved = plain_label("Not saved: trying again", "warning")
        self.saved.setFixedWidth(76)
        self.addPermanentWidget(self.verdict, 1)
        for label in (self.place, self.saved, self.unsaved):
            self.addPermanentWidget(label)
        for signal in (search.changed, search.hover_changed, editor.changed, shows_all.toggled):
            signal.connect(self._show_verdict)
        for signal in (search.stored.changed, search.stored.hover_changed):
            signal.connect(self._show_verdict)
        for signal in (canvas.view_changed, navigator.moved, listing.changed):
            signal.connect(self._show_place)
        for signal in (autosave.changed, editor.changed):
            signal.connect(self._show_saving)
        self._show_saving()

    def _show_verdict(self) -> None:
        gallery, hovered = self._search.gallery, self._search.hovered
        shows_all = self._shows_all.isChecked()
        if gallery is None or self._search.stored.cards:
            text = _stored_verdict(self._search.stored, self._editor.item)
        elif hovered is None:
            text = _verdict(gallery, self._editor.item)
            if shows_all or gallery.overrides.answers:
                text += f"  ·  {_search_summary(gallery)}"
        elif hovered in gallery.cards and not shows_all:
            text = gallery.describe_card(hovered)
        else:
            text = gallery.describe(next(g for g in gallery.groups if g.labelling == hovered))
        self.verdict.show_text(text)
        self.verdict.setToolTip(self.verdict.text and plain_tooltip(self.verdict.text))

    def _show_place(self) -> None:
        view, listing = self._canvas.view, self._listing
        parts = []
        if len(listing.keys) > 1 and (row := listing.row_of(self._navigator.key)) is not None:
            parts.append(f"Photo {row + 1:,} of {len(listing.keys):,}")
        if self._canvas.pyramid:
            parts.append(f"{view.photo_width} × {view.photo_height}")
            parts.append(f"Zoom {view.zoom * view.ratio:.0%}")
        self.place.setText("    ".join(parts))

    def _show_saving(self) -> None:
        autosave, session = self._autosave, self._editor.session
        self.unsaved.setVisible(bool(autosave.failures))
        if autosave.failures:
            self.unsaved.setToolTip(plain_tooltip(next(iter(autosave.failures.values()))))
        self.saved.setVisible(not autosave.failures)
        if session is None:
            text = ""
        elif session.file is None:
            text = (
                "Read-only" if session.obstacle or not self._modes.current.is_editable else "Sample"
            )
        else:
            text = (
                "Saved" if autosave.is_saved(session) and not session.step.requests else "Saving…"
            )
        self.saved.show_text(text)


def _verdict(gallery: GalleryState, item: AnyObject | None) -> str:
    """The risk of the answer, with its two doubts apart until the user has settled the first."""
    if not gallery.is_complete:
        return "Finding candidates…"
    card = gallery.pick if gallery.chosen is None and item and is_kept(item) else gallery.chosen
    rating, outline = gallery.rating_if_meant(card), gallery.rating_if_meant(gallery.pick)
    words = risk_in_words(rating.accuracy).capitalize()
    if rating.accuracy is None:
        return f"{words} ({rating.reason})"
    if card is not None:
        return f"{words}, for the outline alone: you have said which object"
    if len(gallery.cards) > 1:
        words += (
            f"  ·  Which object? Card 1 is {chance_in_words(gallery.cards[gallery.pick].chance)}"
        )
        alone = risk_in_words(outline.accuracy)
        if outline.accuracy is not None and alone != risk_in_words(rating.accuracy):
            words += f"  ·  Its outline alone: {alone}"
    return words


def _stored_verdict(stored: StoredCards, item: AnyObject | None) -> str:
    """For a pre-label or a tracked mask."""
    if stored.hovered is not None:
        return describe_stored(stored.cards[stored.hovered], stored.hovered)
    if not (stored.cards and item):
        return ""
    if (accuracy := rated_accuracy(item)) is None:
        return "Not rated (its loss is a model’s own estimate, which serves only to rank)"
    return risk_in_words(accuracy).capitalize()


def _search_summary(gallery: GalleryState) -> str:
    decision = gallery.decision
    pick = "the MAP" if decision.pick == 0 else f"candidate {decision.pick + 1}"
    pick = "the consensus" if gallery.pick == gallery.consensus else pick
    total, agreeing = gallery.found, int(decision.allowed[: gallery.found].sum())
    count = f"{agreeing} of {total} agree" if gallery.is_narrowed else counted(total, "candidate")
    if gallery.overrides.answers and not gallery.is_narrowed:
        count += ", none agreeing with your answers"
    picks = "EMBR picks" if gallery.pick_name == "EMBR" else "The pick is"
    distinct = len(gallery.groups) - (gallery.consensus is not None)
    return f"{picks} {pick}  ·  {count}, {distinct} distinct"


class JobRow(QWidget):
    """One job's stage and progress, and the button that stops it."""

    def __init__(self, jobs: JobRunner, job: LongJob, bar_width: int) -> None:
        super().__init__()
        self.job = job
        self.stage = plain_label(role="muted")
        self.stage.setMinimumWidth(1)  # several jobs must not widen the window
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedSize(bar_width, 10)
        self.stop = text_button("Stop", job.stop)
        self.setLayout(row_of(self.stage, self.bar, self.stop, stretch=self.stage))
        jobs.advanced.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        stage, done, total = self.job.progress
        self.stage.setText(f"{stage}: {done:,} of {total:,}" if total else f"{stage}…")
        self.bar.setMaximum(total)
        self.bar.setValue(done)


class JobBar(QWidget):
    """The background jobs, side by side."""

    def __init__(self, jobs: JobRunner) -> None:
        super().__init__()
        self.rows: dict[LongJob, JobRow] = {}
        self._jobs, self._layout = jobs, QHBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        jobs.changed.connect(self._refresh)

    def _refresh(self) -> None:
        for job in [job for job in self.rows if not job.is_running]:
            row = self.rows.pop(job)
            row.hide()
            row.deleteLater()
        for job in self._jobs.running:
            if job not in self.rows and job is not self._jobs.modal:
                self.rows[job] = JobRow(self._jobs, job, 90)
                self._layout.addWidget(self.rows[job])


class ProgressSheet(QDialog):
    """Keeps the window from being edited while a modal job runs.

    Not a QProgressDialog, which shows and hides itself by its own clock.
    """

    def __init__(self, parent: QWidget, jobs: JobRunner) -> None:
        super().__init__(parent)
        self._jobs, self._layout = jobs, QHBoxLayout(self)
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.setMinimumSize(460, 64)
        jobs.modal_started.connect(self._begin)
        jobs.modal_ended.connect(self._end)

    def reject(self) -> None:
        """Stay until the job has really stopped."""
        if job := self._jobs.modal:
            job.stop()

    def _begin(self, title: str) -> None:
        assert self._jobs.modal is not None
        self.row = JobRow(self._jobs, self._jobs.modal, 180)
        self._layout.addWidget(self.row)
        self.setWindowTitle(title)
        self.show()

    def _end(self) -> None:
        self.hide()
        self.row.hide()
        self.row.deleteLater()
