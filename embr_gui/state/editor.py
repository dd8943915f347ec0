"""The photo and object being worked on, the steering, and the one way to edit them."""

from collections.abc import Hashable

from PySide6.QtCore import QObject, Signal

from embr_engine.decision.steering import Steering
from embr_engine.project.document import Document, MaskObject
from embr_gui.state.history import Step
from embr_gui.state.session import Session
from embr_gui.work.task import NO_WISHES, Order, Subject, Task, Wishes


class Editor(QObject):
    changed = Signal()  # of anything here: listeners compare what they show
    switched = Signal()  # to another photo or object
    refused = Signal(str)

    def __init__(self, parent: QObject, task: Task, steering: Steering, model: Hashable) -> None:
        super().__init__(parent)
        self.task = task
        self.steering = steering
        self.model = model
        self.session: Session | None = None
        self._place: tuple[Session | None, int | None] = (None, None)

    @property
    def document(self) -> Document | None:
        return self.session.document if self.session else None

    @property
    def item(self) -> MaskObject | None:
        """The selected object."""
        if self.session is None or self.session.selected is None:
            return None
        return self.session.document.find(self.session.selected)

    @property
    def subject(self) -> Subject | None:
        if self.session is None or self.session.selected is None:
            return None
        return self._subject(self.session, self.session.document, self.session.selected)

    @property
    def wishes(self) -> Wishes:
        if self.session is None or self.session.selected is None:
            return NO_WISHES
        return self.session.step.wishes.get(self.session.selected, NO_WISHES)

    def open(self, session: Session | None) -> None:
        if self.session:
            self.session.changed.disconnect(self._announce)
        self.session = session
        if session:
            if not session.obstacle:
                # Objects left pending by a crash get their answers now.
                session.amend(self._next_step(session, session.document))
            session.changed.connect(self._announce)
        self._announce()

    def select(self, object_id: int | None) -> None:
        if self.session:
            self.session.selected = object_id
            self._announce()

    def edit(
        self,
        text: str,
        document: Document,
        *,
        select: int | None = None,
        wishes: Wishes | None = None,
        is_work: bool = True,
    ) -> bool:
        """Make one undo step, unless the photo cannot be edited.

        ``wishes`` replace the selected object's and order its answer afresh. Work, unlike hiding
        an object or setting the status, makes a new or accepted photo a draft.
        """
        session = self.session
        if session is None:
            return False
        if session.obstacle:
            self.refused.emit(session.obstacle)
            return False
        if is_work and document.status in ("new", "accepted"):
            document = document.model_copy(update={"status": "draft"})
        select = session.selected if select is None else select
        afresh = {} if wishes is None or select is None else {select: wishes}
        session.push(text, self._next_step(session, document, afresh), select)
        return True

    def wish(self, text: str, wishes: Wishes) -> None:
        """Settle the selected object in another way from the same hints."""
        if document := self._with_item_pending():
            self.edit(text, document, wishes=wishes)

    def steer(self, steering: Steering) -> None:
        if steering != self.steering:
            self.steering = steering
            self._follow_settings()

    def set_model(self, model: Hashable) -> None:
        if model != self.model:
            self.model = model
            self._follow_settings()

    @property
    def follows_pick(self) -> bool:
        """Whether the sliders may change the selected object."""
        item, document = self.item, self.document
        if item is None or document is None or document.status == "accepted":
            return False
        return item.state != "fixed" and self.wishes.choice is None

    def _follow_settings(self) -> None:
        session, document = self.session, self._with_item_pending()
        if session and document and self.follows_pick and not session.obstacle:
            assert session.selected is not None
            session.amend(self._next_step(session, document, {session.selected: self.wishes}))
        else:
            self._announce()

    def _with_item_pending(self) -> Document | None:
        item, document = self.item, self.document
        if item is None or document is None or self.subject is None:
            return None
        if item.state == "pending":
            return document
        return document.with_object(item.model_copy(update={"state": "pending"}))

    def _next_step(
        self, session: Session, document: Document, afresh: dict[int, Wishes] | None = None
    ) -> Step:
        """The step that holds this document, with an order for each of its pending objects."""
        afresh = afresh or {}
        known = session.step.wishes | afresh
        step = Step(document)
        for item in document.objects:
            wishes = step.wishes[item.id] = known.get(item.id, NO_WISHES)
            if item.state != "pending":
                continue
            standing = None if item.id in afresh else session.step.orders.get(item.id)
            model = standing.subject.model if standing else self.model
            model = wishes.choice.model if wishes.choice else model
            if subject := self._subject(session, document, item.id, model):
                if standing and standing.subject == subject:
                    step.orders[item.id] = standing
                else:
                    steering = standing.steering if standing else self.steering
                    step.orders[item.id] = Order(subject, steering, wishes)
        return step

    def _subject(
        self, session: Session, document: Document, object_id: int, model: Hashable = None
    ) -> Subject | None:
        question = self.task.question(document, object_id)
        if question is None:
            return None
        return Subject(session.path, object_id, model or self.model, question, document)

    def _announce(self) -> None:
        place = self.session, self.session.selected if self.session else None
        if place != self._place:
            self._place = place
            self.switched.emit()
        self.changed.emit()
