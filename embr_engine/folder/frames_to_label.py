"""Which frames to label poses on: first the most different, and afterwards the riskiest."""

from collections.abc import Mapping

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.imaging.image import load_thumbnail
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.cases import spaced

FIRST_FRAMES = 20
MAX_COMPARED = 300  # of a longer video, evenly spaced frames stand for the rest
_MAX_LABELLED = 100


def suggest_frames(
    store: Store,
    summaries: Mapping[str, Summary],
    count: int = FIRST_FRAMES,
    progress: Progress = no_progress,
) -> list[str]:
    """Up to ``count`` that nobody has worked on, the most instructive first.

    They are unlike each other and the accepted ones. Once frames have pre-labels, they come from
    the riskiest of those. ``summaries`` must be in the frames' order.
    """
    # Here, since the window imports this module as it starts.
    from embr_engine.fewshot.poses.variety import SIDE, describe_frames, small_frame
    from embr_engine.fewshot.teaching import choose_photos
    from embr_engine.folder.next_photos import is_untouched, taught_by

    free = [key for key, summary in summaries.items() if is_untouched(summary)]
    risks = {key: risk for key in free if (risk := summaries[key].risk) is not None}
    if len(risks) >= count:
        # Neighbours in time share their faults, so there must be more to choose from.
        wanted = min(max(2 * count, len(risks) // 10), max(MAX_COMPARED, count))
        pool = set(sorted(risks, key=risks.__getitem__, reverse=True)[:wanted])
    else:
        pool, risks = set(spaced(free, max(MAX_COMPARED, count))), {}
    accepted = taught_by(summaries)
    labelled = set(spaced([key for key in summaries if key in accepted], _MAX_LABELLED))
    keys, frames = [key for key in summaries if key in pool or key in labelled], {}
    for done, key in enumerate(keys if pool else ()):
        progress(done, len(keys), "Comparing the frames")
        try:
            frames[key] = small_frame(load_thumbnail(store.photo_path(key), 2 * SIDE))
        except EmbrError:  # it is reported when it is opened or labelled
            continue
    if not (choices := [key for key in frames if key in pool]):
        return []
    descriptors = describe_frames(np.array(list(frames.values())))
    is_free = np.array([key in pool for key in frames])
    weights = np.array([risks[key] for key in choices]) if risks else None
    known = None if is_free.all() else descriptors[~is_free]
    return [choices[index] for index in choose_photos(descriptors[is_free], count, known, weights)]
