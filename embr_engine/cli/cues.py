"""From --cues, --sam and --dino to the cues that a command works with, their weights at hand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from rich.progress import DownloadColumn, Progress

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.cli import options
from embr_engine.cli.console import console
from embr_engine.networks.cues import CUE_KINDS, DeepCues, choose_cues, kind_of, require_extra
from embr_engine.networks.weights import UnreachableError, fetch_weights, local_weights
from embr_engine.tasks.registry import TASKS


class HasCues(Protocol):
    @property
    def cues(self) -> DeepCues | None: ...


Model = TypeVar("Model", bound=HasCues)


@dataclass(frozen=True, kw_only=True)
class CueFlags:
    cues: options.Cues = None
    sam: options.Sam = None
    dino: options.Dino = None

    def __post_init__(self) -> None:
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

    def resolve(self, task: str, usual: str | None = None) -> DeepCues | None:
        """Downloads what the task needs."""
        cues = choose_cues(self.asked or usual, self.sam, self.dino)
        try:
            _fetch(cues, TASKS[task].networks)
        except UnreachableError as error:
            raise EmbrError(f"{error} To work without it, use --cues classic.") from error
        return cues

    def refuse_other_than(self, kind: str, model: object) -> None:
        if self.asked not in (None, kind):
            flag = "--cues" if self.cues else "--sam or --dino"
            raise EmbrError(
                f"The model {model} works with {kind} cues, but {flag} asks for {self.asked} ones. "
                "Leave out one of the two."
            )

    def load_model(
        self,
        task: str,
        load: Callable[[Path | None, DeepCues | None], Model],
        file: Path | None,
        usual: str | None = None,
    ) -> Model:
        """The shipped model for the cues, or the one in ``file``, which then decides the cues."""
        if file is None:
            return load(None, self.resolve(task, usual))
        model = load(file, choose_cues(None, self.sam, self.dino) if self.names_a_network else None)
        cues = model.cues
        self.refuse_other_than(kind_of(cues), file)
        if cues is not None:
            require_extra()
        try:
            _fetch(cues, TASKS[task].networks)
        except UnreachableError as error:
            raise EmbrError(
                f"{error} The model {file} needs it: leave that out and use --cues classic."
            ) from error
        return model


def _fetch(cues: DeepCues | None, networks: Sequence[str]) -> None:
    for name in [getattr(cues, network) for network in networks if cues]:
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
