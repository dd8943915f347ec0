"""Ranking an audit's labels again, by a close look at each, where its models were too weak."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from embr_engine.base.progress import Progress, in_stage
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.fewshot.close_look import CloseLook, class_doubts, look_closely
from embr_engine.folder.examples import known_objects, photo_of
from embr_engine.networks.cues import DeepCues
from embr_engine.project.audit import SUSPECT_RISK, Fault, Suspect, box_of
from embr_engine.project.objects import StoredSegment
from embr_engine.project.store import Store

_WEAK = 0.1  # the weight of the models' doubts, but for what only they can see
_MISSING_WEIGHTS = -4.1, 5.3  # its log-odds: a constant, and the root of a weak model's doubt

_Name = tuple[str, int | None, tuple[float, ...]]  # a scene's segments share one id


def reconsidered(
    store: Store,
    ranked: Sequence[Suspect],
    cues: DeepCues,
    workers: Workers,
    problems: list[str],
    progress: Progress,
) -> list[Suspect]:
    keys = list(dict.fromkeys(each.key for each in ranked))
    items = [partial(_look_at, store, key, cues) for key in keys]
    photos, failures = workers.collect(items, in_stage(progress, "Looking at each label"))
    problems += failures
    looks = {name: look for photo in photos.values() for name, look in photo.items()}
    seen = [each for each in ranked if _name(each) in looks]
    others = [_if_missing(each) for each in ranked if _name(each) not in looks]
    if not seen:
        return others
    rivals = class_doubts(
        np.array([looks[_name(each)].look for each in seen]),
        [each.label for each in seen],
        [each.key for each in seen],
    )
    pairs = zip(seen, rivals, strict=True)
    return others + [_combined(each, looks[_name(each)], *rival) for each, rival in pairs]


def _name(suspect: Suspect) -> _Name:
    return suspect.key, suspect.object_id, suspect.box


def _look_at(store: Store, key: str, cues: DeepCues, compute: Compute) -> dict[_Name, CloseLook]:
    labels, image = known_objects(store.open(key).document), photo_of(store, key)()
    with naming(store.photo_path(key)):
        looks = compute(partial(look_closely, image, [known for _, known in labels], cues))
    names = [(key, number, box_of(known.mask)) for number, known in labels]
    return dict(zip(names, looks, strict=True))


def _if_missing(suspect: Suspect) -> Suspect:
    """Only the model can find what has no label. Its doubt is put on the scale of the others."""
    if suspect.object_id is not None:
        return suspect
    odds = np.dot(_MISSING_WEIGHTS, (1, suspect.risk**0.5))
    return suspect.model_copy(update={"risk": round(float(expit(odds)), 4)})


def _combined(suspect: Suspect, look: CloseLook, rival: str, class_doubt: float) -> Suspect:
    def fix(label: str) -> tuple[StoredSegment, ...]:
        return (StoredSegment(label=label, mask=look.outline),)

    weight = 1 if suspect.fault == "two in one" else _WEAK
    outline_doubt = 0 if look.outline.is_empty else look.outline_doubt
    options: list[tuple[float, Fault, tuple[StoredSegment, ...]]] = [
        (weight * suspect.risk, suspect.fault, suspect.fix),
        (class_doubt, "wrong class", fix(rival)),
        (outline_doubt, "bad outline", fix(suspect.label)),
    ]
    risk = round(1 - float(np.prod([1 - doubt for doubt, *_ in options])), 4)
    # The model kept no fix for what it hardly doubted, and only "nothing there" needs none.
    usable = [option for option in options if option[2] or option[1] == "nothing there"]
    _, fault, best = max(usable, key=lambda option: option[0])
    return suspect.model_copy(
        update={"risk": risk, "fault": fault, "fix": best if risk >= SUSPECT_RISK else ()}
    )
