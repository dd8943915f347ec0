"""What the inspector shows of poses."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from embr_engine.decision.estimates import Estimates
from embr_engine.decision.problem import Labelling
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import kind_of
from embr_engine.project.classes import palette_colour
from embr_engine.tasks.poses.task import PersonProblem
from embr_gui.canvas.drawing import HALO
from embr_gui.canvas.pictures import as_picture, response_colours
from embr_gui.jobs.solver import SearchResult
from embr_gui.modes.adapter import Adapter, CardJudge, Dial, Layer, Reference, nearest_pose
from embr_gui.widgets.scales import LogScale
from embr_gui.widgets.theme import translucent

_SIDE_BY_SIDE = (13, 8, 7, 6, 2, 1, 0, 12, 9, 10, 11, 3, 4, 5)  # in two rows, right above left
_CERTAIN_RADIUS = 0.035  # of a joint that has one place, as a share of the poses' extent
_MARGINALS_SIDE = 600
_DIALS = (
    Dial(
        "stiffness",
        "Springs",
        "How firmly each part is held at its usual offset. 1 is as trained.",
        LogScale(0.05, 20),
    ),
    Dial(
        "pairing",
        "Type pairs",
        "How much it counts which types of neighbouring parts go together. 1 is as trained.",
        LogScale(0.05, 20, from_zero=True),
    ),
)


class PoseAdapter(Adapter):
    dials = _DIALS

    def layers(
        self, search_result: SearchResult, checkpoint: Callable[[], None]
    ) -> Sequence[Layer]:
        body, level = _problem(search_result).body, int(search_result.candidates[0][0, 0])
        layers = []
        joints = range(len(body.skeleton.joints))
        for joint in _SIDE_BY_SIDE if body.skeleton == BODY else joints:
            checkpoint()
            if (part := int(body.person.model.joint_parts[body.joint_order[joint]])) >= 0:
                scores, (left, top, right, bottom) = body.person.response_map(part, level)
                box = QRectF(QPointF(left, top), QPointF(right, bottom)).translated(0.5, 0.5)
                title = body.skeleton.joints[joint].replace("_", " ").capitalize()
                key = "The part’s response on the MAP’s level: bright is high"
                layers.append(Layer(title, key, as_picture(response_colours(scores)), box))
        return layers

    def marginals(
        self, search_result: SearchResult, estimates: Estimates, pick: int
    ) -> Sequence[Layer]:
        pyramid = search_result.pyramid
        poses = _problem(search_result).body.joints(estimates.labellings)
        whole = QRectF(0, 0, pyramid.width, pyramid.height)
        low, high = np.nanmin(poses, axis=(0, 1)), np.nanmax(poses, axis=(0, 1))
        radius = _CERTAIN_RADIUS * max(*(high - low), 1)
        box = QRectF(QPointF(*(low - 2 * radius)), QPointF(*(high + 2 * radius)))
        box, scale = box & whole or whole, _MARGINALS_SIDE / max(box.width(), box.height())
        picture = QImage((box.size() * scale).toSize(), QImage.Format.Format_ARGB32_Premultiplied)
        picture.fill(translucent(HALO, 0.55))
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.scale(scale, scale)
            painter.translate(QPointF(0.5, 0.5) - box.topLeft())
            for joint in np.flatnonzero(~np.isnan(poses[0, :, 0])).tolist():
                places, members = np.unique(poses[:, joint], axis=0, return_inverse=True)
                radii = radius * np.sqrt(np.bincount(members.ravel(), estimates.probabilities))
                painter.setBrush(translucent(palette_colour(joint), 0.9))
                for (x, y), each in zip(places.tolist(), radii.tolist(), strict=True):
                    painter.drawEllipse(QPointF(x, y), each, each)
        return [Layer("Joints", "A disc’s area is the chance of that place", picture, box)]

    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        from embr_engine.tasks.poses.evaluation import PoseTruth

        body, measure = _problem(search_result).body, "pcp" if loss == "pcp" else "pck"
        joints = nearest_pose(reference, body.joints(search_result.candidates[0]), body.skeleton)
        return CardJudge(measure.upper(), PoseTruth(body, joints, measure).accuracies)

    def answer(self, problem: PersonProblem, labelling: Labelling) -> np.ndarray:
        return problem.body.joints(labelling)

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        file = search_result.problem_key.model
        model = {"name": str(file)} | {dial.field: getattr(file, dial.field) for dial in _DIALS}
        problem = _problem(search_result)
        cues, joints = kind_of(problem.model.cues), problem.body.skeleton.joints
        return {"task": file.task.name, "cues": cues, "model": model, "joints": joints}


def _problem(search_result: SearchResult) -> PersonProblem:
    return cast(PersonProblem, search_result.problem)
