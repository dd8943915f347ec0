"""From an edited document to the orders for its answers, and which of those are to improve."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from embr_engine.project.document import AnyObject, Document
from embr_engine.project.pose_object import PoseObject
from embr_gui.jobs.requests import NO_WISHES, Depth, Order, Subject, Wishes
from embr_gui.state.depths import Depths
from embr_gui.state.history import Step
from embr_gui.state.session import Session
from embr_gui.state.task_settings import Setting


def follows_pick(document: Document, item: AnyObject, wishes: Wishes) -> bool:
    """Whether the sliders may change the object."""
    if isinstance(item, PoseObject) and item.follows_track:
        return False
    # An answered object is stored as fixed, since the answers last only as long as its history.
    is_free = item.state != "fixed" or bool(wishes.answers)
    return is_free and wishes.choice is None and document.status != "accepted"


class Ordering:
    def __init__(self, settings: Mapping[str, Setting], depths: Depths) -> None:
        self._settings, self._depths = settings, depths

    def subject(
        self,
        session: Session,
        document: Document,
        item: AnyObject,
        held: Depth | None = None,
        model: Hashable = None,
    ) -> Subject | None:
        setting = self._settings[item.kind]
        question = setting.task.question(document, item.id)
        if question is None:
            return None
        model = model or setting.model
        subject = Subject(session.path, item.id, setting.task, model, question, document)
        return self._depths.deepest(subject, held)

    def next_step(
        self, session: Session, document: Document, afresh: dict[int, Wishes] | None = None
    ) -> Step:
        """The step that holds this document, with an order for each of its pending objects."""
        afresh, before, step = afresh or {}, session.step, Step(document)
        known = before.wishes | afresh
        for item in document.objects:
            wishes = step.wishes[item.id] = known.get(item.id, NO_WISHES)
            depth = before.provisional.get(item.id)
            if item.state == "pending":
                standing = None if item.id in afresh else before.orders.get(item.id)
                order = self._order(session, document, item, wishes, standing)
                if order:
                    step.orders[item.id] = order
                if order is not standing:
                    depth = order.subject.depth if order else None
            elif depth and self._is_touched_up(before.document, document, item):
                depth = None
            if depth and depth.wanted and not wishes.depth and follows_pick(document, item, wishes):
                step.provisional[item.id] = depth
        return step

    def provisional(self, session: Session, kind: str) -> Iterator[tuple[AnyObject, Subject]]:
        """The objects whose answers may yet improve, each as deep as it can be solved by now."""
        for item in session.document.objects:
            is_listed = item.kind == kind and item.id in session.step.provisional
            if is_listed and (subject := self.subject(session, session.document, item)):
                yield item, subject

    def deepen(self, session: Session, kind: str) -> None:
        """Order again what can now be solved better, or can no longer be solved as it was asked."""
        step, document, afresh = session.step, session.document, {}
        for item, subject in list(self.provisional(session, kind)):
            depth, best = step.provisional[item.id], subject.depth
            is_better = best.wanted == depth.wanted and best.level > depth.level
            if is_better or (item.state == "pending" and best != depth):
                document = document.with_object(item.model_copy(update={"state": "pending"}))
                afresh[item.id] = step.wishes[item.id]
            elif best.wanted != depth.wanted or self._depths.is_final(subject):
                del step.provisional[item.id]
        if afresh:
            session.amend(self.next_step(session, document, afresh))

    def _order(
        self,
        session: Session,
        document: Document,
        item: AnyObject,
        wishes: Wishes,
        standing: Order | None,
    ) -> Order | None:
        setting, model = self._settings[item.kind], standing and standing.subject.model
        if wishes.choice:  # it belongs to the problem that it was made in, whatever others do
            model = wishes.choice.model
            document = standing.subject.document.with_object(item) if standing else document
        subject = self.subject(session, document, item, wishes.depth, model)
        if subject is None:
            return None
        if standing and standing.subject.asks_the_same(subject):
            return standing
        if wishes.choice and wishes.depth:
            subject = replace(subject, depth=wishes.depth)
        if standing and standing.subject.cues == subject.cues:
            return Order(subject, standing.steering, wishes)
        return Order(subject, setting.steering_for(subject.cues is not None), wishes)

    def _is_touched_up(self, before: Document, after: Document, item: AnyObject) -> bool:
        """By hand, as with the exact brush: the user has then settled for this answer."""
        question = self._settings[item.kind].task.question
        is_edited = before.find(item.id) != item
        return is_edited and question(before, item.id) != question(after, item.id)
