"""A record, kept apart from the window, of what was done to each photo and what is owed for it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from benchmarks.soak.faults import LOST, STALE, Complain
from benchmarks.soak.leave import Leave, is_within, leave_for
from benchmarks.soak.oracle import Asked, is_answer
from benchmarks.soak.work import (
    answer_of,
    hints_of,
    is_frame,
    is_same_work,
    is_trackers,
    is_untouched,
    tell_apart,
    work_in,
)
from benchmarks.soak.world import TORN
from embr_engine.base.errors import EmbrError
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, MaskObject
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store
from embr_engine.tasks.poses.task import is_automatic
from embr_gui.jobs.requests import NO_OVERRIDES, Depth
from embr_gui.state.editor import Editor
from embr_gui.state.session import HistoryStep, Session
from embr_gui.state.workspace import Change, Workspace


@dataclass(eq=False)
class _Debt:
    asked: Asked
    depth: Depth  # how far the networks had got
    documents: list[Document]  # the answer may be to any that stood while it was awaited
    paid: object = None  # the answer that has been found right


@dataclass(eq=False)
class _Entry:
    """One state of a photo, between two edits."""

    document: Document
    debts: dict[int, _Debt] = field(default_factory=dict)
    overrides: dict[int, Any] = field(default_factory=dict)
    undone: Document | None = None  # what undo must lead to


class Ledger:
    def __init__(self, folder: Path, complain: Complain) -> None:
        self._folder = folder
        self.answers_checked = 0
        self._complain = complain
        self._latest: dict[Path, _Entry] = {}
        self._by_step: WeakKeyDictionary[HistoryStep, _Entry] = WeakKeyDictionary()
        self._settings: object = None
        self._leaves: list[Leave] = []

    def allow(self, leave: Leave | None) -> None:
        """Until the next audit."""
        if leave and leave not in self._leaves:
            self._leaves.append(leave)

    def stored(self) -> dict[Path, Document]:
        return stored_documents(self._folder, self._latest)

    def before_last_edit(self, session: Session) -> Document | None:
        entry = self._by_step.get(session.step)
        return entry.undone if entry else None

    def observe(self, editor: Editor, session: Session | None) -> None:
        """Call whenever anything may have changed."""
        if session is None or session.file is None:
            return
        document, last = session.document, self._latest.get(session.path)
        if entry := self._by_step.get(session.step):
            entry.document = _without_withdrawn(entry.document, document)
            if not is_same_work(session.path, entry.document, document):
                apart = tell_apart(session.path, entry.document, document)
                self._complain(LOST, f"{apart}{session.path.name} changed, but not by an edit.")
            self._check_fixed(session, entry)
        else:
            entry = self._by_step[session.step] = self._enter(editor, session, last)
        for item in document.objects:
            if item.state != "pending":
                if is_trackers(session.path, item):
                    entry.debts.pop(item.id, None)
            elif (
                item.id not in entry.debts
                or entry.document.find(item.id).state != "pending"
                or entry.debts[item.id].depth != _depth(editor, session, item)
            ):
                entry.debts[item.id] = _debt(editor, session, item)
            elif entry.debts[item.id].documents[-1] is not document:
                entry.debts[item.id].documents.append(document)
        entry.document, self._latest[session.path] = document, entry
        if session is editor.session:
            self._follow_settings(editor, session, entry)

    def watch_rewrites(self, workspace: Workspace) -> None:
        """A track may reopen a frame that is not open, and take its object back before an audit."""
        really = workspace.rewrite

        def watched(path: Path, change: Change, before: Document) -> Document | None:
            after, entry = change(before), self._latest.get(path)
            is_reopened = after and (before.status, after.status) == ("accepted", "draft")
            if after and entry and is_reopened and is_same_work(path, before, after):
                entry.document = entry.document.model_copy(update={"status": "draft"})
            return after

        def rewrite(store: Store, key: str, change: Change, *rest: Any) -> Document | None:
            if not rest:  # or else it is an edit, with a step to undo
                change = partial(watched, store.photo_path(key), change)
            return really(store, key, change, *rest)

        workspace.rewrite = rewrite  # type: ignore[assignment]

    def audit(self, editor: Editor | None) -> None:
        """Compare the disk with the record. Call it with the window at rest, or closed."""
        for path, stored in self.stored().items():
            entry = self._latest.setdefault(path, _Entry(stored))
            if not self._compare(path, entry.document, stored):
                self._latest[path] = _Entry(stored)
                continue
            differing = [
                (mine, theirs)
                for mine, theirs in _answers_side_by_side(path, entry.document, stored)
                if mine != theirs
            ]
            if differing and self._leaves:
                self._latest[path] = _Entry(stored)
                continue
            if differing and editor:
                news = f"The answers on disk for {path.name} are not the window’s."
                self._complain(LOST, f"{differing[0]}\n{news}")
            for item in stored.objects:
                if (debt := entry.debts.get(item.id)) and not is_trackers(path, item):
                    self._collect(debt, item)
        self._leaves = []

    def _enter(self, editor: Editor, session: Session, last: _Entry | None) -> _Entry:
        document, overrides = session.document, dict(session.step.overrides)
        if last is None:
            return _Entry(document)
        if session.history.count() == 0:  # it was read from the disk
            is_same = self._compare(session.path, last.document, document)
            return _Entry(document, dict(last.debts) if is_same else {})
        entry = _Entry(document, {}, overrides, last.document)
        earlier = {item.id: item for item in last.document.objects}
        if is_jobs := bool(leave_for(session.history.undoText())):
            self._compare(session.path, last.document, document)
        for item in document.objects:
            was = earlier.get(item.id)
            is_rewished = overrides.get(item.id, NO_OVERRIDES) is not last.overrides.get(
                item.id, NO_OVERRIDES
            )
            if was and hints_of(was) == hints_of(item) and not is_rewished:
                is_kept = was.state == "pending" or item.state != "pending"
                if is_kept and answer_of(was) == answer_of(item) and item.id in last.debts:
                    entry.debts[item.id] = last.debts[item.id]
            elif not is_jobs and _asks_for_answer(editor, last.document, document, item):
                entry.debts[item.id] = _debt(editor, session, item)
            elif was and was.state == item.state == "pending" and item.id in last.debts:
                entry.debts[item.id] = last.debts[item.id]
        return entry

    def _follow_settings(self, editor: Editor, session: Session, entry: _Entry) -> None:
        before, item, model = self._settings, editor.item, editor.model
        # A model that comes with a folder or from a lesson leaves stored answers alone.
        lesson = (model.kept, model.modified) if getattr(model, "kept", None) else None  # type: ignore[attr-defined]
        self._settings = now = id(session), editor.kind, lesson, editor.steering, model
        is_steered = isinstance(before, tuple) and before[:3] == now[:3] and before != now
        if is_steered and item and not editor.is_suggesting and editor.follows_pick:
            entry.debts[item.id] = _debt(editor, session, item)

    def _check_fixed(self, session: Session, entry: _Entry) -> None:
        now = {item.id: answer_of(item) for item in session.document.objects}
        for was in entry.document.objects:
            follows = session.step.overrides.get(was.id, NO_OVERRIDES).answers
            if was.state == "fixed" and not follows and now.get(was.id) != answer_of(was):
                self._complain(LOST, f"A fixed {was.kind} of {session.path.name} has changed.")

    def _compare(self, path: Path, recorded: Document, stored: Document) -> bool:
        """Whether they hold the same work. Complains if any that was recorded is gone."""
        mine, theirs = work_in(path, recorded), work_in(path, stored)
        is_kept = is_same = is_same_work(path, recorded, stored)
        if self._leaves and not is_same:
            is_kept = is_untouched(recorded) or is_within(self._leaves, mine, theirs)
        if not is_kept:
            self._complain(LOST, f"{tell_apart(path, recorded, stored)}{path.name} lacks work.")
        return is_same

    def _collect(self, debt: _Debt, item: AnyObject) -> None:
        asked = debt.asked
        if debt.paid == answer_of(item) and item.state != "pending":
            return
        documents = [each for each in debt.documents if asked.model.question(each, item.id)]
        with suppress(EmbrError):  # it cannot be solved, as the window will have said
            if documents and not any(is_answer(item, asked, each) for each in documents):
                self._complain(
                    STALE,
                    f"Object {item.id} of {asked.path.name}, {item.state}, with {asked.steering}\n"
                    f"A stored {item.kind} is not the answer of a fresh solve.",
                )
        debt.paid = answer_of(item)
        self.answers_checked += 1


def stored_documents(folder: Path, known: Iterable[Path] = ()) -> dict[Path, Document]:
    """Of every photo, also of those that the window has never shown."""
    store = Store(folder)
    store.classes()
    keys = {*(path.relative_to(folder).as_posix() for path in known), *find_photos(folder)}
    documents = {folder / key: store.open(key).document for key in keys - {TORN}}
    with suppress(EmbrError):  # it can be edited until the window has tried to decode it
        documents[folder / TORN] = store.open(TORN).document
    return documents


def _without_withdrawn(before: Document, after: Document) -> Document:
    """A pose that the model was to look for goes by itself, if nobody is there."""
    for item in before.poses:
        is_gone = all(each.id != item.id for each in after.objects)
        if is_gone and item.state == "pending" and is_automatic(item, before.shape):
            before = before.without_object(item.id)
    return before


def _answers_side_by_side(path: Path, mine: Document, theirs: Document) -> list[tuple[Any, Any]]:
    """On a frame only those of a person's objects, which a track may take in but never move."""
    if not is_frame(path):
        return list(zip_longest(map(_unrated, mine.objects), map(_unrated, theirs.objects)))
    own = (item for item in mine.objects if not is_trackers(path, item))
    return [(answer_of(item), answer_of(theirs.find(item.id))) for item in own]


