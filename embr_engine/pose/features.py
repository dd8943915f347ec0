"""What the re-ranker sees of a whole pose."""

import numpy as np

from embr_engine.decision.problem import Features
from embr_engine.pose.losses import pose_size
from embr_engine.pose.prepared import PreparedPerson


def pose_features(person: PreparedPerson, labellings: np.ndarray) -> Features:
    return {"size": np.log(pose_size(person.joints(labellings)))}
