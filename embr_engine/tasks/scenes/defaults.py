"""The steering for pasting, chosen on photos that the scorer in use had not learned from."""

from embr_engine.decision.cards import CardWeighing
from embr_engine.decision.steering import Defaults

LOSSES = ("mean-iou", "hamming", "zero-one")

MEASURES = {"mean-iou": "mean IoU", "corpus-iou": "corpus IoU"}

# λ (or k) and T for each generator: with classic cues, and with deep ones.
_TUNED = {
    "divmbest": ((0.005, 0.1), (0.01, 1.0)),
    "pooled": ((0.005, 0.1), (0.01, 1.0)),
    "perturb": ((0.03, 0.2), (0.06, 1.0)),
    "bisection": ((0.01, 1.0), (0.01, 1.0)),
    "subgradient": ((0.01, 1.0), (0.01, 1.0)),
}

# From where a setting begins to matter to where more of it changes little.
DIVERSITY_RANGES = {
    "divmbest": (0.0005, 0.3),
    "pooled": (0.0005, 0.3),
    "perturb": (0.002, 0.3),
    "bisection": (0.005, 0.2),
    "subgradient": (0.005, 0.2),
}
TEMPERATURE_RANGE = (0.01, 10.0)

DEFAULTS = Defaults(
    subject="pasting",
    tuned=_TUNED,
    winners=(("pooled", "rerank-embr"), ("divmbest", "embr")),
    candidates=30,
    loss=LOSSES[0],
)
default_steering = DEFAULTS.steering

# From ``python -m benchmarks.accuracy.cards --tune``.
CARD_WEIGHINGS = {"classic": CardWeighing(sharpness=0.5, floor=0.3), "deep": CardWeighing()}
