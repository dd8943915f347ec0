"""A photo's risk: one less its expected F1."""

from collections.abc import Sequence

from embr_engine.fewshot.pixels.candidates import Candidate


def photo_risk(chosen: Sequence[Candidate], doubtful: Sequence[Candidate]) -> float:
    def count(candidate: Candidate) -> float:
        return candidate.area / 100 if candidate.is_thin else 1

    right = sum(count(c) * c.chance * c.certainty for c in chosen)
    missed = 0.3 + sum(count(c) * c.chance for c in doubtful)
    return 1 - 2 * right / (2 * sum(map(count, chosen)) + missed)
