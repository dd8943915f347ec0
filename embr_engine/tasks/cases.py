"""A case is a photo, what the model is told about it, and the truth.

Its labels turn it into a ``Problem``, and into a judge of that problem's labellings.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.decision.problem import Problem
from embr_engine.project.document import Document
from embr_engine.project.scan import find_photos
from embr_engine.project.shapes import with_polygons_as_masks
from embr_engine.project.store import Store

APK, CORPUS_IOU = "apk", "corpus-iou"  # the corpus-level measures

Facts = dict[str, np.ndarray]
"""About K labellings: K values of each instance-level measure by its name, and for the corpus
either ``overlaps`` (K×2×C: each class's intersection and union) or APK's ``near`` (K×J),
``labelled`` (J) and ``suppresses`` (K×K)."""

Judge = Callable[[np.ndarray], Facts]


class Labels(Protocol):
    def set_up(self, image: np.ndarray, model: Any) -> tuple[Problem, Judge]:
        """The slow step, which every λ shares. ``model`` is the task's ``Model``."""


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    photo: Path  # cases of one photo stay together in folds and resamples
    read_labels: Callable[[], Labels]  # not at once: a data set's masks need not fit in memory


FoundCases = tuple[list[Case], list[str]]  # and a message for each photo that is left out


@dataclass(frozen=True)
class DataSource:
    """Where labelled photos are: a public data set, or a folder with accepted work."""

    path: Path
    split: str | None = None  # by default, the one that no shipped model has seen
    scribbles: Path | None = None
    images: Path | None = None

    def refuse_split(self) -> None:
        if self.split not in (None, "all"):
            raise EmbrError(f"{self.path} has no splits, so leave out --split.")


Item = TypeVar("Item")


def spaced(cases: list[Item], most: int) -> list[Item]:
    """No more than ``most``, from all along the list."""
    return [cases[n * len(cases) // most] for n in range(most)] if len(cases) > most else cases


def reviewed_documents(
    store: Store, statuses: tuple[str, ...], problems: list[str], progress: Progress
) -> Iterator[tuple[str, Document]]:
    """Those of these statuses, by key. Of a draft, only the answers chosen from the gallery.

    A polygon counts as a mask.
    """
    keys = find_photos(store.folder)
    for done, key in enumerate(keys):
        progress(done, len(keys))
        summary = store.summary(key)
        if summary.problem:
            problems.append(summary.problem)
        elif summary.status in statuses:
            try:
                document = store.open(key).document
            except EmbrError as error:
                problems.append(str(error))
            else:
                is_whole = document.status == "accepted"
                yield key, with_polygons_as_masks(document) if is_whole else _chosen_part(document)
    progress(len(keys), len(keys))


def _chosen_part(document: Document) -> Document:
    """An import is fixed too, but came with its answer."""
    chosen = tuple(
        item
        for item in document.objects
        if item.state == "fixed" and item.risk is not None and not getattr(item, "start", None)
    )
    return document.model_copy(update={"objects": chosen})
