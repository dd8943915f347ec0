"""Accepting the folder's drafts unseen, as far as a sample that the user judges vouches for them.

The sample is a list of photos like any other: accepting one says that it is right, and flagging or
changing it that it is wrong.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QFrame, QSpinBox, QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted
from embr_engine.decision.guarantee import CONFIDENCE, DEFAULT_TOLERANCE, plan_sample
from embr_engine.folder.bulk_edit import BulkEdit, edit_documents
from embr_engine.folder.sampling import accepted_by_sample, back_to_draft, draw_sample, vouched_for
from embr_engine.project.document import Document
from embr_engine.project.sample import (
    Sample,
    discard_sample,
    labels_digest,
    open_sample,
    save_sample,
)
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_gui.commands.all import Commands
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.worker import Worker
from embr_gui.prelabel.showing import show_object
from embr_gui.state.app_state import AppState
from embr_gui.state.navigator import PhotoFilter
from embr_gui.state.session import Session
from embr_gui.widgets import dialogs
from embr_gui.widgets.controls import row_of, text_button
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.text import ElidedText, plain_label

TITLE = "Accept the rest"
MAX_PERCENT = 50
NO_DRAFTS = "There are no drafts to accept. Pre-label the folder first."


def verdict_on(document: Document, digest: str) -> bool | None:
    """Whether its frozen labels are wrong. None if nobody has said."""
    if document.status == "flagged" or labels_digest(document) != digest:
        return True
    return False if document.status == "accepted" else None


class Guarantee(QObject):
    changed = Signal()
    freezing = Signal()  # from now on, no job may change a draft

    def __init__(
        self, window: QWidget, app: AppState, commands: Commands, notices: Notices
    ) -> None:
        super().__init__(app)
        self.sample: Sample | None = None
        self._window, self._app, self._commands, self._notices = window, app, commands, notices
        self._ranks: dict[str, int] = {}  # of the drawn photos
        app.workspace.store_changed.connect(self._look_for_sample)
        app.sessions.changed.connect(self._note_verdict)
        app.workspace.summary_changed.connect(self._note_status)
        app.listing.changed.connect(self.changed)

    @property
    def is_judging(self) -> bool:
        return self.sample is not None and self._app.listing.filter == "sample"

    def start(self) -> None:
        """Draw a sample, or go on with the one that is open."""
        app, store = self._app, writable_store(self._app)
        try:
            sample = open_sample(store)
        except EmbrError as error:
            self._notices.show_error(error, {"Discard the sample": self.discard}, TITLE)
            return
        self._notices.withdraw(TITLE)
        keys = [key for key, each in app.workspace.summaries.items() if each.status == "draft"]
        if sample:
            work = partial(_with_later_verdicts, store, sample)
        elif not keys:
            raise EmbrError(NO_DRAFTS)
        elif tolerance := ask_tolerance(self._window, len(keys), app.workers.folder):
            work = partial(_draw, store, keys, tolerance)
        else:
            return
        app.jobs.run_modal(TITLE, work, self._begin)

    def pause(self) -> None:
        self._app.listing.narrow(PhotoFilter())

    def discard(self) -> None:
        """The photos that were judged stay accepted or flagged."""
        if store := self._app.workspace.store:
            self._app.workers.saver.submit(self, lambda _: discard_sample(store))
            self._close()
            self._notices.show_news("The sample is discarded.", topic=TITLE)

    def go_on(self) -> None:
        """To a photo that has no verdict, or else to the outcome."""
        if not (self.sample and self.is_judging):
            return
        self._notices.withdraw("review")  # that the list has ended
        if not (waiting := self.sample.waiting):
            self._finish(self.sample)
            return
        here = self._app.navigator.key
        show_object(self._app, key := here if here and here in waiting else waiting[0])
        if (session := self._app.editor.session) is None or session.obstacle:
            self._record(key, True)  # its labels can no longer be vouched for
            QTimer.singleShot(0, self, self.go_on)

    def take_back(self) -> None:
        """Make drafts again of all that any sample accepted, however long ago."""
        keys = [key for key, each in self._app.workspace.summaries.items() if each.by_sample]
        if not keys:
            raise EmbrError("No photo of this folder was accepted by a sample.")
        self._commands.folder_edits.run(
            "Back to drafts", keys, lambda _, document: back_to_draft(document)
        )

    def _look_for_sample(self) -> None:
        def offer(sample: Sample | None) -> None:
            if sample and self.sample is None:
                self._use(sample)
                text = f"A sample waits for you: {_progress(sample)}. Its drafts are frozen."
                offers = {"Go on judging": self.start, "Discard the sample": self.discard}
                self._notices.show_news(text, offers, TITLE)

        self._use(None)
        self._app.workers.folder.cancel(self)
        if store := self._app.workspace.store:
            # A damaged one is reported when it is asked for.
            self._app.workers.folder.submit(self, lambda _: open_sample(store), offer, _ignore, 1)

    def _use(self, sample: Sample | None) -> None:
        self.sample = sample
        self._ranks = {sample.photos[rank][0]: rank for rank in sample.drawn} if sample else {}
        self._app.listing.sample = list(self._ranks)
        self.changed.emit()

    def _close(self) -> None:
        self._use(None)
        if self._app.listing.filter == "sample":
            self.pause()

    def _begin(self, sample: Sample | None) -> None:
        if sample is None:
            return
        self.freezing.emit()
        self._use(sample)
        if set(sample.waiting) - self._app.workspace.summaries.keys():
            self._notices.show_error("Open the whole folder to judge its sample.", topic=TITLE)
            return
        self._app.listing.narrow(PhotoFilter(status="sample"))
        if sample.waiting:
            show_object(self._app, sample.waiting[0])
        self.go_on()

    def _note_verdict(self, session: Session) -> None:
        key, document = self._app.workspace.key_of(session), session.document
        if not (self.sample and self.is_judging and key and key in self._ranks):
            return
        self._record(key, verdict_on(document, self.sample.photos[self._ranks[key]][1]))

    def _note_status(self, key: str, earlier: Summary) -> None:
        status = self._app.workspace.summaries[key].status
        if key in self._ranks and status in ("accepted", "flagged") and status != earlier.status:
            QTimer.singleShot(0, self, self.go_on)  # after Enter has made its own move

    def _record(self, key: str, is_wrong: bool | None) -> None:
        sample, store, rank = self.sample, self._app.workspace.store, self._ranks[key]
        if not (sample and store) or sample.is_wrong.get(rank) is is_wrong:
            return
        if is_wrong is None:
            others = {each: wrong for each, wrong in sample.is_wrong.items() if each != rank}
            judged = sample.model_copy(update={"is_wrong": others})
        else:
            judged = sample.with_verdict(key, is_wrong)
        self.sample = judged
        self._app.workers.saver.submit(self, lambda _: save_sample(store, judged))
        self.changed.emit()

    def _finish(self, sample: Sample) -> None:
        def report(edit: BulkEdit) -> str:
            self._close()
            return _promise(sample, len(edit.summaries))

        self._commands.folder_edits.run_job(TITLE, partial(_accept, sample), report)


def _ignore(error: Exception) -> None:
    pass


def _draw(store: Store, keys: Sequence[str], tolerance: float, progress: Progress) -> Sample:
    save_sample(store, sample := draw_sample(store, keys, tolerance, progress))
    return sample


def _with_later_verdicts(store: Store, sample: Sample, progress: Progress) -> Sample:
    """Photos may have been accepted, flagged or changed while the sample was put aside."""
    digests, waiting = dict(sample.photos), sample.waiting
    for done, key in enumerate(waiting):
        progress(done, len(waiting), "Reading the sample")
        try:
            is_wrong = verdict_on(store.open(key).document, digests[key])
        except EmbrError:
            is_wrong = True
        if is_wrong is not None:
            sample = sample.with_verdict(key, is_wrong)
    save_sample(store, sample)
    return sample


def _accept(sample: Sample, store: Store, progress: Progress) -> BulkEdit:
    digests = vouched_for(store, sample, progress)
    edit = edit_documents(
        store, list(digests), lambda key, old: accepted_by_sample(old, digests[key]), progress
    )
    discard_sample(store)
    return edit


def _progress(sample: Sample) -> str:
    return f"{len(sample.is_wrong):,} of {len(sample.drawn):,} judged"


def _promise(sample: Sample, accepted: int) -> str:
    wrong, share = sum(sample.is_wrong.values()), f"{100 * sample.tolerance:g}%"
    judged = f"You judged {counted(len(sample.drawn), 'photo')} and found {wrong:,} wrong."
    if not accepted:
        return (
            f"{judged} That is too little evidence to promise at most {share} wrong, so no other "
            "photo was accepted. Correct and accept the flagged ones, and pre-label again."
        )
    text = (
        f"{judged} Accepted {counted(accepted, 'more photo')} unseen: with {CONFIDENCE:.0%} "
        f"confidence, at most {share} of them ({math.floor(sample.tolerance * accepted + 1e-9):,}) "
        "are wrong."
    )
    left = len(sample.photos) - len(sample.drawn) - accepted
    return text + f" The sample does not vouch for {counted(left, 'other photo')}." * bool(left)


def ask_tolerance(parent: QWidget, drafts: int, worker: Worker) -> float | None:
    percent = QSpinBox(minimum=1, maximum=MAX_PERCENT, suffix=" %")
    percent.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    percent.setAccessibleName("Wrong photos")
    percent.setValue(round(100 * DEFAULT_TOLERANCE))
    cost = plain_label("…")

    def count_cost() -> None:
        tolerance = percent.value() / 100
        worker.submit(cost, lambda _: _cost(drafts, tolerance), cost.setText)

    percent.valueChanged.connect(count_cost)
    count_cost()
    how = (
        f"EMBR then accepts as many others as it can vouch for, with {CONFIDENCE:.0%} confidence.\n"
        "A photo is wrong if you would change its labels. You can undo this."
    )
    heading = plain_label(
        "What share of wrong photos can you bear among those accepted?", "heading"
    )
    parts = [heading, percent, cost, plain_label(how, "muted")]
    is_wanted = dialogs.ask(parent, TITLE, "Start", parts)
    worker.cancel(cost)
    return percent.value() / 100 if is_wanted else None


def _cost(drafts: int, tolerance: float) -> str:
    if plan := plan_sample(drafts, tolerance):
        return f"You will judge a random {plan.size:,} of the {counted(drafts, 'draft')}."
    return f"With only {counted(drafts, 'draft')}, a sample for this share would save little work."


class JudgingBar(QFrame):
    def __init__(
        self, guarantee: Guarantee, right: Callable[[], None], wrong: Callable[[], None]
    ) -> None:
        super().__init__()
        self._guarantee = guarantee
        self.setProperty("role", "tour")
        self.setFixedHeight(34)
        self.words = ElidedText()
        self._verdicts = (
            text_button("Right (Enter)", right, ""),
            text_button("Wrong (F)", wrong, ""),
        )
        self._finish = text_button(TITLE, guarantee.go_on, "")
        later = text_button("Later", guarantee.pause)
        later.setToolTip(f"The sample is kept. “{TITLE}” goes on with it.")
        discard = text_button("Discard", guarantee.discard)
        parts = self.words, *self._verdicts, self._finish, later, discard
        self.setLayout(row_of(*parts, margins=(14, 0, 8, 1), stretch=self.words))
        guarantee.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        self.setVisible(self._guarantee.is_judging)
        if sample := self._guarantee.sample:
            is_done = len(sample.is_wrong) == len(sample.drawn)
            question = "" if is_done else "Are these labels right?  "
            wrong = sum(sample.is_wrong.values())
            self.words.show_text(f"{question}{_progress(sample)}, {wrong:,} wrong")
            self._finish.setVisible(is_done)
            for button in self._verdicts:
                button.setVisible(not is_done)
