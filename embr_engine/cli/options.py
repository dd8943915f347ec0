"""The flags that every task shares. None stands for the task's own tuned default."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.networks.cues import CUE_KINDS


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take dataclasses, each of whose fields is a flag."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: own[n].annotation for n in own if is_dataclass(own[n].annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flags = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name in own
        for flag in members.get(name, {name: own[name]}).values()
    ]

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        command(**values)

    expanded.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


def word_option(metavar: str, explanation: str) -> Any:
    """An option whose value is a word, in any letter case."""
    return typer.Option(metavar=metavar, help=explanation, parser=str.lower)


Images = Annotated[Path, typer.Argument(metavar="IMAGE|DIR", help="A photo, or a folder.")]
PoseModelFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="From `embr train pose`, or Yang and Ramanan's .mat."),
]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write to.")]
Cues = Annotated[
    str | None,
    word_option("|".join(CUE_KINDS), "Where scores come from; deep if embr[deep] is installed."),
]
Sam = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="Another SAM 2: a hub name or a folder.")
]
Dino = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="Another DINOv2: a hub name or a folder.")
]
Pick = Annotated[
    str | None,
    word_option("RULE", f"What gives the answer: {', '.join(PICKS)}. The paper's is embr."),
]
Reranker = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `embr train rerank`, for the pick to use.")
]
Generator = Annotated[
    str | None,
    word_option("NAME", f"How candidates are made, where it applies: {', '.join(GENERATORS)}."),
]
Preset = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `embr tune`. Other flags override it.")
]
Loss = Annotated[str | None, word_option("NAME", "The loss whose expectation is the risk.")]
Diversity = Annotated[
    float | None, typer.Option("--lambda", help="How hard one plain list is pushed apart.")
]
Distance = Annotated[
    float | None,
    typer.Option(metavar="K", help="Find the λ that sets candidates this share apart, 0 to 1."),
]
Temperature = Annotated[
    float | None, typer.Option(help="From 0 (only the best score counts) to inf (all alike).")
]
CandidateCount = Annotated[int | None, typer.Option(help="How many candidates to make.")]
Alpha = Annotated[float | None, typer.Option(help="The cap on each loss; 1 is no cap.")]
Seed = Annotated[int | None, typer.Option(help="The seed of Perturb-and-MAP's noise.")]
