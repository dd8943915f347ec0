"""Naming a pasting model, which may have a scorer for each kind of cues."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from embr_engine.base.files import naming_failures
from embr_engine.networks.cues import DeepCues
from embr_engine.project.scenes import LEARNED_FILES
from embr_engine.project.store import Store
from embr_engine.tasks.scenes.scorer import Scorer

Origin = Literal["shipped", "learned", "file"]


@dataclass(frozen=True)
class SceneModel:
    """Files that were learned again are another model."""

    origin: Origin = "shipped"
    classic: Path | None = None
    deep: Path | None = None
    modified: tuple[int, ...] = ()
    threshold: float = 1.0  # these two multiply the scorer's own
    rise: float = 1.0

    @classmethod
    def learned_in(cls, store: Store) -> Self | None:
        classic, deep = (store.find_kept(LEARNED_FILES[kind]) for kind in ("classic", "deep"))
        return cls("learned", classic, deep, _times(classic, deep)) if classic or deep else None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Slow: only the file can say which cues it is for."""
        path, times = path.absolute(), _times(path)
        is_deep = _read_scorer(path, times, None).cues is not None
        return cls("file", None, path, times) if is_deep else cls("file", path, None, times)

    def __str__(self) -> str:
        if self.origin == "file" and (path := self.classic or self.deep):
            return path.name
        return "Learned from this folder" if self.origin == "learned" else "Built in: VOC’s classes"

    @property
    def has_deep(self) -> bool:
        return self.origin == "shipped" or self.deep is not None

    @property
    def is_deep_only(self) -> bool:
        return self.deep is not None and self.classic is None

    def scorer(self, cues: DeepCues | None) -> Scorer:
        """For a worker. The shipped one stands in where this model has none for those cues."""
        scorer = _read_scorer(self.deep if cues else self.classic, self.modified, cues)
        return replace(
            scorer, threshold=self.threshold * scorer.threshold, rise=self.rise * scorer.rise
        )

    def classes(self) -> tuple[str, ...]:
        """For a worker."""
        return _read_scorer(self.classic or self.deep, self.modified, None).classes


SHIPPED = SceneModel()


def _times(*paths: Path | None) -> tuple[int, ...]:
    times = []
    for path in filter(None, paths):
        with naming_failures("read the pasting model", path):
            times.append(path.stat().st_mtime_ns)
    return tuple(times)


@lru_cache(maxsize=6)
def _read_scorer(path: Path | None, modified: tuple[int, ...], cues: DeepCues | None) -> Scorer:
    from embr_engine.tasks.scenes.scorer_file import load_scorer

    return load_scorer(path, cues)
