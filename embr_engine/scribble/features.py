"""What the re-ranker sees of a whole mask."""

from typing import TYPE_CHECKING

import numpy as np

from embr_engine.decision.problem import Features

if TYPE_CHECKING:
    from embr_engine.scribble.problem import ScribbleProblem


def mask_features(problem: "ScribbleProblem", masks: np.ndarray) -> Features:
    return {"area": np.log1p(masks @ problem.sizes)}