def _unrated(item: AnyObject | None) -> AnyObject | None:
    """Comparing labels with the candidates rates fixed poses on disk, also of photos not open."""
    is_label = item is not None and (item.kind, item.state) == ("pose", "fixed")
    unrated = {"risk": None, "entropy": None, "accuracy": None}
    return item.model_copy(update=unrated) if item and is_label else item


def _depth(editor: Editor, session: Session, item: AnyObject) -> Depth:
    """Only the window knows this. That it catches up with the networks is checked at rest."""
    wanted, request = editor.settings[item.kind].wanted, session.step.requests.get(item.id)
    return request.problem_key.depth if request else Depth(wanted, wanted)


def _debt(editor: Editor, session: Session, item: AnyObject) -> _Debt:
    setting, depth = editor.settings[item.kind], _depth(editor, session, item)
    overrides = session.step.overrides.get(item.id, NO_OVERRIDES)
    model = setting.wanted.with_cues(depth.model.cues)
    model = overrides.depth.model if overrides.choice and overrides.depth else model
    steering = setting.steering_for(model)
    asked = Asked(session.path, item.id, setting.task, model, steering, overrides, depth.is_zoomed)
    return _Debt(asked, depth, [session.document])


def _asks_for_answer(editor: Editor, before: Document, after: Document, item: AnyObject) -> bool:
    """Shapes, exact marks and edits of what is fixed are their own answer. A guess brings one."""
    if item.kind == "shape":
        return False
    if isinstance(item, MaskObject) and item.marks and item.marks[-1].ink.startswith("exact"):
        earlier = [each.marks for each in before.masks if each.id == item.id]
        if (earlier or [()]) == [item.marks[:-1]]:
            return False
    is_taken_out = item.kind == "scene" and len(after.masks) > len(before.masks)
    is_guess = item.kind == "scene" and before.scene is None and item.state == "picked"
    return item.state != "fixed" and not (is_taken_out or is_guess)
