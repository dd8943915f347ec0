"""``embr tune``"""

from pathlib import Path
from typing import Annotated

import typer

from embr_engine.cli import options
from embr_engine.cli.console import console, exit_on_failures
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.experiment import ExperimentFlags, print_results
from embr_engine.cli.methods import ScribbleFlags
from embr_engine.cli.options import WorkerFlags
from embr_engine.cli.training import checked_output
from embr_engine.decision.presets import save_preset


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
    console.print(f"Wrote {out}: {experiment.preset.note}")
    exit_on_failures(experiment.failures)
