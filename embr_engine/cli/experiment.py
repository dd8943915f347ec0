"""``embr tune`` and ``embr evaluate``"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import finish, print_lines, progress_bar
from embr_engine.cli.models import CueFlags, ScribbleFlags, named_model
from embr_engine.cli.options import WorkerFlags, checked_output
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.presets import save_preset
from embr_engine.decision.tuning import DEFAULT_VARIANT, VARIANTS, Variant
from embr_engine.evaluation.plan import DEFAULT_FOLDS, Plan, default_grid, perturb_grid
from embr_engine.folder.report import write_report
from embr_engine.tasks.cases import Case, DataSource, spaced
from embr_engine.tasks.photo_job import REPORT_NAME
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.task import Model, Task

if TYPE_CHECKING:
    from embr_engine.evaluation.experiment import Experiment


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

    def chosen_model(
        self, scribble_flags: ScribbleFlags, cue_flags: CueFlags, usual: str | None = None
    ) -> Model:
        model = named_model(self.chosen_task, self.model)
        return cue_flags.resolve(scribble_flags.applied_to(model), usual)

    def cases(self, model: Model, *, chosen_too: bool = False) -> list[Case]:
        # Imported late, so that help and refusals are quick.
        from embr_engine.evaluation.data_sets import read_cases

        source = DataSource(self.data, self.split, self.scribbles, self.images)
        cases, left_out = read_cases(source, model, chosen_too=chosen_too)
        print_lines(left_out)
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
        model = self.chosen_model(scribble_flags, cue_flags, steering.check(task))
        grid = default_grid(task, steering.resolve(model), diversities or distances, *others)
        is_compared = perturb and grid.base.generator != "perturb"
        return Plan(
            model=model,
            grid=grid,
            measure=measure,
            variant=variant,
            folds=self.folds,
            perturb_grid=perturb_grid(model, grid) if is_compared else None,
        )

    def run(self, plan: Plan, worker_flags: WorkerFlags) -> "Experiment":
        # Imported late, so that help and refusals are quick.
        from embr_engine.evaluation.experiment import run_experiment

        model, cases = plan.model, self.cases(plan.model)
        with progress_bar("Making candidates") as advance:
            return run_experiment(plan, cases, worker_flags.resolve(model), advance)

    @property
    def inputs(self) -> list[Path]:
        return [Path(path) for path in (self.data, self.model, self.preset) if path]


def print_results(experiment: "Experiment") -> None:
    """To stdout."""
    plan, samples = experiment.plan, experiment.samples
    table = Table("method", "tuned", box=None, pad_edge=False)
    for heading in (plan.measure_title, "gain", "95% interval", "λ", "T", "M", "α"):
        table.add_column(heading, justify="right")
    for result in experiment.results:
        low, high = result.gain_interval
        figures = f"{result.figure:.2f}", f"{result.gain:+.2f}", f"{low:+.2f} to {high:+.2f}"
        settings = [f"{value:g}" for value in result.settings]
        table.add_row(result.method, result.tuned, *figures, *settings)
    out = Console(markup=False, highlight=False, width=120)
    out.print(
        f"{counted(len(experiment.cases), 'case')} in {counted(samples.photos, 'photo')}, "
        f"{plan.model.cue_kind} cues, {samples.folds}-fold cross-validation"
    )
    out.print(table)


def _numbers(flag: str, text: str | None) -> Sequence[float] | None:
    if text is None:
        return None
    try:
        return [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip(" ,"))]
    except ValueError:
        raise EmbrError(f"{flag} takes numbers such as 0.1,0.3, not {text!r}.") from None


@options.with_flag_groups
def tune_command(
    *,
    flags: ExperimentFlags,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The preset to write.")],
    robust: Annotated[
        bool, typer.Option("--robust", help="Tune α last; giving --alpha does so too.")
    ] = False,
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Find λ, T, M and α by grid search on labelled photos, and write them as a preset.

    Prints the cross-validated figure of every variant. The preset has the one that --variant names.
    """
    output = checked_output(out, "tune", "preset.json")
    is_robust = robust or flags.alphas is not None
    plan = flags.plan(scribble_flags, cue_flags, robust=is_robust, perturb=False)
    experiment = flags.run(plan, worker_flags)
    with output:
        save_preset(out, experiment.preset)
    print_results(experiment)
    finish([f"Wrote {out}: {experiment.preset.note}"], experiment.failures)


@options.with_flag_groups
def evaluate_command(
    *,
    flags: ExperimentFlags,
    out: options.Out,
    perturb: Annotated[
        bool, typer.Option(help="Compare with Perturb-and-MAP, which is slow for poses.")
    ] = True,
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Compare the MAP, EMBR, robust EMBR, Perturb-and-MAP and the oracle on labelled photos.

    Writes CSV tables, figures and report.json to OUT. Every tuned figure is cross-validated.
    """
    refuse_to_overwrite(flags.inputs, [out / REPORT_NAME])
    if out.is_file():
        raise EmbrError(f"{out} is a file, where -o needs a folder.")
    plan = flags.plan(scribble_flags, cue_flags, robust=False, perturb=perturb)

    # Imported late, so that help and refusals are quick.
    from embr_engine.evaluation.figures import FIGURE_FILES, TABLE_FILES, save_figures, save_tables

    names = *TABLE_FILES, *FIGURE_FILES, REPORT_NAME
    outputs = Outputs(out, "evaluate", [out / name for name in names])
    outputs.check()
    experiment = flags.run(plan, worker_flags)
    print_results(experiment)
    with outputs:
        save_tables(experiment, out)
        save_figures(experiment, out)
        settings = plan.model.describe() | _settings(flags, plan)
        write_report(out, "evaluate", settings, failures=experiment.failures)
    finish([f"Wrote the tables and figures to {out}"], experiment.failures)


def _settings(flags: ExperimentFlags, plan: Plan) -> dict[str, Any]:
    grid, paths = plan.grid, ("data", "scribbles", "images", "preset")
    return {
        "task": plan.model.task.name,
        **{name: getattr(flags, name) and str(getattr(flags, name)) for name in paths},
        **{name: getattr(flags, name) for name in ("split", "limit", "variant", "folds")},
        **{name: getattr(grid.base, name) for name in ("generator", "loss", "candidates", "seed")},
        "measure": plan.measure,
        "lambda": grid.diversities,
        "temperature": ["inf" if math.isinf(value) else value for value in grid.temperatures],
        "alpha": grid.alphas,
        "perturb_lambda": plan.perturb_grid and plan.perturb_grid.diversities,
    }
