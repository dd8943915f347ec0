"""The audit in the review queue: labels that a model doubts, each with its reason and a fix."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted, first_few
from embr_engine.base.workers import Workers
from embr_engine.project.audit import Audit, Suspect, last_audit, save_audit, with_fix
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_gui.commands.writable import writable_store
from embr_gui.jobs.worker import Job
from embr_gui.prelabel.showing import show_object
from embr_gui.state.app_state import AppState
from embr_gui.state.navigator import PhotoFilter
from embr_gui.state.session import Session
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.folder.auditing import AuditReport

TITLE = "Auditing"
ByPhoto = dict[str, list[Suspect]]  # the riskiest first


def reason_for(suspect: Suspect) -> tuple[str, str]:
    """What seems wrong, and what the fix does."""
    label, fix = f"“{suspect.label}”", suspect.fix
    if suspect.pose and suspect.fault in ("misplaced joint", "swapped sides"):
        joints = first_few([name.replace("_", " ") for name in suspect.pose.changed])
        if suspect.fault == "swapped sides":
            return f"This {label} seems to have left and right swapped: {joints}.", "Swap them"
        return f"This {label} seems to be off at: {joints}.", "Move it"
    if suspect.fault in ("missing object", "missing animal"):
        return f"An object of the class {label} seems to have no label.", "Add it"
    if suspect.fault == "wrong class":
        return f"This {label} looks more like “{fix[0].label}”.", "Rename it"
    if suspect.fault == "two in one":
        return f"This {label} looks like {len(fix)} objects in one.", "Split it"
    if suspect.fault == "bad outline":
        return f"The outline of this {label} seems to be off.", "Replace it"
    return f"There seems to be no {label} here.", "Delete it"


class Auditor(QObject):
    """A suspect lapses when its label is changed, and comes back if that is undone."""

    changed = Signal()

    def __init__(self, app: AppState, notices: Notices) -> None:
        super().__init__(app)
        self._app, self._notices = app, notices
        self._all: ByPhoto = {}
        self._checked: tuple[Document, list[Suspect]] | None = None
        self._followed: Document | None = None
        self._cleared: set[Suspect] = set()  # by the user, since the last audit
        app.workspace.store_changed.connect(self._read)
        app.sessions.changed.connect(self._follow)
        app.navigator.moved.connect(self._follow_move)

    @property
    def is_running(self) -> bool:
        return self._app.jobs.find(TITLE) is not None

    @property
    def suspects(self) -> Sequence[Suspect]:
        """Of the photo on show."""
        session = self._app.editor.session
        key = self._app.workspace.key_of(session) if session and not session.obstacle else None
        return self._holding(key, session.document) if session and key in self._all else ()

    @property
    def fixed(self) -> Document | None:
        """The photo with its first suspect's fix. None where there is none, as in a scene."""
        session = self._app.editor.session
        if not (session and self.suspects):
            return None
        document = with_fix(session.document, self.suspects[0], self._app.workspace.classes)
        return None if document is session.document else document

    def start(self) -> None:
        app = self._app
        store, cues = writable_store(app), app.editor.depths.cues

        def work(handle: Job) -> "AuditReport":
            from embr_engine.folder.auditing import audit_folder

            return audit_folder(store, cues, Workers(), partial(job.report, handle))

        def deliver(report: "AuditReport") -> None:
            job.end()
            self._read(report)

        self._notices.withdraw(TITLE)
        job = app.jobs.start(TITLE)
        job.step(work, deliver, uses_networks=cues is not None, after_saves=True)

    def show_queue(self) -> None:
        listing = self._app.listing
        listing.narrow(PhotoFilter(status="queue"))
        if listing.keys:
            show_object(self._app, listing.keys[0])

    def apply_fix(self) -> None:
        if document := self.fixed:
            suspect = self.suspects[0]
            self._app.workspace.add_classes(part.label for part in suspect.fix)
            select = document.objects[-1].id if suspect.object_id is None else suspect.object_id
            self._app.editor.edit("Fix a label", document, select=select)

    def keep_label(self) -> None:
        """It is not doubted again until the next audit."""
        store, session = self._app.workspace.store, self._app.editor.session
        if store and session and self.suspects:
            self._cleared.add(suspect := self.suspects[0])
            self._all[suspect.key].remove(suspect)
            cleared = set(self._cleared)
            self._app.workers.saver.submit(self, lambda _: _strike_out(store, cleared))
            self._checked = self._followed = None
            self._follow(session)

    def _read(self, report: "AuditReport | None" = None) -> None:
        app = self._app
        self._use(None, {})
        app.workers.folder.cancel(self)
        if store := app.workspace.store:
            read = partial(_still_holding, store, {})
            app.workers.folder.submit(self, read, partial(self._use, report), rank=2)

    def _use(self, report: "AuditReport | None", found: ByPhoto) -> None:
        app = self._app
        found = {
            key: each for key, each in found.items() if key in app.workspace.summaries and each
        }
        found = dict(sorted(found.items(), key=lambda pair: -pair[1][0].risk))
        had_any, self._all = bool(self._all), found
        self._cleared, self._checked, self._followed = set(), None, None
        app.listing.suspects = {key: _in_brief(suspects) for key, suspects in found.items()}
        for session in app.sessions:
            self._follow(session)
        if found or had_any:
            app.listing.narrow(app.listing.wanted)
            self.changed.emit()
        if report:
            self._tell(report, sum(map(len, found.values())))

    def _tell(self, report: "AuditReport", count: int) -> None:
        text = f"Audited {counted(report.photos, 'photo')}: {counted(count, 'label')} to check."
        self._notices.show_news(text, {"Show the queue": self.show_queue} if count else {}, TITLE)
        if problems := report.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} left out. {problems[0]}")

    def _follow_move(self) -> None:
        if session := self._app.editor.session:
            self._follow(session)
        doubted = self.suspects[0].object_id if self.suspects else None
        if doubted is not None and self._app.listing.is_queue and self._app.editor.find(doubted):
            self._app.editor.select(doubted)
        self.changed.emit()

    def _follow(self, session: Session) -> None:
        key, document = self._app.workspace.key_of(session), session.document
        if key in self._all and document is not self._followed:
            self._followed = document
            self._app.listing.suspects[key] = _in_brief(self._holding(key, document))
            self.changed.emit()

    def _holding(self, key: str, document: Document) -> list[Suspect]:
        """Checked when asked for, since a label may have changed after the audit was read."""
        from embr_engine.folder.auditing import still_holds

        if self._checked is None or self._checked[0] is not document:
            self._checked = document, [s for s in self._all[key] if still_holds(s, document)]
        return self._checked[1]


