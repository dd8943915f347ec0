"""Whether a person is there at all. The tree always has a best pose, even on a blank frame."""

from typing import TYPE_CHECKING

import numpy as np

from embr_engine.tasks.poses.model import DeepModel, PoseModel

if TYPE_CHECKING:
    from embr_engine.tasks.poses.prepared import PreparedPerson

DOUBTFUL = -1.0  # from here up to 0, other evidence may decide for a person, as in a track

_BLANK = -10.0
_MIN_CONTRAST = 4  # of 255
# A deep pose must score this much above the model's threshold, which mice seen from above reach.
_DEEP_OFFSET = 0.5
_CLASSIC_UNIT, _DEEP_UNIT = 0.2, 2.0  # the score that makes one unit of presence


def presence_of(person: "PreparedPerson") -> float:
    """0 or more where the model sees a person, and the lower the surer that there is nobody."""
    # A model that was trained without negatives may see a person in anything.
    if person.backdrop and np.ptp(person.backdrop.pixels, axis=(0, 1)).max() < _MIN_CONTRAST:
        return _BLANK
    return presence(person.model, person.best_score, (person.surroundings or person).best_score)


def presence(model: PoseModel, score: float, wide_score: float) -> float:
    """The deep model's wide look counts too, since a close look is framed to resemble a person."""
    if isinstance(model, DeepModel):
        return ((score + wide_score) / 2 - model.threshold - _DEEP_OFFSET) / _DEEP_UNIT
    return (score - model.threshold) / _CLASSIC_UNIT
