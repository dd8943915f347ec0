"""What a learner is given: the classes, and the labelled photos one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.imaging.image import load_image
from embr_engine.tasks.scenes.examples import VOID, Example
from embr_engine.tasks.scenes.proposals import at_working_size
from embr_engine.tasks.scenes.scorer import Scorer


@dataclass(frozen=True, eq=False)
class TrainingSample:
    image: np.ndarray
    example: Example
    object_classes: np.ndarray  # the class of each object, from 1

    @cached_property
    def working_image(self) -> np.ndarray:
        return at_working_size(self.image)

    @cached_property
    def objects(self) -> np.ndarray:
        """``Example.object_map`` at the working size."""
        return self.example.object_map(self.working_image.shape[:2])

    @property
    def class_map(self) -> np.ndarray:
        return np.array([0, *self.object_classes, VOID], np.uint8)[self.objects]


class TrainingSet:
    def __init__(
        self, examples: Sequence[Example], counts: Mapping[str, int], progress: Progress
    ) -> None:
        self._examples, self._progress = examples, progress
        self._latest = 0, 0, ""
        self.classes = tuple(counts)
        self.counts = dict.fromkeys(counts, 0)  # of the objects in the samples so far
        self.problems: list[str] = []

    def __len__(self) -> int:
        return len(self._examples)

    def report(self, stage: str, done: int, total: int) -> None:
        self._latest = done, total, stage
        self.checkpoint()

    def checkpoint(self) -> None:
        self._progress(*self._latest)

    def samples(self) -> Iterator[TrainingSample]:
        """A photo that cannot be read is listed and left out."""
        numbers = {name: number for number, name in enumerate(self.classes, 1)}
        for done, example in enumerate(self._examples):
            self.report("Describing photos", done, len(self))
            try:
                image = load_image(example.photo)
                if image.shape[:2] != example.labels.shape:
                    raise EmbrError(f"{example.photo} has changed size since it was labelled.")
            except EmbrError as error:
                self.problems.append(str(error))
                continue
            labels = [item.label for item in example.objects]
            for label in labels:
                self.counts[label] += 1
            yield TrainingSample(
                image, example, np.array([numbers[label] for label in labels], int)
            )
        if not any(self.counts.values()):
            raise EmbrError(" ".join(["No labelled photo could be read.", *self.problems[:3]]))
        self.report("Describing photos", len(self), len(self))

    def scorer(self, weights: np.ndarray, threshold: float, rise: float) -> Scorer:
        return Scorer(
            classes=self.classes,
            examples=tuple(self.counts.values()),
            weights=weights.astype(np.float32),
            threshold=threshold,
            rise=rise,
        )
