"""Segment pasting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PySide6.QtCore import QRectF

from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.formats.voc import VOID
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.project.classes import BACKGROUND
from embr_gui.canvas.raster import edges_of
from embr_gui.inspector.adapters.base import Dial, Judge, Layer
from embr_gui.inspector.adapters.matching import class_map
from embr_gui.inspector.pictures import as_picture, heat_colours, with_opacity
from embr_gui.inspector.references import Reference
from embr_gui.jobs.solver import Findings
from embr_gui.widgets.scales import LogScale

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import PasteProblem
    from embr_engine.tasks.scenes.scorer import Scorer
    from embr_gui.modes.scenes.models import PasteModel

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


class Scenes:
    task = "paste"

    def dials(self, model: "PasteModel") -> Sequence[Dial]:
        return _DIALS

    def layers(self, findings: Findings, checkpoint: Callable[[], None]) -> Sequence[Layer]:
        scene = _problem(findings).scene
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
        box = QRectF(0, 0, scene.shape[1], scene.shape[0])
        return [Layer(title, key, as_picture(colours), box) for title, key, colours in pictures]

    def marginals(self, findings: Findings, estimates: Estimates, pick: int) -> Sequence[Layer]:
        problem = _problem(findings)
        maps = np.stack([problem.region_classes(each) for each in estimates.labellings])
        chances = replace(estimates, labellings=maps).marginals(maps[pick])
        colours = with_opacity(heat_colours(1 - chances), 0.75).take(problem.proposals.regions)
        box = QRectF(0, 0, findings.pyramid.width, findings.pyramid.height)
        return [Layer("Chance of another class", "Bright is high", as_picture(colours), box)]

    def judge(self, findings: Findings, reference: Reference, loss: str) -> Judge:
        from embr_engine.tasks.truth import LabelMapTruth

        problem = _problem(findings)
        labels = class_map(reference, (BACKGROUND, *problem.classes))
        labels = np.where(labels > len(problem.classes), VOID, labels).astype(np.uint8)
        return Judge("mIoU", LabelMapTruth.of(problem, labels).accuracies)

    def answer(self, problem: "PasteProblem", labelling: Labelling) -> np.ndarray:
        return problem.label_map(labelling)

    def details(self, findings: Findings) -> dict[str, Any]:
        problem, scorer = _problem(findings), _problem(findings).scene.scorer
        name = str(findings.subject.model)
        model = {"name": name, "threshold": float(scorer.threshold), "rise": float(scorer.rise)}
        return {"cues": kind_of(scorer.cues), "model": model, "classes": problem.classes}

    def engine_model(self, model: "PasteModel", cues: DeepCues | None) -> "Scorer":
        return model.scorer(cues)


def _problem(findings: Findings) -> "PasteProblem":
    return cast("PasteProblem", findings.problem)
