"""A photo's risk: one less its expected F1, which counts what was likely missed or misnamed."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.patches.instances import Instances
from embr_engine.fewshot.patches.proposals import GRID

# The missed objects that each sign stands for. They were chosen on VOC 2007's val photos, to err
# on the side of a higher risk.
BY_RIVAL, BY_PEAK, BY_LEFTOVER, BY_CLASS = 0.7, 0.5, 0.7, 0.3
UNSEEN = 0.1  # that any photo may hide
NAMING_ODDS, NAMING_SLOPE = 1.06, 10.7  # the log-odds that a class is right, by its margin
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
        BY_RIVAL * scores[instances.apart(rivals, scores)].sum()
        + BY_PEAK * leftover.max() ** 4  # only a sure peak tells, as of a rider on what was found
        + BY_LEFTOVER * leftover[leftover > 0.5].sum() / usual_area
        + BY_CLASS * (len(maps.classes) - 2)
    )


def misnamed_objects(instances: Instances) -> float:
    """A score says little of look-alike classes, such as a cat that is taken for a dog."""
    objects = instances.objects
    odds = NAMING_ODDS + NAMING_SLOPE * instances.measured.margins[objects]
    return float(instances.ratings.scores[objects] @ expit(-odds))


def photo_risk(objects: Sequence[Found], missed: float, misnamed: float) -> float:
    """Where nothing was found, it is 1."""
    there = sum(found.score for found in objects)
    return 1 - 2 * max(there - misnamed, 0) / (len(objects) + there + missed + UNSEEN)
