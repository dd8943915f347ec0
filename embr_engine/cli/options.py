"""The flags that every task shares. None stands for the task's own tuned default."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from embr_engine.api.settings import check_workers, workers_for
from embr_engine.base.errors import EmbrError
from embr_engine.base.outputs import Outputs, output_file
from embr_engine.base.workers import Workers
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.imaging.skeleton import Box, checked_box
from embr_engine.networks.cues import CUE_KINDS
from embr_engine.networks.runtime import DEVICES
from embr_engine.tasks.task import Model


def parse_box(text: str) -> Box:
    advice = "--box takes the left, top, right and bottom in pixels, such as 40,10,180,320"
    return checked_box(text.replace(",", " ").split(), f"{advice}, not {text!r}.")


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
Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The folder of photos.")]
Annotations = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where the annotations are, if not beside the photos or remembered."
    ),
]
PoseModelFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="From `embr train pose`, or Yang and Ramanan's .mat."),
]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write to.")]
Cues = Annotated[
    str | None,
    word_option("|".join(CUE_KINDS), "Where scores come from; deep by default."),
]
Device = Annotated[
    str | None,
    word_option("|".join(DEVICES), "Where the networks run; auto prefers a GPU."),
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


@dataclass(frozen=True, kw_only=True)
class WorkerFlags:
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", metavar="N", help="Photos at a time; one a core by default."),
    ] = None
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None

    def __post_init__(self) -> None:
        check_workers(self.jobs, self.scheduler)

    def resolve(self, model: Model) -> Workers:
        return workers_for(model, self.jobs, self.scheduler)


def checked_output(out: Path, command: str, example: str) -> Outputs:
    """Refuses now if ``out`` may not be replaced. Write it within the result's ``with`` block."""
    if out.is_dir():
        raise EmbrError(f"{out} is a folder. Give -o a file's name, such as {out / example}.")
    output = output_file(out, command)
    output.check()
    return output
