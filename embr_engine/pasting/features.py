"""What the re-ranker sees of a whole label map."""

from typing import TYPE_CHECKING

import numpy as np

from embr_engine.decision.problem import Features

if TYPE_CHECKING:
    from embr_engine.pasting.problem import PasteProblem


def scene_features(problem: "PasteProblem", labellings: np.ndarray) -> Features:
    return {"segments": np.count_nonzero(labellings, axis=1).astype(float)}
