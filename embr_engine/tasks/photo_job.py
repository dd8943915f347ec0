"""What a task's batch command does with each photo, and which files it writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from embr_engine.base.progress import no_progress
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.formats.pairing import images_in, stem_clashes
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.tasks.answers import decided
from embr_engine.tasks.task import PhotoProblems

REPORT_NAME = "report.json"

Entry = dict[str, Any]  # of a report, for one photo


@dataclass(frozen=True)
class Inputs:
    groups: list[tuple[Path, ...]]  # the files that each result is made from, the photo first
    failures: list[str]  # of the photos that are left out
    files: list[Path]  # all that were given, which nothing may overwrite


@dataclass(frozen=True)
class PhotoJob:
    """By default it solves one new object, whose stored fields go into the report.

    A subclass's fields are its command's own flags.
    """

    explanation: ClassVar[str] = "Solve one object on each photo.\n\nWrites OUT/report.json."
    action: ClassVar[str] = "Solving"
    product: ClassVar[str] = "result"
    suffix: ClassVar[str] = ""  # of the file that each photo gets, if it gets one
    summary_name: ClassVar[str] = ""  # of a file that holds every photo's result, if there is one

    @property
    def options(self) -> Entry:
        """The flags that change its results, for the report."""
        return {}

    def list_inputs(self, images: Path) -> Inputs:
        photos = images_in(images)
        clashes = stem_clashes(photos) if self.suffix else {}
        groups: list[tuple[Path, ...]] = [(photo,) for photo in photos if photo not in clashes]
        return Inputs(groups, list(clashes.values()), photos)

    def extra_files(self, model: Any, out: Path) -> dict[Path, bytes]:
        """What ``out`` lacks that depends on the model alone. May refuse a folder of another's."""
        return {}

    def read(self, *files: Path) -> Any:
        """What ``solve`` is given besides the photo."""
        return None

    def solve(
        self, model: Any, steering: Steering, image: np.ndarray, given: Any
    ) -> tuple[Any, Entry]:
        """What ``save`` gets, and the entry. It may run on another machine."""
        task, classes = model.task, ClassList()
        item = task.new_object(1, task.first_label(classes), "#808080", classes)
        document = Document(width=image.shape[1], height=image.shape[0], objects=(item,))
        problem = PhotoProblems(model, image).of(document, item.id)
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        answer = task.finish(problem, found[decision.pick], no_progress)
        entry = item.model_copy(update=answer).model_dump(mode="json", include=set(answer))
        return None, entry | decided(problem, steering, found, decision)

    def save(self, path: Path, result: Any) -> None:
        """Write a photo's own file, and a card for each of its entry's ``cards``."""

    def card_paths(self, path: Path) -> list[Path]:
        """The most that it may write beside a photo's own file."""
        return []

    def sum_up(self, out: Path, entries: list[Entry]) -> list[str]:
        """Write the summary of this run's entries and earlier ones. Returns lines for the user."""
        return []
