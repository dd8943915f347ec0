"""How each kind of object is solved, and the requests for an edited document's answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.steering import MAX_DIVERSITY, Steering
from embr_engine.networks.cues import DeepCues
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, MaskObject, ShapeObject
from embr_engine.tasks.task import Model, Task
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import (
    NO_OVERRIDES,
    Depth,
    PickOverrides,
    ProblemKey,
    SolveRequest,
)
from embr_gui.state.session import HistoryStep, Session

HOST_KINDS = {"shape": "mask"}  # objects that have no task are edited in another's mode


@dataclass
class TaskSettings:
    """One task's model, with a steering and a re-ranker for each kind of cues."""

    wanted: Model  # the chosen one, on the networks that are switched on
    # These are replaced and never changed in place, so that a shallow copy is a snapshot.
    _steerings: Mapping[str, Steering] = field(default_factory=dict)
    rerankers: Mapping[str, Reranker] = field(default_factory=dict)  # the user's own

    @property
    def task(self) -> Task:
        return self.wanted.task

    @property
    def model(self) -> Model:
        """The chosen one, whatever cues are switched on."""
        return self.wanted.stand_in

    @property
    def steering(self) -> Steering:
        kind = self.wanted.cue_kind
        if kind not in self._steerings:
            self.steering = self.wanted.default_steering()
        return self._steerings[kind]

    @steering.setter
    def steering(self, steering: Steering) -> None:
        self._steerings = {**self._steerings, self.wanted.cue_kind: steering}

    def use(self, model: Model, cues: DeepCues | None) -> None:
        self.wanted = model.with_cues(cues)

    def adopt(self, reranker: Reranker) -> None:
        """Use it for its cues, under the nearest pick rule that has a re-ranker."""
        kind = reranker.cues
        self.rerankers = {**self.rerankers, kind: reranker}
        steering = self._steerings.get(kind) or self._default_for(kind)
        if not (rule := PICKS[steering.pick]).reranks:
            pick = "rerank-consensus" if rule.adds_consensus else "rerank-embr"
            self._steerings = {**self._steerings, kind: replace(steering, pick=pick)}

    def drop_rerankers(self) -> None:
        """The pick rules that they brought go with them."""
        for kind, steering in self._steerings.items():
            if kind in self.rerankers and PICKS[steering.pick].reranks:
                plain = replace(steering, pick=self._default_for(kind).pick)
                self._steerings = {**self._steerings, kind: plain}
        self.rerankers = {}

    def steering_for(self, model: Model) -> Steering:
        """What a problem of the wanted model, or of its stand-in, is solved with."""
        kind = model.cue_kind
        steering = self.steering if kind == self.wanted.cue_kind else self._scaled_for(model)
        if kind in self.rerankers and PICKS[steering.pick].reranks:
            return replace(steering, reranker=self.rerankers[kind])
        return steering

    def _default_for(self, cue_kind: str) -> Steering:
        return self.task.default_steering(None, cue_kind == "deep")

    def _scaled_for(self, model: Model) -> Steering:
        """A stand-in obeys the sliders too, with λ and T in proportion to its defaults."""
        steering = self.steering
        if steering == self.wanted.default_steering():
            return model.default_steering()
        own = self.wanted.default_steering(steering.generator)
        theirs = model.default_steering(steering.generator)
        diversity = _in_proportion(steering.diversity, own.diversity, theirs.diversity)
        most = 1.0 if GENERATORS[steering.generator].strength == "k" else MAX_DIVERSITY
        temperature = _in_proportion(steering.temperature, own.temperature, theirs.temperature)
        return replace(steering, diversity=min(diversity, most), temperature=temperature)


def _in_proportion(value: float, usual: float, other_usual: float) -> float:
    if value == usual:
        return other_usual
    is_scale = all(0 < each < float("inf") for each in (usual, other_usual))
    return value / usual * other_usual if is_scale else value


class Depths:
    def __init__(self, photos: PhotoCache) -> None:
        self.cues: DeepCues | None = None  # the switch
        self.networks = DeepCues()  # what it holds whenever it is on
        self._photos = photos

    def deepest(self, wanted: ProblemKey, held: Depth | None = None) -> ProblemKey:
        """At the greatest depth that needs no waiting, but no deeper than the user has held it."""
        model, encoding_key = wanted.model, wanted.encoding_key
        if encoding_key is None:
            return wanted
        if held and not held.leads_to(model):
            held = None
        if self._photos.encoded(encoding_key) is None or (held and held.level == 0):
            return replace(wanted, depth=Depth(model.stand_in, model))
        if self._photos.zoomed(wanted) is None or (held and not held.is_zoomed):
            return wanted
        return replace(wanted, depth=Depth(model, model, is_zoomed=True))

    def is_final(self, problem_key: ProblemKey) -> bool:
        """Whether no greater depth is to come."""
        depth = problem_key.depth
        if depth.level == 0:
            return not depth.wanted.is_deep
        may_zoom = problem_key.task.zooms and not depth.is_zoomed
        return not may_zoom or self._photos.needs_no_zoom(problem_key)


def task_kind(item: AnyObject) -> str:
    """The kind of the task in whose mode it is edited."""
    return HOST_KINDS.get(item.kind, item.kind)


