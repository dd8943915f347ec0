"""How one kind of object is solved."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.steering import MAX_DIVERSITY, Steering
from embr_gui.jobs.requests import WindowTask


@dataclass
class TaskSettings:
    """Each kind of object has its own, with a steering for each kind of cues."""

    task: WindowTask
    defaults: Callable[..., Steering]  # for a generator and, if it is a DeepTask, for deep cues
    steering: Steering
    model: Hashable
    is_deep: bool = False  # the cues that ``steering`` is for
    _other_steering: Steering | None = None
    # The user's own, by whether they are for deep cues. ``steering_for`` adds them.
    rerankers: Mapping[bool, Reranker] = field(default_factory=dict)

    def default_steering(self, generator: str | None, is_deep: bool) -> Steering:
        return self.defaults(generator, True) if is_deep else self.defaults(generator)

    def turn(self, is_deep: bool) -> None:
        if is_deep != self.is_deep:
            other = self._other_steering or self.default_steering(None, is_deep)
            self.steering, self._other_steering, self.is_deep = other, self.steering, is_deep

    def adopt(self, reranker: Reranker) -> None:
        """Use it for its cues, under the nearest pick rule that has a re-ranker."""
        is_deep, was_deep = reranker.cues == "deep", self.is_deep
        self.rerankers = {**self.rerankers, is_deep: reranker}
        self.turn(is_deep)
        if not (rule := PICKS[self.steering.pick]).reranks:
            pick = "rerank-consensus" if rule.adds_consensus else "rerank-embr"
            self.steering = replace(self.steering, pick=pick)
        self.turn(was_deep)

    def drop_rerankers(self) -> None:
        """The pick rules that they brought go with them."""
        was_deep = self.is_deep
        for is_deep in self.rerankers:
            self.turn(is_deep)
            if PICKS[self.steering.pick].reranks:
                usual = self.default_steering(None, is_deep)
                self.steering = replace(self.steering, pick=usual.pick)
        self.turn(was_deep)
        self.rerankers = {}

    def steering_for(self, is_deep: bool) -> Steering:
        """What a problem of these cues is solved with."""
        steering = self.steering if is_deep == self.is_deep else self._stand_in(is_deep)
        if is_deep in self.rerankers and PICKS[steering.pick].reranks:
            return replace(steering, reranker=self.rerankers[is_deep])
        return steering

    def _stand_in(self, is_deep: bool) -> Steering:
        """Cues that stand in obey the sliders too, with λ and T in proportion to their defaults."""
        steering = self.steering
        if steering == self.default_steering(None, self.is_deep):
            return self.default_steering(None, is_deep)
        own = self.default_steering(steering.generator, self.is_deep)
        theirs = self.default_steering(steering.generator, is_deep)
        diversity = _in_proportion(steering.diversity, own.diversity, theirs.diversity)
        most = 1.0 if GENERATORS[steering.generator].strength == "k" else MAX_DIVERSITY
        temperature = _in_proportion(steering.temperature, own.temperature, theirs.temperature)
        return replace(steering, diversity=min(diversity, most), temperature=temperature)


def _in_proportion(value: float, usual: float, other_usual: float) -> float:
    if value == usual:
        return other_usual
    is_scale = all(0 < each < float("inf") for each in (usual, other_usual))
    return value / usual * other_usual if is_scale else value