def _in_brief(suspects: Sequence[Suspect]) -> str:
    if not suspects:
        return ""
    more = f" +{len(suspects) - 1:,}" if len(suspects) > 1 else ""
    return f"{suspects[0].fault.capitalize()}? {suspects[0].risk:.0%}{more}"


def _still_holding(store: Store, checked: ByPhoto, job: Job) -> ByPhoto:
    """``checked`` is an argument, so that this resumes after giving way to a thumbnail."""
    stored: ByPhoto = {}
    for suspect in last_audit(store).suspects:
        is_spare = suspect.fault == "nothing there" and suspect.object_id is not None
        if suspect.fix or suspect.pose or is_spare:
            stored.setdefault(suspect.key, []).append(suspect)
    for key in stored.keys() - checked.keys():
        from embr_engine.folder.auditing import still_holds

        job.checkpoint()
        checked[key] = []
        with suppress(EmbrError):  # the list of photos shows why
            document = store.open(key).document
            checked[key] = [suspect for suspect in stored[key] if still_holds(suspect, document)]
    return {key: checked[key] for key in stored}


def _strike_out(store: Store, cleared: set[Suspect]) -> None:
    """From the file as it is now, which a later audit may have replaced."""
    kept = tuple(each for each in last_audit(store).suspects if each not in cleared)
    save_audit(store, Audit(suspects=kept))
