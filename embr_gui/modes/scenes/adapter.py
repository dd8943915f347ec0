"""What the inspector shows of scenes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.formats.voc import VOID
from embr_engine.networks.cues import kind_of
from embr_engine.project.classes import BACKGROUND
from embr_gui.canvas.pictures import heat_colours, with_opacity
from embr_gui.canvas.raster import edges_of
from embr_gui.jobs.solver import SearchResult
from embr_gui.modes.adapter import Adapter, CardJudge, Dial, Layer, Reference, class_map
from embr_gui.widgets.scales import LogScale

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import SceneProblem

CLASSES_SHOWN = 5
_DIALS = (
    Dial(
        "threshold",
        "Threshold",
        "What the first segment must score to be pasted. 1 is as learned.",
        LogScale(0.2, 3),
    ),
    Dial(
        "rise",
        "Rise",
        "How much more each further segment must score. 1 is as learned.",
        LogScale(0.1, 10, from_zero=True),
    ),
)


class SceneAdapter(Adapter):
    dials = _DIALS

    def layers(
        self, search_result: SearchResult, checkpoint: Callable[[], None]
    ) -> Sequence[Layer]:
        scene = _problem(search_result).scene
        regions, members = scene.proposals.regions, scene.proposals.members
        cover = members.sum(axis=0)
        counts = with_opacity(heat_colours(cover / cover.max(initial=1)), 0.75)[regions]
        key = f"{len(members)} of them: bright where many overlap"
        pictures = [
            ("Proposals", key, np.where(edges_of(regions), with_opacity(counts, 1), counts))
        ]
        highest = scene.scores.max(axis=0, initial=0)
        for number in np.argsort(-highest)[:CLASSES_SHOWN].tolist():
            checkpoint()
            best = (members * scene.scores[:, number, None]).max(axis=0, initial=0)
            shares = best / max(highest.max(), 1e-9)
            colours = with_opacity(heat_colours(shares), 0.55 + 0.25 * shares)
            title = f"{scene.scorer.classes[number]} {highest[number]:.2f}"
            pictures.append((title, "The best proposal’s score: bright is high", colours[regions]))
        return [Layer.over(search_result.pyramid, *picture) for picture in pictures]

    def marginals(
        self, search_result: SearchResult, estimates: Estimates, pick: int
    ) -> Sequence[Layer]:
        problem = _problem(search_result)
        maps = np.stack([problem.region_classes(each) for each in estimates.labellings])
        chances = replace(estimates, labellings=maps).marginals(maps[pick])
        colours = with_opacity(heat_colours(1 - chances), 0.75).take(problem.proposals.regions)
        title = "Chance of another class"
        return [Layer.over(search_result.pyramid, title, "Bright is high", colours)]

    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        from embr_engine.tasks.scenes.evaluation import LabelMapTruth

        problem = _problem(search_result)
        labels = class_map(reference, (BACKGROUND, *problem.classes))
        labels = np.where(labels > len(problem.classes), VOID, labels).astype(np.uint8)
        return CardJudge("mIoU", LabelMapTruth.of(problem, labels).accuracies)

    def answer(self, problem: "SceneProblem", labelling: Labelling) -> np.ndarray:
        return problem.label_map(labelling)

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        problem, scorer = _problem(search_result), _problem(search_result).scene.scorer
        name = str(search_result.problem_key.model)
        model = {"name": name, "threshold": float(scorer.threshold), "rise": float(scorer.rise)}
        task, cues = search_result.problem_key.task.name, kind_of(scorer.cues)
        return {"task": task, "cues": cues, "model": model, "classes": problem.classes}


def _problem(search_result: SearchResult) -> "SceneProblem":
    return cast("SceneProblem", search_result.problem)
