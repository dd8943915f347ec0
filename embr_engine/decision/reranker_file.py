"""Re-ranker files: a task, its cues, and a weight for each feature."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_settings_file, save_file
from embr_engine.base.record import first_fault
from embr_engine.decision.reranker import Reranker

FORMAT_VERSION = 1
MAX_WEIGHT = 1e12


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    embr_reranker_version: int = FORMAT_VERSION
    task: str
    cues: Literal["classic", "deep"]
    weights: dict[str, Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]] = Field(min_length=1)


def save_reranker(path: Path, reranker: Reranker) -> None:
    fields: dict[str, Any] = vars(reranker) | {"weights": dict(reranker.weights)}
    stored = _Stored(**fields)
    save_file(path, stored.model_dump_json(indent=1).encode() + b"\n")


def load_reranker(path: Path, task: str | None = None) -> Reranker:
    """Raises EmbrError for any other file, or for a re-ranker of another task than ``task``."""
    fields = read_settings_file(
        path, "re-ranker", "embr train rerank", "embr_reranker_version", FORMAT_VERSION
    )
    try:
        stored = _Stored.model_validate(fields)
    except ValidationError as error:
        raise EmbrError(f"The re-ranker {path} is damaged ({first_fault(error)}).") from error
    if task not in (None, stored.task):
        raise EmbrError(f"{path} is a re-ranker for the task {stored.task}, not for {task}.")
    return Reranker(task=stored.task, cues=stored.cues, weights=tuple(stored.weights.items()))


def shipped_path(task: str, cues: str) -> Path:
    return Path(str(files("embr_resources") / "models" / "picks" / f"rerank-{task}-{cues}.json"))


@cache
def shipped_reranker(task: str, cues: str) -> Reranker:
    return load_reranker(shipped_path(task, cues))
