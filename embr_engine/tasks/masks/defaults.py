"""The steering that ``benchmarks.training.tune`` and ``tune_deep`` chose for masks."""

from embr_engine.decision.steering import Defaults

MEASURES = {"iou": "IoU", "corpus-iou": "corpus IoU"}

# λ (or k) and T for each generator: with classic cues, and with deep ones. The search covers
# divmbest, boundary and perturb; the last four are for comparison.
_TUNED = {
    "divmbest": ((0.02, 100.0), (0.02, 300.0)),
    "pooled": ((0.02, 100.0), (0.02, 300.0)),
    "boundary": ((0.3, 30.0), (0.03, 100.0)),
    "perturb": ((0.5, 100.0), (0.3, 100.0)),
    "mbest": ((0.0, 100.0), (0.0, 100.0)),
    "cardinality": ((3e-5, 100.0), (3e-5, 100.0)),
    "bisection": ((0.01, 100.0), (0.01, 100.0)),
    "subgradient": ((0.01, 100.0), (0.01, 100.0)),
}

# From where a setting begins to matter to where more of it changes little. mbest has none.
DIVERSITY_RANGES = {
    "divmbest": (0.001, 0.5),
    "pooled": (0.001, 0.5),
    "boundary": (0.005, 2.0),
    "perturb": (0.02, 5.0),
    "cardinality": (3e-6, 1e-3),
    "bisection": (0.001, 0.3),
    "subgradient": (0.001, 0.3),
}
TEMPERATURE_RANGE = (0.3, 3000.0)

DEFAULTS = Defaults(
    subject="masks",
    tuned=_TUNED,
    winners=(("divmbest", "embr"), ("divmbest", "embr")),
    candidates=50,
    loss="iou",
)
default_steering = DEFAULTS.steering
