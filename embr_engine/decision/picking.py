"""From candidates to the answer, under any of the pick rules."""

from dataclasses import replace

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import HasConsensus, HasFeatures, HasRival, Hypothesis, Problem
from embr_engine.decision.risk import Decision, decide, weigh
from embr_engine.decision.steering import Steering

MIN_FOR_CONSENSUS = 4  # M: a blend of fewer than three would be one of them
MIN_RIVAL_CHANCE = 0.3  # a less likely rival counts in the rating, but is no candidate


def settle(
    problem: Problem, candidates: Candidates, steering: Steering, allowed: np.ndarray | None = None
) -> tuple[Candidates, Decision]:
    """The candidates that were weighed, and the decision, whose pick is an index into them.

    ``allowed`` has a flag for each distinct labelling. A consensus takes the M-th place, so that
    there are always M scores, weights and risks. It has no weight, and is a repeat if the search
    found nothing better than the list has. So does a likely rival of the pick, whose chance
    counts in every risk, but which only a person may choose.
    """
    weighed, decision = _by_rule(problem, candidates, steering, allowed)
    rival = problem.rival(weighed[decision.pick]) if isinstance(problem, HasRival) else None
    if rival and rival.chance >= MIN_RIVAL_CHANCE:
        return _with_rival(problem, weighed, decision, steering, rival)
    return weighed, decision


def _by_rule(
    problem: Problem, candidates: Candidates, steering: Steering, allowed: np.ndarray | None
) -> tuple[Candidates, Decision]:
    pick = PICKS[steering.pick]
    if not offers(problem, steering.pick):
        raise EmbrError(f"{pick.title} does not apply to candidates that come from a file.")
    if not (pick.reranks or pick.adds_consensus):
        return candidates, decide(candidates, steering, allowed)
    scores = weighed_scores(problem, candidates, steering)
    count = min(len(candidates), steering.candidates)
    voters = min(count, steering.candidates - 1)
    blends = pick.adds_consensus and voters + 1 >= MIN_FOR_CONSENSUS
    if allowed is not None and not allowed[candidates.sequence[:voters]].any():
        blends = False
    decision = weigh(
        replace(candidates, scores=scores),
        steering.temperature,
        steering.alpha,
        voters if blends else count,
        steering.pick,
        allowed,
    )
    if not blends:
        return candidates, decision
    return _with_consensus(problem, candidates, decision, steering)


def offers(problem: Problem, pick: str) -> bool:
    rule = PICKS[pick]
    lacks_features = rule.reranks and not isinstance(problem, HasFeatures)
    return not (lacks_features or (rule.adds_consensus and not isinstance(problem, HasConsensus)))


def weighed_scores(problem: Problem, candidates: Candidates, steering: Steering) -> np.ndarray:
    """The M scores behind the weights: the model's, or the re-ranker's."""
    if not PICKS[steering.pick].reranks:
        return candidates.scores
    # Imported late: plain EMBR need not wait for pydantic.
    from embr_engine.decision.reranker_file import shipped_reranker

    assert isinstance(problem, HasFeatures) and candidates.features is not None
    task, cues, _, has_reranker = problem.origin
    if not has_reranker:
        return candidates.scores
    reranker = steering.reranker
    # Classic cues stand in for deep ones while a photo is encoded.
    if reranker is None or (reranker.task, reranker.cues) != (task, cues):
        reranker = shipped_reranker(task, cues)
    return reranker.score(candidates.features())[candidates.sequence]


def _with_rival(
    problem: Problem,
    candidates: Candidates,
    decision: Decision,
    steering: Steering,
    rival: Hypothesis,
) -> tuple[Candidates, Decision]:
    """It replaces the last candidate, unless that is needed or there is room for more."""
    count, weights = len(decision.sequence), decision.weights
    is_spare = count == steering.candidates and decision.pick < count - 1 and weights[-1] > 0
    count -= is_spare and weights[: count - 1].sum() > 0
    known = int(decision.sequence[:count].max()) + 1
    labellings = np.concatenate([candidates.labellings[:known], rival.labelling[None]])

    def ending(column: np.ndarray | None) -> np.ndarray | None:
        return None if column is None else np.append(column[:count], np.nan)

    extended = replace(
        candidates,
        labellings=labellings,
        sequence=np.append(decision.sequence[:count], known),
        scores=np.append(candidates.scores[:count], candidates.scores[decision.pick]),
        losses=problem.losses[steering.loss](labellings),
        distances=ending(candidates.distances),
        strengths=ending(candidates.strengths),
        features=None,
    )
    shares = np.append((1 - rival.chance) * weights[:count] / weights[:count].sum(), rival.chance)
    kept = np.append(decision.allowed[:count], True)
    return extended, Decision.of(extended, kept, shares, steering.alpha, decision.pick)


def _with_consensus(
    problem: Problem, candidates: Candidates, decision: Decision, steering: Steering
) -> tuple[Candidates, Decision]:
    assert isinstance(problem, HasConsensus)
    weights, voters = decision.labelling_weights, len(decision.sequence)
    known, card = len(weights), int(decision.sequence[decision.pick])
    labellings, losses = candidates.labellings[:known], candidates.losses[:known, :known]
    score = candidates.scores[decision.pick]
    blend = problem.consensus(labellings, weights, card, steering.loss, steering.alpha)
    if (labellings != blend).reshape(known, -1).any(axis=1).all():
        labellings, card = np.concatenate([labellings, blend[None]]), known
        losses, score = problem.losses[steering.loss](labellings), problem.score(blend)

    def ending(column: np.ndarray | None, last: float) -> np.ndarray | None:
        return None if column is None else np.append(column[:voters], last)

    extended = Candidates(
        labellings,
        np.append(decision.sequence, card),
        np.append(candidates.scores[:voters], score),
        losses,
        ending(candidates.distances, np.nan),
        ending(candidates.strengths, np.nan),
        candidates.is_exhausted,
        consensus=card if card == known else None,
    )
    kept, weights = np.append(decision.allowed, True), np.append(decision.weights, 0)
    return extended, Decision.of(extended, kept, weights, steering.alpha)
