"""The steering for poses. ``python -m benchmarks.pose tune`` finds accuracy flat around it."""

from embr_engine.decision.steering import Steering, check_choice

DEFAULT_GENERATOR = "divmbest"
LOSSES = ("pck", "pcp", "zero-one")

# λ and T for each generator.
_TUNED = {"divmbest": (0.05, 0.3), "perturb": (0.005, 1.0)}

# From where a setting begins to matter to where more of it changes little.
DIVERSITY_RANGES = {"divmbest": (0.001, 0.5), "perturb": (0.0005, 0.05)}
TEMPERATURE_RANGE = (0.01, 10.0)


def default_steering(generator: str | None = None) -> Steering:
    generator = generator or DEFAULT_GENERATOR
    check_choice("For poses, the generator", generator, tuple(_TUNED))
    diversity, temperature = _TUNED[generator]
    return Steering(
        generator=generator, diversity=diversity, candidates=50, temperature=temperature, loss="pck"
    )
