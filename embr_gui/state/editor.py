"""The photo and object being worked on, the steering, and the one way to edit them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from embr_engine.base.precedence import taking_precedence
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject
from embr_engine.tasks.task import Model, Task
from embr_gui.jobs.requests import (
    NO_OVERRIDES,
    EncodingKey,
    PickOverrides,
    ProblemKey,
)
from embr_gui.state.requesting import (
    HOST_KINDS,
    Depths,
    RequestPlanner,
    TaskSettings,
    follows_pick,
    task_kind,
)
from embr_gui.state.session import NOTHING, Session

Kind = TypeVar("Kind")


class Editor(QObject):
    """Works on one kind of object at a time. The photo's other objects are kept, out of sight.

    A mode may suggest an object for a new photo. That shows as part of ``document``, but is not
    stored until an edit takes it in, so browsing changes nothing.
    """

    changed = Signal()  # of anything here: listeners compare what they show
    switched = Signal()  # to another photo or object
    selected = Signal()  # by the user, even if it was selected already
    mode_changed = Signal()
    model_changed = Signal()
    cues_changed = Signal()
    refused = Signal(str)

    def __init__(self, parent: QObject, tasks: Sequence[Task], depths: Depths) -> None:
        super().__init__(parent)
        self.kind = tasks[0].kind
        self.session: Session | None = None
        self.suggesters: dict[str, Callable[[Document], AnyObject | None]] = {}  # by kind
        self.settings = {task.kind: TaskSettings(task.default_model) for task in tasks}
        self.depths = depths
        self.is_lent: Callable[[], bool] = lambda: False  # a job owns the documents
        self._planner = RequestPlanner(self.settings, depths)
        self._suggested: tuple[Document, Document] | None = None  # without the object, and with it
        self._listed: tuple[Document | None, str, dict] = None, "", {}
        self._place: tuple[Session | None, int | None] = (None, None)
        self._also_selected: set[int] = set()  # besides ``item``, until that is another

    @property
    def task(self) -> Task:
        return self.settings[self.kind].task

    @property
    def context(self) -> tuple[Session | None, str]:
        """The photo and the mode. A command that has had to wait lapses if either is another."""
        return self.session, self.kind

    @property
    def steering(self) -> Steering:
        return self.settings[self.kind].steering

    @property
    def model(self) -> Model:
        """The chosen one, whatever cues are switched on."""
        return self.settings[self.kind].model

    @property
    def wanted_model(self) -> Model:
        """On the networks that are switched on. Its stand-in may be answering for now."""
        return self.settings[self.kind].wanted

    @property
    def wanted_cues(self) -> DeepCues | None:
        return self.wanted_model.cues

    def wanted_encoding_key(
        self, path: Path, document: Document, item: AnyObject | None
    ) -> EncodingKey | None:
        """The encoding that this object needs, or a first one on that photo will."""
        if not (model := self.wanted_model).is_deep:
            return None
        return EncodingKey(path, model, self.task.focus(document, item.id) if item else None)

    def steering_for(self, problem_key: ProblemKey) -> Steering:
        return self.settings[problem_key.task.kind].steering_for(problem_key.model)

    def default_steering(self, generator: str | None) -> Steering:
        return self.wanted_model.default_steering(generator)

    @property
    def document(self) -> Document | None:
        if self._suggested and self.is_suggesting:
            return self._suggested[1]
        return self.session.document if self.session else None

    @property
    def is_suggesting(self) -> bool:
        session, suggested = self.session, self._suggested
        return bool(session and suggested and suggested[0] is session.document)

    @property
    def objects(self) -> list[AnyObject]:
        """Those of the kind that is worked on, from back to front."""
        return list(self._by_id.values())

    @property
    def item(self) -> AnyObject | None:
        """The selected object."""
        if self.session is None or self.session.selected == NOTHING or not (objects := self._by_id):
            return None
        return objects.get(self.session.selected) or next(reversed(objects.values()))

    @property
    def selection(self) -> list[AnyObject]:
        """The selected object and any that were selected with it, from back to front."""
        if (item := self.item) is None or not self._also_selected:
            return [item] if item else []
        ids = self._also_selected | {item.id}
        return [each for number, each in self._by_id.items() if number in ids]

    def is_selected(self, object_id: int) -> bool:
        item = self.item
        return item is not None and (object_id == item.id or object_id in self._also_selected)

    def find(self, object_id: int) -> AnyObject | None:
        """Among those of the kind that is worked on."""
        return self._by_id.get(object_id)

    @property
    def _by_id(self) -> dict[int | None, AnyObject]:
        """Kept, because each edit asks for the selected object hundreds of times."""
        document = self.document
        if document is not self._listed[0] or self.kind != self._listed[1]:
            objects = document.objects if document else ()
            kinds = {self.kind, *(guest for guest, host in HOST_KINDS.items() if host == self.kind)}
            listed = {item.id: item for item in objects if item.kind in kinds}
            self._listed = document, self.kind, listed
        return self._listed[2]

    def item_of(self, kind: type[Kind]) -> Kind | None:
        item = self.item
        return item if isinstance(item, kind) else None

    @property
    def problem_key(self) -> ProblemKey | None:
        return self.problem_key_in(document) if (document := self.document) else None

    def problem_key_after(self, document: Document, item: AnyObject) -> ProblemKey | None:
        """Of an edit that would give this object new hints."""
        return self._planner.problem_key(self.session, document, item) if self.session else None

    def problem_key_in(self, document: Document) -> ProblemKey | None:
        """The selected object as it is in this version of the document."""
        if self.session is None or (item := self.item) is None:
            return None
        return self._planner.problem_key(self.session, document, item, self.overrides.depth)

    def unfinished_problem_keys(self) -> list[ProblemKey]:
        """Those that wait for the networks, the selected one first."""
        if self.session is None or not self.wanted_model.is_deep:
            return []
        held, selected = self.overrides.depth, self.problem_key
        if selected and held and held.leads_to(self.wanted_model):
            selected = selected if selected.depth.level < held.level else None
        others = (
            problem_key for _, problem_key in self._planner.provisional(self.session, self.kind)
        )
        problem_keys = [selected, *(each for each in others if each != selected)]
        return [each for each in problem_keys if each and not self.depths.is_final(each)]

    @property
    def overrides(self) -> PickOverrides:
        if self.session is None or (item := self.item) is None:
            return NO_OVERRIDES
        return self.session.step.overrides.get(item.id, NO_OVERRIDES)

    def set_kind(self, kind: str) -> None:
        if kind != self.kind:
            self.kind, self._suggested = kind, None
            if self.session and self.session.selected == NOTHING:
                self.session.selected = None
            self._announce(is_new_mode=True)

    @taking_precedence()
    def travel(self, steps: int) -> None:
        """Undo or redo. An edit made in another mode brings that mode back, so that it is seen."""
        if session := self.session:
            before = {item.id: item for item in session.document.objects}
            session.history.setIndex(session.history.index() + steps)
            after = {item.id: item for item in session.document.objects}
            kinds = {
                task_kind(item)
                for key, item in (before | after).items()
                if before.get(key) is not after.get(key) and before.get(key) != after.get(key)
            }
            if kinds and self.kind not in kinds:
                self.set_kind(kinds.pop())

    def open(self, session: Session | None) -> None:
        if self.session:
            self.session.changed.disconnect(self._announce)
        self.session = session
        if session:
            if not session.obstacle:
                # Objects left pending by a crash get their answers now.
                session.amend(self._planner.next_step(session, session.document))
            session.changed.connect(self._announce)
        self._announce()

    def suggest_again(self) -> None:
        """Call when the mode has learnt that its suggestion does not hold."""
        self._suggested = None
        self._announce()

    def select(self, object_id: int | None, *others: int) -> None:
        """None stands for the one in front."""
        if self.session:
            self.session.selected = object_id
            self.selected.emit()
            self._announce(also_selected=set(others))

    def deselect(self) -> None:
        """The next click then starts an object."""
        self.select(NOTHING)

    def toggle_selected(self, object_id: int) -> None:
        """Add an object to the selection, or take it out."""
        item = self.item
        ids = [
            *([item.id] if item else []),
            *(each.id for each in self.selection if each is not item),
        ]
        ids = [each for each in ids if each != object_id] if object_id in ids else [*ids, object_id]
        self.select(*ids or [NOTHING])

    @taking_precedence()
    def edit(
        self,
        text: str,
        document: Document,
        *,
        select: int | None = None,
        overrides: PickOverrides | None = None,
        is_work: bool = True,
        by_model: bool = False,
    ) -> bool:
        """Make one undo step, unless the photo cannot be edited.

        ``overrides`` replace the selected object's and request a new answer. Work, unlike hiding
        an object or setting the status, makes a new or accepted photo a draft. The objects that
        it changes become the person's, unless it is done ``by_model``.
        """
        session = self.session
        if session is None:
            return False
        if session.obstacle:
            self.refused.emit(session.obstacle)
            return False
        if is_work and not by_model and (before := self.document):
            document = _with_edits_owned(before, document)
        takes_suggestion = self.is_suggesting and document.status == "new"
        if takes_suggestion or (is_work and document.status in ("new", "accepted")):
            document = document.model_copy(update={"status": "draft"})
        if select is None and (item := self.item):
            select = item.id
        elif select is None and session.selected == NOTHING:
            select = NOTHING
        afresh = {} if overrides is None or select is None else {select: overrides}
        session.push(text, self._planner.next_step(session, document, afresh), select)
        return True

    def override(self, text: str, overrides: PickOverrides) -> None:
        """Settle the selected object in another way from the same hints."""
        if document := self._with_item_pending():
            if (item := self.item) and (overrides.choice or overrides.answers):
                document = document.with_object(_owned(document.find(item.id)))
            self.edit(text, document, overrides=overrides)

    def amend_overrides(self, overrides: PickOverrides) -> None:
        """``override`` as a part of the last edit, so that one undo takes both back."""
        session, document = self.session, self._with_item_pending()
        if session and document and (item := self.item):
            session.amend(self._planner.next_step(session, document, {item.id: overrides}))

    def steer(self, steering: Steering) -> None:
        if steering != self.steering:
            self.settings[self.kind].steering = steering
            self._follow_settings()

    def set_model(self, model: Model, is_recalled: bool = False) -> None:
        """One that is recalled from an earlier day, or is another mode's, re-solves nothing."""
        setting = self.settings[model.task.kind]
        if model != setting.model:
            setting.use(model, self.depths.cues)
            if is_recalled or model.task is not self.task:
                self._announce()
            else:
                self._follow_settings()
            self.model_changed.emit()

    def set_reranker(self, reranker: Reranker | None, kind: str, is_recalled: bool = False) -> None:
        """None goes back to the shipped ones. A recalled one leaves stored answers alone."""
        if reranker:
            self.settings[kind].adopt(reranker)
        else:
            self.settings[kind].drop_rerankers()
        if is_recalled or kind != self.kind:
            self._announce()
        else:
            self._follow_settings()

    def set_cues(self, cues: DeepCues | None, is_asked_for: bool = False) -> bool:
        """Whether the selected object is solved again: only at the user's request, and undoably."""
        before, self.depths.cues = self.wanted_cues, cues
        for setting in self.settings.values():
            setting.use(setting.model, cues)
        is_redone = is_asked_for and before != self.wanted_cues and self._is_stored_pick
        if is_redone:
            self.override(f"Switch to {kind_of(cues)} cues", PickOverrides(self.overrides.answers))
        else:
            self._announce()
        self.cues_changed.emit()
        return is_redone

    def deepen(self) -> None:
        """Solve again the answers that waited for the networks. That is no undo step."""
        if self.session and not self.is_lent():
            self._planner.deepen(self.session, self.kind)

    def notice_depths(self) -> None:
        """Call when an encoding has come or gone."""
        self.deepen()
        self._announce()

    @property
    def follows_pick(self) -> bool:
        """Whether the sliders may change the selected object."""
        item, document = self.item, self.document
        return bool(item and document and follows_pick(self.task, document, item, self.overrides))

    @property
    def _is_stored_pick(self) -> bool:
        is_stored = self.session and not (self.session.obstacle or self.is_suggesting)
        return bool(is_stored and self.follows_pick and self.problem_key)

    def _follow_settings(self) -> None:
        if self._is_stored_pick:
            self.amend_overrides(self.overrides)
        else:
            self._announce()

    def _with_item_pending(self) -> Document | None:
        item, document = self.item, self.document
        if item is None or document is None or self.problem_key is None:
            return None
        if item.state == "pending":
            return document
        return document.with_object(item.model_copy(update={"state": "pending"}))

    def _suggest(self) -> None:
        session, suggest = self.session, self.suggesters.get(self.kind)
        if self.is_suggesting:
            return
        self._suggested = None
        if session and suggest and session.document.status == "new" and not self.objects:
            document = session.document
            if guess := suggest(document):
                guess = guess.model_copy(update={"source": "model"})
                self._suggested = document, document.with_object(guess)

    @taking_precedence()
    def _announce(
        self, *_: object, is_new_mode: bool = False, also_selected: set[int] | None = None
    ) -> None:
        self._suggest()
        place = self.session, item.id if (item := self.item) else None
        if also_selected is not None or place != self._place:
            self._also_selected = also_selected or set()
        if is_new_mode:
            self.mode_changed.emit()
        place = self.session, item.id if (item := self.item) else None
        if place != self._place:
            self._place = place
            self.switched.emit()
        self.changed.emit()


def _owned(item: AnyObject) -> AnyObject:
    return item.model_copy(update={"source": "person"})


def _with_edits_owned(before: Document, after: Document) -> Document:
    """An object that is only to be solved again, as when a neighbour changes, was not edited."""
    earlier = {item.id: item for item in before.objects}
    owned = {
        item.id: _owned(item)
        for item in after.objects
        if (was := earlier.get(item.id, item)) is not item
        and item.source != "person"
        and vars(item) != vars(was) | {"state": item.state}
    }
    if not owned:
        return after
    return after.model_copy(update={"objects": tuple(owned.get(o.id, o) for o in after.objects)})
