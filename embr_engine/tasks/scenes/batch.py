"""What ``embr paste`` does with each photo."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.formats import class_tables, voc
from embr_engine.formats.masks import save_indexed
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import REPORT_NAME, Entry, PhotoJob
from embr_engine.tasks.task import Model


class SceneJob(PhotoJob):
    action, product, suffix = "Pasting", "label map", ".png"
    explanation = (
        "Label every pixel of each photo, by pasting segments.\n\n"
        "Writes an indexed OUT/<stem>.png in VOC's palette, and OUT/report.json."
    )

    def extra_files(self, model: Model, out: Path) -> dict[Path, bytes]:
        """The names of the classes, unless they are VOC's, which the palette implies."""
        classes = model.parameters.classes
        path, names = out / class_tables.NAME_LIST, class_tables.name_lines(classes).encode()
        with suppress(OSError):
            if path.read_bytes().splitlines() != names.splitlines():
                raise EmbrError(f"{path} lists other classes than the model's. Use another -o.")
        if classes == voc.PASCAL_CLASSES or path.exists():
            return {}
        if (out / REPORT_NAME).exists():
            raise EmbrError(
                f"{out} holds results of other classes than the model's. Use another -o."
            )
        return {path: names}

    def solve(
        self, model: Model, steering: Steering, image: np.ndarray, given: None
    ) -> tuple[np.ndarray, Entry]:
        from embr_engine.tasks.scenes.prepared import prepare_scene
        from embr_engine.tasks.scenes.problem import build_scene_problem

        problem = build_scene_problem(prepare_scene(image, model.parameters))
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        pick = found[decision.pick]
        segments = [{"class": each.label, "score": each.score} for each in problem.pasted(pick)]
        entry = {"segments": segments, **decided(problem, steering, found, decision)}
        return problem.label_map(pick), entry

    def save(self, path: Path, result: np.ndarray) -> None:
        save_indexed(path, result, voc.PALETTE.tobytes())
