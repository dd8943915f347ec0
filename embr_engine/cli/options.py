"""The flags that every task shares. None stands for the task's own tuned default."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.steering import PICKS

CUES = ("classic",)


def word_option(metavar: str, explanation: str) -> Any:
    """An option whose value is a word, in any letter case."""
    return typer.Option(metavar=metavar, help=explanation, parser=str.lower)


Out = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write to.")]
Cues = Annotated[str, word_option("|".join(CUES), "Where the scores come from.")]
Pick = Annotated[
    str | None, word_option("|".join(PICKS), "The least risky candidate (default), or the first.")
]
Generator = Annotated[
    str | None,
    word_option(
        "|".join(GENERATORS), "DivMBest with Hamming or boundary diversity, or Perturb-and-MAP."
    ),
]
Loss = Annotated[str | None, word_option("NAME", "The loss whose expectation is the risk.")]
Diversity = Annotated[
    float | None, typer.Option("--lambda", help="How hard candidates are pushed apart.")
]
Temperature = Annotated[
    float | None, typer.Option(help="From 0 (only the best score counts) to inf (all alike).")
]
CandidateCount = Annotated[int | None, typer.Option(help="How many candidates to make.")]
Alpha = Annotated[float | None, typer.Option(help="The cap on each loss; 1 is no cap.")]
Seed = Annotated[int | None, typer.Option(help="The seed of Perturb-and-MAP's noise.")]
