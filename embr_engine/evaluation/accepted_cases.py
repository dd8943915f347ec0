"""A folder's accepted work as cases.

An accepted answer is the truth. The model is told only what it knew before any correction:
given all the strokes or pins, the settings that made the answer would always look best.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats.exchange import Labelled
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.document import Document
from embr_engine.project.marks import Mark
from embr_engine.project.objects import MaskObject
from embr_engine.project.scan import find_photos
from embr_engine.project.scenes import instances_of
from embr_engine.project.store import Store
from embr_engine.tasks.cases import Case, Labels
from embr_engine.tasks.masks.evaluation import MaskLabels
from embr_engine.tasks.masks.task import hints_for
from embr_engine.tasks.poses.evaluation import PoseLabels
from embr_engine.tasks.poses.task import can_solve
from embr_engine.tasks.registry import SCENES, Method
from embr_engine.tasks.scenes.evaluation import scene_cases
from embr_engine.tasks.scenes.examples import Example, accepted_examples
from embr_engine.training.resampling import MIN_PHOTOS

_MIN_JOINTS = 4

Readers = Iterator[tuple[str, Callable[[], Labels]]]


class TooFewAcceptedError(EmbrError):
    pass


def accepted_cases(
    store: Store,
    method: Method,
    checkpoint: Callable[[], None] = lambda: None,
    *,
    chosen_too: bool = False,
) -> tuple[list[Case], list[str]]:
    """The cases, and a message for each document that cannot be read.

    ``chosen_too`` adds the answers that were chosen from the gallery on photos not yet accepted.
    """
    if method.task is SCENES:
        found = accepted_examples(store, lambda done, total: checkpoint())
        if chosen_too:
            found.examples += _chosen_scenes(store, checkpoint)
        cases, failures, kind = scene_cases(found, method.model), found.notes, ""
    else:
        read, kind = _READERS[method.task.name]
        cases, failures = _object_cases(store, read, checkpoint, chosen_too)
    if (photos := len({case.photo for case in cases})) < MIN_PHOTOS:
        wanted = (
            "photos with a chosen or accepted answer" if chosen_too else f"accepted photos{kind}"
        )
        raise TooFewAcceptedError(
            f"It takes at least {MIN_PHOTOS} {wanted}, but {store.folder} has {photos}."
        )
    return cases, failures


def _object_cases(
    store: Store,
    read: Callable[[Document], Readers],
    checkpoint: Callable[[], None],
    chosen_too: bool,
) -> tuple[list[Case], list[str]]:
    cases, failures = [], []
    for key in find_photos(store.folder):
        checkpoint()
        summary = store.summary(key)
        if summary.problem:
            failures.append(summary.problem)
        elif summary.status == "accepted" or (chosen_too and summary.status == "draft"):
            try:
                readers = read(_vouched_for(store.open(key).document))
                cases += [Case(key + part, store.photo_path(key), each) for part, each in readers]
            except EmbrError as error:
                failures.append(str(error))
    return cases, failures


def _chosen_scenes(store: Store, checkpoint: Callable[[], None]) -> Iterator[Example]:
    for key in find_photos(store.folder):
        checkpoint()
        summary = store.summary(key)
        if (summary.status, summary.scene) == ("draft", "fixed"):
            with suppress(EmbrError):
                if (document := _vouched_for(store.open(key).document)).scene:
                    labels = Labelled(key, document.shape, instances_of(document))
                    yield Example(store.photo_path(key), labels)


def _vouched_for(document: Document) -> Document:
    """Of a draft, only what was chosen: an import is fixed too, but came with its answer."""
    if document.status == "accepted":
        return document
    chosen = tuple(
        item
        for item in document.objects
        if item.state == "fixed" and item.risk is not None and not getattr(item, "start", None)
    )
    return document.model_copy(update={"objects": chosen})


def _masks(document: Document) -> Readers:
    for item in document.masks:
        if item.mask and not item.mask.is_empty and not item.crowd and item.state != "pending":
            yield f" #{item.id}", partial(_mask_labels, document, item)


def _mask_labels(document: Document, item: MaskObject) -> MaskLabels:
    """The box and the first strokes. A mask that has neither, such as an import, gets its box."""
    assert item.mask is not None
    truth = item.mask.to_array(document.shape)
    early = item.model_copy(update={"marks": _first_strokes(item.marks), "start": None})
    hints = hints_for(document.with_object(early), item.id)
    # A slip that was mended later would be a hard constraint against the truth.
    marks = np.where(hints.marks == np.where(truth, OBJECT, BACKGROUND), hints.marks, UNMARKED)
    box = hints.box
    if box is None and not (marks == OBJECT).any():
        rows, columns = item.mask.window
        box = columns.start, rows.start, columns.stop, rows.stop
    return MaskLabels(Hints(marks.astype(np.uint8), box), truth)


def _first_strokes(marks: tuple[Mark, ...]) -> tuple[Mark, ...]:
    """Up to the one that gave the solver both sides."""
    strokes = [mark for mark in marks if mark.ink in ("object", "background")]
    ends = (n + 1 for n, stroke in enumerate(strokes) if stroke.ink != strokes[0].ink)
    return tuple(strokes[: next(ends, len(strokes))])


def _poses(document: Document) -> Readers:
    for item in document.poses:
        joints = BODY.arrange(item.labelled)
        is_usable = np.count_nonzero(~np.isnan(joints[:, 0])) >= _MIN_JOINTS
        if is_usable and can_solve(item, document.shape) and item.state != "pending":
            yield f" #{item.id}", partial(PoseLabels, joints, True, item.box)


_READERS = {"segment": (_masks, " with a mask"), "pose": (_poses, " with a pose")}
