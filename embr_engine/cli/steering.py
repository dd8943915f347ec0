"""From --preset and the steering flags to a Steering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.cli import options
from embr_engine.cli.console import console
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.presets import Preset, load_preset
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.steering import Steering, steering_from
from embr_engine.tasks.task import Model, Task

DefaultSteering = Callable[[str | None, bool], Steering]
_DISTANCE_GENERATORS = [name for name, each in GENERATORS.items() if each.strength == "k"]


@dataclass(frozen=True, kw_only=True)
class SteeringFlags:
    preset: options.Preset = None
    pick: options.Pick = None
    reranker: options.Reranker = None
    generator: options.Generator = None
    loss: options.Loss = None
    diversity: options.Diversity = None
    distance: options.Distance = None
    temperature: options.Temperature = None
    candidates: options.CandidateCount = None
    alpha: options.Alpha = None
    seed: options.Seed = None

    def __post_init__(self) -> None:
        if self.distance is None:
            return
        if self.diversity is not None:
            raise EmbrError("--distance finds λ by itself, so leave out --lambda.")
        if not 0 <= self.distance <= 1:
            raise EmbrError(f"--distance must be a share from 0 to 1, not {self.distance}.")
        if self.generator not in (None, *_DISTANCE_GENERATORS):
            names = " or ".join(_DISTANCE_GENERATORS)
            raise EmbrError(f"--distance needs the generator {names}, not {self.generator}.")

    def check(self, task: Task) -> str | None:
        """Refuses bad flags before anything is downloaded. Returns the cues that files suit."""
        if self._reranker and self._reranker.task != task.name:
            raise EmbrError(
                f"{self.reranker} is a re-ranker for the task {self._reranker.task}, "
                f"not for {task.name}."
            )
        if self._loaded and self._loaded.task != task.name:
            raise EmbrError(
                f"{self.preset} is a preset for the task {self._loaded.task}, not for {task.name}."
            )
        self._steering(task, deep=False)
        suited = self._reranker or self._loaded
        return suited.cues if suited else None

    def files_and(self, model: Path | str | None) -> list[Path]:
        """The files of settings that a command reads, and so must not overwrite."""
        return [Path(path) for path in (self.preset, self.reranker, model) if path]

    def resolve(self, model: Model, defaults: DefaultSteering | None = None) -> Steering:
        if self._reranker and self._reranker.cues != model.cue_kind:
            raise EmbrError(
                f"{self.reranker} was trained with {self._reranker.cues} cues, "
                f"and cannot judge the candidates of {model.cue_kind} ones."
            )
        if self._loaded and self._loaded.cues != model.cue_kind:
            console.print(
                f"{self.preset} was tuned with {self._loaded.cues} cues, "
                f"so its λ and T may not suit the {model.cue_kind} ones."
            )
        return self._steering(model.task, model.is_deep, defaults)

    @cached_property
    def _loaded(self) -> Preset | None:
        return None if self.preset is None else load_preset(self.preset)

    @cached_property
    def _reranker(self) -> Reranker | None:
        if self.reranker is None:
            return None
        from embr_engine.decision.reranker_file import load_reranker

        return load_reranker(self.reranker)

    def _steering(
        self, task: Task, deep: bool, defaults: DefaultSteering | None = None
    ) -> Steering:
        stored = self._loaded.steering.settings() if self._loaded else {}
        generator = self.generator or stored.get("generator")
        if self.distance is not None and generator not in _DISTANCE_GENERATORS:
            generator = _DISTANCE_GENERATORS[0]
        if generator != stored.get("generator"):  # its λ and T belong to its own generator
            stored |= {"diversity": None, "temperature": None}
        if self.reranker and not PICKS[stored.get("pick", "embr")].reranks:
            stored["pick"] = None
        flags = {
            "generator": generator,
            "pick": self.pick,
            "reranker": self._reranker,
            "loss": self.loss,
            "diversity": self.diversity if self.distance is None else self.distance,
            "temperature": self.temperature,
            "candidates": self.candidates,
            "alpha": self.alpha,
            "seed": self.seed,
        }
        given = {name: value for name, value in flags.items() if value is not None}
        steering = steering_from(defaults or task.default_steering, deep, **stored | given)
        check_choice("loss", steering.loss, task.losses)
        return steering
