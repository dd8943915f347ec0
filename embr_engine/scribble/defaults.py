"""The steering that ``python -m benchmarks.tune`` chose for scribbles."""

from embr_engine.decision.steering import Steering, check_choice

DEFAULT_GENERATOR = "divmbest"

# λ and T for each generator.
_TUNED = {"divmbest": (0.02, 100.0), "boundary": (0.3, 30.0), "perturb": (0.5, 100.0)}

# From where a setting begins to matter to where more of it changes little.
DIVERSITY_RANGES = {"divmbest": (0.001, 0.5), "boundary": (0.005, 2.0), "perturb": (0.02, 5.0)}
TEMPERATURE_RANGE = (0.3, 3000.0)


def default_steering(generator: str | None = None) -> Steering:
    generator = DEFAULT_GENERATOR if generator is None else generator
    check_choice("generator", generator, tuple(_TUNED))
    diversity, temperature = _TUNED[generator]
    return Steering(
        generator=generator,
        diversity=diversity,
        candidates=50,
        temperature=temperature,
        loss="iou",
    )
