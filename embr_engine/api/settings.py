"""From a caller's words for cues and processes to the engine's values."""

import logging

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.workers import Workers, require_cluster_extra
from embr_engine.networks.cues import CUE_KINDS, DeepCues, choose_cues
from embr_engine.tasks.task import Model

MAX_JOBS = 1024

Cues = str | DeepCues | None
""""classic", "deep" or the networks. None is deep, unless EMBR_CUES says otherwise."""


def networks_of(cues: Cues) -> DeepCues | None:
    if isinstance(cues, DeepCues):
        return cues
    if cues is not None:
        check_choice("cues", cues, CUE_KINDS)
    return choose_cues(cues)


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and jobs > MAX_JOBS:
        raise EmbrError(f"--jobs {jobs} is past the limit of {MAX_JOBS}.")
    if scheduler is not None:
        require_cluster_extra()


def workers_for(model: Model, jobs: int | None, scheduler: str | None) -> Workers:
    check_workers(jobs, scheduler)
    return Workers(
        jobs=jobs if jobs and jobs > 0 else None,  # other tools take 0 or −1 for every core
        scheduler=scheduler,
        room=model.room,
        say=logging.getLogger("embr").warning,
    )
