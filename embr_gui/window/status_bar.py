"""The status bar: the answer's risk, the place in the folder, and whether all is saved."""

from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QStatusBar

from embr_engine.base.wording import counted
from embr_engine.project.objects import AnyObject, PoseObject
from embr_engine.project.review import is_kept, loss_explained, own_loss, risk_in_words
from embr_engine.project.summary import rated_accuracy
from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.switch import Modes
from embr_gui.panels.card import describe_stored
from embr_gui.state.autosave import Autosave
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState, chance_in_words
from embr_gui.state.navigator import Listing, Navigator
from embr_gui.state.search import SearchController
from embr_gui.state.stored_cards import StoredCards
from embr_gui.widgets.controls import text_button
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.text import ElidedText, plain_label, plain_tooltip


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
        notices: Notices,
    ) -> None:
        super().__init__(sizeGripEnabled=False)
        self._shows_all, self._notices = shows_all, notices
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
        self.messages = text_button("", notices.bring_back)
        self.messages.setToolTip("Show the messages that made way for your work")
        notices.arranged.connect(self._count_messages)
        self.messageChanged.connect(self._show_verdict)
        for label in (self.messages, self.place, self.saved, self.unsaved):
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
        self._count_messages()

    def _count_messages(self) -> None:
        self.messages.setText(counted(self._notices.aside, "message"))
        self.messages.setVisible(self._notices.aside > 0)

    def _show_verdict(self) -> None:
        gallery, hovered = self._search.gallery, self._search.hovered
        shows_all = self._shows_all.isChecked()
        if self.currentMessage():  # of the menu item or button under the pointer
            text = self.currentMessage()
        elif gallery is None or self._search.stored.cards:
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
        if item and (loss := own_loss(item)) is not None:
            return loss_explained(loss)
        return f"{words} ({rating.reason})"
    if isinstance(item, PoseObject):  # its other doubt is which way the person faces
        alone = risk_in_words(outline.accuracy)
        return words + f"  ·  If left and right are as shown: {alone}" * (alone != words.lower())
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
        return loss_explained(stored.cards[0].risk if item.risk is None else item.risk)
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
    distinct = len(gallery.groups) - len(gallery.added)
    return f"{picks} {pick}  ·  {count}, {distinct} distinct"
