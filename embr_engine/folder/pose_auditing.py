"""Ranking a folder's poses by how far they lie from those of a model that has not seen them."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.base.progress import Progress, in_fold, in_stage
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.fewshot.poses.examples import pose_classes
from embr_engine.folder.examples import photo_of, shuffled
from embr_engine.folder.pose_learning import read_frames, teaching_keys
from embr_engine.networks.cues import DeepCues
from embr_engine.project.audit import Suspect
from embr_engine.project.objects import Points, box_around_points
from embr_engine.project.pose_fix import PoseFix
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

if TYPE_CHECKING:
    from embr_engine.fewshot.poses.labeller import PoseLabeller

_MANY_FRAMES = 40  # then half of them teach enough
_EFFORT = 0.6  # a model is learned for each fold, and need only tell gross faults


def audit_poses(
    store: Store,
    summaries: Mapping[str, Summary],
    cues: DeepCues | None,
    workers: Workers,
    problems: list[str],
    progress: Progress,
) -> dict[str, list[Suspect]]:
    """By photo, a suspect for each pose and each missing animal. It takes poses on two photos."""
    labelled = {
        key: each
        for key, each in summaries.items()
        if not (each.problem or each.prelabelled)
        if each.poses or (each.status == "accepted" and not each.labels)
    }
    if (posed := sum(bool(each.poses) for each in labelled.values())) < 2:
        return {}
    # Photos with poses come first, so that they are dealt evenly.
    keys = sorted(shuffled(labelled), key=lambda key: not labelled[key].poses)
    folds = min(posed, 2 if posed >= _MANY_FRAMES else 3)
    found: dict[str, list[Suspect]] = {}
    for fold in range(folds):
        judged = keys[fold::folds]
        others = {key: labelled[key] for key in labelled.keys() - judged}
        report = in_fold(progress, fold, folds)
        found |= _audit_fold(store, judged, others, cues, workers, problems, report)
    return found


def _audit_fold(
    store: Store,
    judged: list[str],
    others: Mapping[str, Summary],
    cues: DeepCues | None,
    workers: Workers,
    problems: list[str],
    progress: Progress,
) -> dict[str, list[Suspect]]:
    from embr_engine.fewshot.poses.labeller import learn_labeller

    frames = read_frames(store, teaching_keys(others), problems)
    if not (classes := pose_classes(list(frames.values()), store.classes())):
        problems += [f"{key} was not audited: no other photo has poses." for key in judged]
        return {}
    labeller = learn_labeller(classes, cues, progress, _EFFORT)
    items = [partial(_audit_photo, store, key, labeller) for key in judged]
    photos, failures = workers.collect(items, in_stage(progress, "Auditing poses"))
    problems += failures
    return {judged[index]: suspects for index, suspects in photos.items()}


def _audit_photo(
    store: Store, key: str, labeller: "PoseLabeller", compute: Compute
) -> list[Suspect]:
    from embr_engine.fewshot.poses.audit import pose_doubts

    document, image = store.open(key).document, photo_of(store, key)()
    with naming(store.photo_path(key)):
        doubts = compute(partial(pose_doubts, image, document.poses, labeller))
    suspects = []
    for doubt in doubts:
        item = None if doubt.place is None else document.poses[doubt.place]
        before = _points(doubt.skeleton.arrange(item.labelled if item else {}))
        fix = PoseFix(skeleton=doubt.skeleton, before=before, after=_points(doubt.fix))
        around = box_around_points(filter(None, (*fix.before, *fix.after))) or (0, 0, 0, 0)
        left, top, right, bottom = np.rint(around).clip(0, document.shape[::-1] * 2).astype(int)
        suspects.append(
            Suspect(
                key=key,
                object_id=item.id if item else None,
                label=doubt.label,
                box=(left, top, right, bottom),
                fault=doubt.fault,
                risk=round(min(max(doubt.risk, 0), 1), 4),
                pose=fix,
            )
        )
    return suspects


def _points(joints: np.ndarray) -> Points:
    return tuple(None if np.isnan(x) else (x, y) for x, y in joints.tolist())
