"""What ``embr segment`` does with each photo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embr_engine.decision.steering import Steering
from embr_engine.formats.masks import load_strokes, save_mask
from embr_engine.formats.pairing import pair_by_stem
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import Entry, Inputs, PhotoJob
from embr_engine.tasks.task import Model


@dataclass(frozen=True)
class MaskJob(PhotoJob):
    scribbles: Path

    action, product, suffix = "Segmenting", "mask", ".png"

    def list_inputs(self, images: Path) -> Inputs:
        pairing = pair_by_stem(images, self.scribbles)
        return Inputs(list(pairing.pairs), pairing.failures, list(pairing.inputs))

    def read(self, *files: Path) -> tuple[str, np.ndarray]:
        photo, scribbles = files
        return scribbles.name, load_strokes(scribbles, photo)

    def solve(
        self, model: Model, steering: Steering, image: np.ndarray, given: tuple[str, np.ndarray]
    ) -> tuple[np.ndarray, Entry]:
        from embr_engine.tasks.masks.segmentation import solve

        name, strokes = given
        problem, found, decision = solve(image, strokes, model.parameters, model.cues, steering)
        entry = {"scribbles": name, **decided(problem, steering, found, decision)}
        return problem.refine(found[decision.pick]), entry

    def save(self, path: Path, result: np.ndarray) -> None:
        save_mask(path, result)
