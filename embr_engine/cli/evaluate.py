"""``embr evaluate``"""

import math
from typing import Annotated, Any

import typer

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.cli import options
from embr_engine.cli.console import console, exit_on_failures
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.experiment import ExperimentFlags, print_results
from embr_engine.cli.methods import ScribbleFlags, describe
from embr_engine.cli.options import WorkerFlags
from embr_engine.evaluation.plan import Plan
from embr_engine.folder.report import REPORT_NAME, write_report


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
    from embr_engine.evaluation.figures import FIGURE_FILES, save_figures
    from embr_engine.evaluation.tables import TABLE_FILES, save_tables

    names = *TABLE_FILES, *FIGURE_FILES, REPORT_NAME
    outputs = Outputs(out, "evaluate", [out / name for name in names])
    outputs.check()
    experiment = flags.run(plan, worker_flags)
    print_results(experiment)
    with outputs:
        save_tables(experiment, out)
        save_figures(experiment, out)
        settings = describe(plan.method, flags.model) | _settings(flags, plan)
        write_report(out, "evaluate", settings, failures=experiment.failures)
    console.print(f"Wrote the tables and figures to {out}")
    exit_on_failures(experiment.failures)


def _settings(flags: ExperimentFlags, plan: Plan) -> dict[str, Any]:
    grid, paths = plan.grid, ("data", "scribbles", "images", "preset")
    return {
        "task": plan.method.task.name,
        **{name: getattr(flags, name) and str(getattr(flags, name)) for name in paths},
        **{name: getattr(flags, name) for name in ("split", "limit", "variant", "folds")},
        **{name: getattr(grid.base, name) for name in ("generator", "loss", "candidates", "seed")},
        "measure": plan.measure,
        "lambda": grid.diversities,
        "temperature": ["inf" if math.isinf(value) else value for value in grid.temperatures],
        "alpha": grid.alphas,
        "perturb_lambda": plan.perturb_grid and plan.perturb_grid.diversities,
    }
