"""A problem's answer without a document or a window."""

from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.tasks.answers import answer_fields


def answer_to(problem, steering):
    candidates, decision = settle(problem, find_candidates(problem, steering), steering)
    return candidates[decision.pick], answer_fields(problem, steering, candidates, decision)
