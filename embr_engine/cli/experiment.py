"""What ``tune`` and ``evaluate`` share: from their flags to a finished experiment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import console, progress_bar
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import METHODS_FROM_FILES, ScribbleFlags, mask_method
from embr_engine.cli.options import WorkerFlags
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.tuning import DEFAULT_VARIANT, VARIANTS, Variant
from embr_engine.evaluation.plan import (
    DEFAULT_FOLDS,
    MEASURE_TITLES,
    Plan,
    default_grid,
    perturb_grid,
)
from embr_engine.networks.cues import kind_of
from embr_engine.tasks.registry import MASKS, TASKS, Method, Task

if TYPE_CHECKING:
    from embr_engine.evaluation.experiment import Experiment
    from embr_engine.tasks.cases import Case


_MEASURES = "; ".join(f"{name}: {', '.join(task.measures)}" for name, task in TASKS.items())


@dataclass(frozen=True, kw_only=True)
class DataFlags:
    task: Annotated[str, typer.Argument(metavar="|".join(TASKS), help="The task.")]
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A data set, or a folder with accepted work.")
    ]
    split: Annotated[
        str | None, options.word_option("NAME", "A part of PARSE or VOC; test by default.")
    ] = None
    scribbles: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A scribble set's strokes.")
    ] = None
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="A COCO file's photos.")] = None
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Use N cases, evenly spaced.")
    ] = None
    model: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="As for the task's own command.")
    ] = None

    @property
    def chosen_task(self) -> Task:
        check_choice("The task", self.task.lower(), tuple(TASKS))
        return TASKS[self.task.lower()]

    def method(
        self, scribble_flags: ScribbleFlags, cue_flags: CueFlags, usual: str | None
    ) -> Method:
        if (task := self.chosen_task) is MASKS:
            return mask_method(self.model or "default", scribble_flags, cue_flags, usual)
        if scribble_flags.changes():
            raise EmbrError(
                "--superpixels, --edge-weight and --cue-weight are for the task segment."
            )
        file = Path(self.model) if self.model else None
        return METHODS_FROM_FILES[task.name](file, cue_flags, usual)

    def cases(self, method: Method, *, chosen_too: bool = False) -> list["Case"]:
        # Imported late, so that help and refusals are quick.
        from embr_engine.evaluation.data_sets import read_cases
        from embr_engine.tasks.cases import spaced

        cases, left_out = read_cases(
            self.data, method, self.split, self.scribbles, self.images, chosen_too=chosen_too
        )
        for message in left_out:
            console.print(message)
        return spaced(cases, self.limit or len(cases))


def _values_option(flag: str, what: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar="A,B,…", help=f"The values of {what} to try.")


@dataclass(frozen=True, kw_only=True)
class ExperimentFlags(DataFlags):
    measure: Annotated[str | None, options.word_option("NAME", f"For {_MEASURES}.")] = None
    variant: Annotated[
        str, options.word_option("|".join(VARIANTS), "What is tuned; the rest is at its largest.")
    ] = DEFAULT_VARIANT
    folds: Annotated[int, typer.Option(min=2, max=100, help="Of cross-validation.")] = DEFAULT_FOLDS
    preset: options.Preset = None
    generator: options.Generator = None
    loss: options.Loss = None
    diversities: Annotated[str | None, _values_option("--lambda", "λ")] = None
    distances: Annotated[str | None, _values_option("--distance", "the distance k")] = None
    temperatures: Annotated[str | None, _values_option("--temperature", "T")] = None
    alphas: Annotated[str | None, _values_option("--alpha", "α, besides 1,")] = None
    candidates: Annotated[int | None, typer.Option(help="The largest M to try.")] = None
    seed: options.Seed = None

    def plan(
        self, scribble_flags: ScribbleFlags, cue_flags: CueFlags, *, robust: bool, perturb: bool
    ) -> Plan:
        task, variant = self.chosen_task, Variant(self.variant, robust)
        measure = self.measure or task.measures[0]
        check_choice("measure", measure, task.measures)
        diversities = _numbers("--lambda", self.diversities)
        distances = _numbers("--distance", self.distances)
        others = _numbers("--temperature", self.temperatures), _numbers("--alpha", self.alphas)
        if diversities and distances:
            raise EmbrError("--distance finds λ by itself, so leave out --lambda.")
        steering = SteeringFlags(
            preset=self.preset,
            pick="embr",
            generator=self.generator,
            loss=self.loss,
            distance=distances[0] if distances else None,
            candidates=self.candidates,
            seed=self.seed,
        )
        method = self.method(scribble_flags, cue_flags, steering.check(task))
        grid = default_grid(task, steering.resolve(method), diversities or distances, *others)
        is_compared = perturb and grid.base.generator != "perturb"
        return Plan(
            method=method,
            grid=grid,
            measure=measure,
            variant=variant,
            folds=self.folds,
            perturb_grid=perturb_grid(method, grid) if is_compared else None,
        )

    def run(self, plan: Plan, worker_flags: WorkerFlags) -> "Experiment":
        # Imported late, so that help and refusals are quick.
        from embr_engine.evaluation.experiment import run_experiment

        method, cases = plan.method, self.cases(plan.method)
        with progress_bar("Making candidates") as advance:
            return run_experiment(plan, cases, worker_flags.resolve(method), advance)

    @property
    def inputs(self) -> list[Path]:
        return [Path(path) for path in (self.data, self.model, self.preset) if path]


def print_results(experiment: "Experiment") -> None:
    """To stdout."""
    plan, samples = experiment.plan, experiment.samples
    table = Table("method", "tuned", box=None, pad_edge=False)
    for heading in (MEASURE_TITLES[plan.measure], "gain", "95% interval", "λ", "T", "M", "α"):
        table.add_column(heading, justify="right")
    for result in experiment.results:
        low, high = result.gain_interval
        figures = f"{result.figure:.2f}", f"{result.gain:+.2f}", f"{low:+.2f} to {high:+.2f}"
        settings = [f"{value:g}" for value in result.settings]
        table.add_row(result.method, result.tuned, *figures, *settings)
    out = Console(markup=False, highlight=False, width=120)
    out.print(
        f"{counted(len(experiment.cases), 'case')} in {counted(samples.photos, 'photo')}, "
        f"{kind_of(plan.method.cues)} cues, {samples.folds}-fold cross-validation"
    )
    out.print(table)


def _numbers(flag: str, text: str | None) -> Sequence[float] | None:
    if text is None:
        return None
    try:
        return [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip(" ,"))]
    except ValueError:
        raise EmbrError(f"{flag} takes numbers such as 0.1,0.3, not {text!r}.") from None
