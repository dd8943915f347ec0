"""From --jobs and --scheduler to Workers."""

from dataclasses import dataclass
from typing import Annotated

import typer

from embr_engine.base.cluster import require_cluster_extra
from embr_engine.base.errors import EmbrError
from embr_engine.base.workers import Workers
from embr_engine.cli.console import console
from embr_engine.tasks.registry import Method

MAX_JOBS = 1024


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
        if self.jobs is not None and self.jobs > MAX_JOBS:
            raise EmbrError(f"--jobs {self.jobs} is past the limit of {MAX_JOBS}.")
        if self.scheduler is not None:
            require_cluster_extra()

    def resolve(self, method: Method) -> Workers:
        # Other tools take 0 or −1 for every core.
        jobs = self.jobs if self.jobs and self.jobs > 0 else None
        deep = method.cues is not None
        return Workers(jobs=jobs, scheduler=self.scheduler, deep=deep, say=console.print)