def follows_pick(task: Task, document: Document, item: AnyObject, overrides: PickOverrides) -> bool:
    """Whether the sliders may change the object."""
    if isinstance(item, ShapeObject) or not task.follows_pick(item):
        return False
    # An answered object is stored as fixed, since the answers last only as long as its history.
    is_free = item.state != "fixed" or bool(overrides.answers)
    return is_free and overrides.choice is None and document.status != "accepted"


class RequestPlanner:
    def __init__(self, settings: Mapping[str, TaskSettings], depths: Depths) -> None:
        self._settings, self._depths = settings, depths
        self._asked: tuple[Document, tuple[int, Model], object] | None = None

    def problem_key(
        self,
        session: Session,
        document: Document,
        item: AnyObject,
        held: Depth | None = None,
        model: Model | None = None,
    ) -> ProblemKey | None:
        if (question := self._question(document, item)) is None:
            return None
        setting = self._settings[item.kind]
        wanted = model.with_cues(self._depths.cues) if model else setting.wanted
        problem_key = ProblemKey(session.path, item.id, question, document, Depth(wanted, wanted))
        return self._depths.deepest(problem_key, held)

    def next_step(
        self, session: Session, document: Document, afresh: dict[int, PickOverrides] | None = None
    ) -> HistoryStep:
        """The step that holds this document, with a request for each of its pending objects."""
        afresh, before, step = afresh or {}, session.step, HistoryStep(document)
        known = before.overrides | afresh
        noted = known.keys() | before.provisional.keys()
        for item in [
            each for each in document.objects if each.state == "pending" or each.id in noted
        ]:
            if (overrides := known.get(item.id, NO_OVERRIDES)) is not NO_OVERRIDES:
                step.overrides[item.id] = overrides
            depth = before.provisional.get(item.id)
            if item.state == "pending":
                standing = None if item.id in afresh else before.requests.get(item.id)
                request = self._request(session, document, item, overrides, standing)
                if request:
                    step.requests[item.id] = request
                if request is not standing:
                    depth = request.problem_key.depth if request else None
            elif depth and self._is_touched_up(before.document, document, item):
                depth = None
            if (
                depth
                and depth.wanted.is_deep
                and not overrides.depth
                and follows_pick(depth.model.task, document, item, overrides)
            ):
                step.provisional[item.id] = depth
        return step

    def provisional(self, session: Session, kind: str) -> Iterator[tuple[AnyObject, ProblemKey]]:
        """The objects whose answers may yet improve, each as deep as it can be solved by now."""
        for item in session.document.objects if session.step.provisional else ():
            is_listed = item.kind == kind and item.id in session.step.provisional
            if is_listed and (problem_key := self.problem_key(session, session.document, item)):
                yield item, problem_key

    def deepen(self, session: Session, kind: str) -> None:
        """Request again what can now be solved better, or no longer as it was asked."""
        step, document, afresh = session.step, session.document, {}
        for item, problem_key in list(self.provisional(session, kind)):
            depth, best = step.provisional[item.id], problem_key.depth
            is_better = depth.leads_to(best.wanted) and best.level > depth.level
            is_other = (best.model.cues, best.is_zoomed) != (depth.model.cues, depth.is_zoomed)
            overrides = step.overrides.get(item.id, NO_OVERRIDES)
            if item.state == "fixed" and not overrides.answers:  # as when it became a keyframe
                del step.provisional[item.id]
            elif is_better or (item.state == "pending" and is_other):
                document = document.with_object(item.model_copy(update={"state": "pending"}))
                afresh[item.id] = overrides
            elif not depth.leads_to(best.wanted) or self._depths.is_final(problem_key):
                del step.provisional[item.id]
        if afresh:
            session.amend(self.next_step(session, document, afresh))

    def _request(
        self,
        session: Session,
        document: Document,
        item: AnyObject,
        overrides: PickOverrides,
        standing: SolveRequest | None,
    ) -> SolveRequest | None:
        setting = self._settings[item.kind]
        model = standing.problem_key.model if standing else None
        if overrides.choice and overrides.depth:  # it keeps the problem that it was made in
            model = overrides.depth.model
            document = standing.problem_key.document.with_object(item) if standing else document
        problem_key = self.problem_key(session, document, item, overrides.depth, model)
        if problem_key is None:
            return None
        if standing and standing.problem_key.asks_the_same(problem_key):
            return standing
        if overrides.choice and overrides.depth:
            problem_key = replace(problem_key, depth=overrides.depth)
        if standing and standing.problem_key.model.cues == problem_key.model.cues:
            return replace(standing, problem_key=problem_key, overrides=overrides)
        return SolveRequest(problem_key, setting.steering_for(problem_key.model), overrides)

    def _is_touched_up(self, before: Document, after: Document, item: AnyObject) -> bool:
        """By hand, as with the exact brush: the user has then settled for this answer."""
        was = before.find(item.id)
        return was != item and self._question(before, was) != self._question(after, item)

    def _question(self, document: Document, item: AnyObject) -> object | None:
        """The last is kept: it takes a pass over all objects, and each edit asks many times."""
        has_cards = isinstance(item, MaskObject) and item.cards and item.state != "pending"
        if has_cards or isinstance(item, ShapeObject):
            return None
        asked = item.id, (model := self._settings[item.kind].wanted)
        if not (self._asked and self._asked[0] is document and self._asked[1] == asked):
            self._asked = document, asked, model.question(document, item.id)
        return self._asked[2]
