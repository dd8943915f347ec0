"""How one kind of object is solved."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.steering import MAX_DIVERSITY, Steering
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.task import Model, Task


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
