"""A photo's risk: one less its expected F1, which counts the objects that were likely missed."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.patches.instances import Instances
from embr_engine.fewshot.patches.proposals import GRID

# The missed objects that each sign stands for. They were fitted on VOC 2007's val photos, where
# rating a photo too well cost twice as much as rating it too badly.
BY_DOUBT, BY_RIVAL, BY_PEAK, BY_LEFTOVER, BY_CLASS = 0.2, 0.9, 0.2, 0.9, 0.4
RIVAL_IOU = 0.4  # a proposal that overlaps every object by less would be another object
MARGIN = 9  # cells across the filter that grows the objects, since classes bleed past outlines


def missed_objects(instances: Instances) -> float:
    """How many one view is expected to hold beyond those that were found."""
    proposals, maps, scores = instances.proposals, instances.measured.maps, instances.ratings.scores
    objects = instances.objects
    rivals = np.flatnonzero(proposals.ious[:, objects].max(axis=1, initial=0) < RIVAL_IOU)
    covered = ndimage.maximum_filter(proposals.members[objects].any(axis=0).reshape(GRID), MARGIN)
    leftover = (1 - maps.planes[0]) * ~covered
    usual_area = np.median(proposals.areas[objects or slice(None)])
    return float(
        BY_DOUBT * (1 - scores[objects]).sum()
        + BY_RIVAL * scores[instances.apart(rivals, scores)].sum()
        + BY_PEAK * leftover.max()
        + BY_LEFTOVER * leftover[leftover > 0.5].sum() / usual_area
        + BY_CLASS * (len(maps.classes) - 2)
    )


def photo_risk(objects: Sequence[Found], missed: float) -> float:
    """Where nothing was found, it is 1."""
    matched = sum(found.score for found in objects)
    return 1 - 2 * matched / (len(objects) + matched + missed) if objects else 1.0
