"""``embr train rerank``"""

from pathlib import Path
from typing import Annotated

import typer

from embr_engine.cli.console import console, exit_on_failures, progress_bar
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.experiment import DataFlags
from embr_engine.cli.methods import ScribbleFlags
from embr_engine.cli.options import WorkerFlags, with_flag_groups
from embr_engine.cli.training import check_writable, checked_output


@with_flag_groups
def train_rerank_command(
    *,
    data: DataFlags,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.json", help="The re-ranker to write.")
    ],
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Train a re-ranker for --reranker, on true labels or on a folder's chosen answers.

    Candidates are cached: after an interruption, the same command goes on from there.
    """
    # Imported late, so that help is quick.
    from embr_engine.decision.reranker_file import save_reranker
    from embr_engine.evaluation.reranking import learn_reranker

    output = checked_output(out, "train rerank", "re-ranker.json")
    method = data.method(scribble_flags, cue_flags, None)
    cases = data.cases(method, chosen_too=True)
    check_writable(out)
    steering = method.task.default_steering(None, method.cues is not None)
    with progress_bar("Making candidates") as advance:
        learned = learn_reranker(method, cases, steering, worker_flags.resolve(method), advance)
    with output:
        save_reranker(out, learned.reranker)
    console.print(learned.summary)
    console.print(f"Wrote {out}")
    exit_on_failures(learned.failures)
