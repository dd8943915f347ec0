"""What an experiment will try. Quick to import, so that a bad plan is refused at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.steering import Steering
from embr_engine.decision.tuning import DEFAULT_ALPHAS, Grid, Variant, spread
from embr_engine.tasks.cases import APK, CORPUS_IOU
from embr_engine.tasks.task import Model, Task

DEFAULT_FOLDS = 10
MAX_SETTINGS = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    model: Model
    grid: Grid
    measure: str
    variant: Variant = field(default_factory=Variant)
    folds: int = DEFAULT_FOLDS
    perturb_grid: Grid | None = None  # to compare with Perturb-and-MAP

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, self.model.task.measures)
        if (settings := math.prod(self.grid.shape)) > MAX_SETTINGS:
            raise EmbrError(
                f"The grid has {settings:,} settings, past the limit of {MAX_SETTINGS:,}. "
                "Use fewer candidates, or fewer values of lambda, temperature or alpha."
            )

    @property
    def instance_measure(self) -> str:
        return self.model.task.measures[0] if self.measure in (APK, CORPUS_IOU) else self.measure

    @property
    def measure_title(self) -> str:
        return self.model.task.measure_titles[self.measure]


def default_grid(
    task: Task,
    base: Steering,
    diversities: Sequence[float] | None = None,
    temperatures: Sequence[float] | None = None,
    alphas: Sequence[float] | None = None,
) -> Grid:
    """10 λ × 20 T × every M up to the base's × 10 α, over the ranges where each matters."""
    if GENERATORS[base.generator].strength is None:
        diversities = [base.diversity]
    return Grid(
        base=base,
        diversities=tuple(
            diversities or spread(task.diversity_ranges[base.generator], 10, base.diversity)
        ),
        temperatures=tuple(
            temperatures or (0, *spread(task.temperature_range, 18, base.temperature), math.inf)
        ),
        counts=tuple(range(1, base.candidates + 1)),
        alphas=(1.0, *(alphas or DEFAULT_ALPHAS)),
    )


def perturb_grid(model: Model, grid: Grid) -> Grid:
    """The like grid for Perturb-and-MAP. Its candidates cost more, so it has fewer λ."""
    task, base = model.task, grid.base
    usual = model.default_steering("perturb")
    base = usual.changed(candidates=base.candidates, loss=base.loss, seed=base.seed)
    diversities = spread(task.diversity_ranges["perturb"], task.noise_levels, base.diversity)
    return default_grid(task, base, diversities, grid.temperatures, grid.alphas)
