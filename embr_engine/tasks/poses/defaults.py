"""The steering for poses, chosen on people that the models were not trained on."""

from embr_engine.decision.cards import CardWeighing
from embr_engine.decision.steering import Defaults

LOSSES = ("pck", "pcp", "zero-one")

MEASURES = {"pck": "PCK", "pcp": "PCP", "apk": "APK"}

# λ (or k) and T for each generator: with the classic model, and with the deep one.
_TUNED = {
    "divmbest": ((0.05, 0.3), (0.01, 5.0)),
    "pooled": ((0.05, 0.3), (0.01, 5.0)),
    "perturb": ((0.005, 1.0), (0.02, 0.3)),
    "mbest": ((0.0, 0.3), (0.0, 0.3)),
    "maxdiv": ((0.0, 0.3), (0.0, 0.1)),
    "bisection": ((0.5, 0.3), (0.5, 0.3)),
    "subgradient": ((0.5, 0.3), (0.5, 0.3)),
}

# From where a setting begins to matter to where more of it changes little.
DIVERSITY_RANGES = {
    "divmbest": (0.001, 0.5),
    "pooled": (0.001, 0.5),
    "perturb": (0.0005, 0.1),
    "bisection": (0.03, 1.0),
    "subgradient": (0.03, 1.0),
}
TEMPERATURE_RANGE = (0.01, 10.0)

DEFAULTS = Defaults(
    subject="poses",
    tuned=_TUNED,
    winners=(("divmbest", "rerank-consensus"), ("divmbest", "embr")),
    candidates=50,
    loss=LOSSES[0],
)
default_steering = DEFAULTS.steering

# From ``python -m benchmarks.accuracy.cards --tune``.
CARD_WEIGHINGS = {"classic": CardWeighing(sharpness=2, floor=0.1), "deep": CardWeighing()}

# For training: the passes over the views, and a classic model's cutting planes a view and pass.
CLASSIC_ROUNDS, DEEP_ROUNDS = 3, 8
DEFAULT_PLANES = 4
