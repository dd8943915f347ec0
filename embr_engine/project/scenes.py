"""From a stored scene to the pasting problem and back, and its segments as a photo's objects."""

from typing import TYPE_CHECKING

import numpy as np

from embr_engine.decision.problem import Labelling
from embr_engine.decision.steering import Steering
from embr_engine.formats.exchange import Instance
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import kind_of
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject, StoredSegment
from embr_engine.tasks.answers import answer_to
from embr_engine.tasks.scenes.edits import Edits, Segment

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.prepared import PreparedScene
    from embr_engine.tasks.scenes.problem import SceneProblem

MAX_COVERED = 0.5  # of a segment; past this, what covers it has taken its place
LEARNED_FILES = {"classic": "paste-model.npz", "deep": "paste-model-deep.npz"}


def shown_segments(document: Document) -> list[tuple[StoredSegment, PixelMask]]:
    """From back to front, each with the pixels that no object or other segment takes.

    Strokes may change an object long after the scene was solved, so this is never stored.
    """
    if (scene := document.scene) is None:
        return []
    taken, shown = _taken_by_objects(document), []
    for segment in reversed((*scene.pasted, *scene.pinned)):
        mask = segment.mask
        whole, under = mask.crop(), taken[mask.window]
        if not _is_covered(whole, under):
            if (whole & under).any():
                mask = PixelMask.from_array(whole & ~under, mask.left, mask.top)
            under |= whole
            shown.append((segment, mask))
    return shown[::-1]


def instances_of(document: Document) -> list[Instance]:
    """The photo's objects from back to front: the scene's segments, and then the masks."""
    return [
        *(Instance(segment.label, mask) for segment, mask in shown_segments(document)),
        *(Instance(item.label, item.mask, item.crowd) for item in document.masks),
    ]


def label_map_of(document: Document, classes: list[str]) -> np.ndarray:
    """H×W uint8, in which n is ``classes[n - 1]``."""
    labels = np.zeros(document.shape, np.uint8)
    for item in instances_of(document):
        if item.mask:
            labels[item.mask.window][item.mask.crop()] = classes.index(item.label) + 1
    return labels


def edits_of(document: Document) -> Edits:
    """The mask objects are pinned too, so that the rest is solved around them."""
    scene = document.scene
    assert scene is not None
    objects = [Segment(item.label, item.mask) for item in document.masks if item.mask]
    objects = [item for item in objects if not item.mask.is_empty]
    pinned = scene.pinned
    if objects and pinned:
        taken = _taken_by_objects(document)
        pinned = tuple(
            pin for pin in pinned if not _is_covered(pin.mask.crop(), taken[pin.mask.window])
        )
    return Edits(
        (*(Segment(pin.label, pin.mask) for pin in pinned), *objects),
        tuple(Segment(item.label, item.mask) for item in scene.removed),
    )


def stored_segments(problem: "SceneProblem", labelling: Labelling) -> tuple[StoredSegment, ...]:
    return tuple(
        StoredSegment(label=segment.label, mask=segment.mask, score=round(pasted.score, 3))
        for pasted, segment in problem.segments(labelling)
    )


def solve_scene(document: Document, prepared: "PreparedScene", steering: Steering) -> Document:
    """The document with EMBR's pick as the answer of its scene, which is added if need be."""
    from embr_engine.tasks.scenes.problem import build_scene_problem

    scene = document.scene or SceneObject(id=document.next_id())
    problem = build_scene_problem(prepared, edits_of(document.with_object(scene)))
    labelling, fields = answer_to(problem, steering)
    answer = {
        "pasted": stored_segments(problem, labelling),
        **fields,
        "source": scene.source if scene.pinned or scene.removed else "model",
        "state": "fixed" if document.status == "accepted" else "picked",
        "cues": kind_of(prepared.scorer.cues),
    }
    return document.with_object(scene.model_copy(update=answer))


def _taken_by_objects(document: Document) -> np.ndarray:
    taken = np.zeros(document.shape, bool, order="F")  # as run lengths are read
    for item in document.masks:
        if item.mask:
            taken[item.mask.window] |= item.mask.crop()
    return taken


def _is_covered(whole: np.ndarray, taken: np.ndarray) -> bool:
    return bool(np.count_nonzero(whole & taken) >= MAX_COVERED * np.count_nonzero(whole))
