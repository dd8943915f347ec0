"""Which of a folder's photos to label next, and when to learn from them again."""

from collections.abc import Mapping, MutableMapping, Set

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.fewshot.teaching import DEEP_SIDE, choose_photos, describe_photo
from embr_engine.folder.examples import shuffled
from embr_engine.imaging.image import load_thumbnail
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

MAX_DESCRIBED = 100  # of each: the labelled photos, the riskiest, and a sample of the others
GROWTH = 0.2  # of the photos that were learned from: fewer new ones would change little

Descriptors = MutableMapping[tuple[str, DeepCues | None], np.ndarray]


def taught_by(summaries: Mapping[str, Summary]) -> set[str]:
    """The photos that a person has accepted."""
    return {k for k, each in summaries.items() if each.status == "accepted" and not each.by_sample}


def is_worth_learning_again(learned_from: Set[str], accepted: Set[str]) -> bool:
    return len(accepted - learned_from) >= max(GROWTH * len(learned_from), 1)


def is_untouched(summary: Summary) -> bool:
    return not summary.problem and (
        summary.prelabelled or (summary.status == "new" and not summary.labels)
    )


def most_instructive(
    store: Store,
    summaries: Mapping[str, Summary],
    cues: DeepCues | None,
    known: Descriptors,
    progress: Progress = no_progress,
) -> str | None:
    """Among those that nobody has worked on. ``known`` keeps the slow part for the next call."""
    risks = {
        key: 1.0 if summary.risk is None else summary.risk
        for key, summary in summaries.items()
        if is_untouched(summary)
    }
    spread = shuffled(risks)
    riskiest = sorted(spread, key=risks.__getitem__, reverse=True)
    free = list(dict.fromkeys([*spread[:MAX_DESCRIBED], *riskiest[:MAX_DESCRIBED]]))
    taught = shuffled(taught_by(summaries))[:MAX_DESCRIBED] if free else []
    for done, key in enumerate(keys := [*free, *taught]):
        progress(done, len(keys), "Choosing a photo")
        if (key, cues) not in known:
            try:
                image = load_thumbnail(store.photo_path(key), 2 * DEEP_SIDE)
            except EmbrError:  # the list of photos shows why
                continue
            known[key, cues] = describe_photo(image, cues)
    free, taught = ([key for key in each if (key, cues) in known] for each in (free, taught))
    if not free:
        return None
    descriptors = np.array([known[key, cues] for key in (*free, *taught)])
    weights = np.array([risks[key] for key in free])
    return free[choose_photos(descriptors[: len(free)], 1, descriptors[len(free) :], weights)[0]]
