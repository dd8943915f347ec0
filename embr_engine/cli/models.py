"""From the flags for a model and its cues to a Model, with its networks downloaded."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from rich.progress import DownloadColumn, Progress

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.cli import options
from embr_engine.cli.console import console
from embr_engine.networks.cues import CUE_KINDS, DeepCues, choose_cues
from embr_engine.networks.runtime import ask_for_device
from embr_engine.networks.weights import UnreachableError, fetch_weights, local_weights
from embr_engine.tasks.masks.model import CUE_NAMES
from embr_engine.tasks.masks.task import MaskModel
from embr_engine.tasks.task import Model, Task

AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass(frozen=True, kw_only=True)
class CueFlags:
    cues: options.Cues = None
    sam: options.Sam = None
    dino: options.Dino = None
    device: options.Device = None

    def __post_init__(self) -> None:
        if self.device is not None:
            ask_for_device(self.device)
        if self.cues is not None:
            check_choice("cues", self.cues, CUE_KINDS)
        if self.cues == "classic" and self.names_a_network:
            raise EmbrError("--sam and --dino name the networks of deep cues, not of classic ones.")

    @property
    def names_a_network(self) -> bool:
        return bool(self.sam or self.dino)

    @property
    def asked(self) -> str | None:
        return "deep" if self.names_a_network else self.cues

    def networks(self, kind: str) -> DeepCues | str:
        """As the Python API takes cues of this kind."""
        return choose_cues(kind, self.sam, self.dino) or kind

    def resolve(self, model: AnyModel, usual: str | None = None) -> AnyModel:
        """``applied_to``, with the networks downloaded."""
        model = self.applied_to(model, usual)
        with advising(model):
            fetch_networks(model.networks.values())
        return model

    def applied_to(self, model: AnyModel, usual: str | None = None) -> AnyModel:
        """``usual`` is the kind of cues to take where neither a flag nor the model's file says."""
        own = model.trained_for
        if own and self.asked not in (None, own):
            flag = "--cues" if self.cues else "--sam or --dino"
            raise EmbrError(
                f"The model {model.source} works with {own} cues, but {flag} asks for "
                f"{self.asked} ones. Leave out one of the two."
            )
        kind = self.asked or own or usual or model.default_cues
        return model.with_cues(choose_cues(kind, self.sam, self.dino))

    def fetched(self) -> DeepCues | None:
        """For work that has no model, and may use both networks."""
        if cues := choose_cues(self.asked, self.sam, self.dino):
            with advising():
                fetch_networks((cues.sam, cues.dino))
        return cues


@dataclass(frozen=True, kw_only=True)
class ScribbleFlags:
    superpixels: Annotated[int | None, typer.Option(help="About how many to make.")] = None
    edge_weight: Annotated[float | None, typer.Option(help="The price of boundary.")] = None
    cue_weight: Annotated[
        list[str] | None,
        typer.Option(metavar="CUE=WEIGHT", help=f"0 turns a cue off: {', '.join(CUE_NAMES)}."),
    ] = None

    def changes(self) -> dict[str, Any]:
        changes: dict[str, Any] = {"superpixels": self.superpixels, "edge_weight": self.edge_weight}
        for setting in self.cue_weight or []:
            cue, _, weight = setting.lower().partition("=")
            check_choice("A cue", cue.strip(), CUE_NAMES)
            try:
                changes[cue.strip()] = float(weight)
            except ValueError:
                raise EmbrError(
                    f"--cue-weight takes a form like texture=0.5, not {setting!r}."
                ) from None
        return {name: value for name, value in changes.items() if value is not None}

    def applied_to(self, model: Model) -> Model:
        if not (changes := self.changes()):
            return model
        if not isinstance(model, MaskModel):
            raise EmbrError(
                "--superpixels, --edge-weight and --cue-weight are for the task segment."
            )
        return replace(model, settings=replace(model.settings, **changes))


def named_model(task: Task, source: Path | str | None) -> Model:
    return task.default_model if source is None else task.load_model(source)


def fetch_command(sam: options.Sam = None, dino: options.Dino = None) -> None:
    """Download the networks of the deep cues now, and print their folders.

    They go to the Hugging Face cache, which HF_HOME can move. For a computer that is offline, set
    HF_HOME to a folder, copy that over, and set HF_HOME to the copy there.
    """
    for name in (sam or DeepCues.sam, dino or DeepCues.dino):
        fetch_networks([name])
        typer.echo(local_weights(name))


@contextmanager
def advising(model: Model | None = None) -> Iterator[None]:
    """Says how to do without a network that cannot be downloaded."""
    try:
        yield
    except UnreachableError as error:
        advice = "To work without it, use --cues classic."
        if model and model.trained_for:
            advice = f"The model {model.source} needs it: leave that out and use --cues classic."
        raise EmbrError(f"{error} {advice}") from error


def fetch_networks(networks: Iterable[str]) -> None:
    for name in networks:
        if local_weights(name) is None:
            _download(name)


def _download(name: str) -> None:
    console.print(f"Downloading {name}. Ctrl+C cancels.")
    columns = *Progress.get_default_columns(), DownloadColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Downloading", total=None)
        fetch_weights(
            name, lambda done, total: bar.update(task, completed=done, total=total or None)
        )
