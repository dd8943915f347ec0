"""The rules that pick an answer from the candidates."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Pick:
    title: str
    explanation: str
    takes: Literal["first", "highest", "safest"]  # the score is the highest, the risk the least
    reranks: bool = False  # the re-ranker's score stands in for the model's
    adds_consensus: bool = False


PICKS = {
    "embr": Pick("Plain EMBR", "The candidate of least risk, as in the paper.", "safest"),
    "map": Pick("MAP", "The model’s single best guess: the first candidate.", "first"),
    "rerank": Pick(
        "Re-ranker",
        "The candidate that a learned judge of whole answers scores highest.",
        "highest",
        reranks=True,
    ),
    "rerank-embr": Pick(
        "Re-ranked EMBR",
        "The candidate of least risk, when a learned judge of whole answers gives the weights.",
        "safest",
        reranks=True,
    ),
    "consensus": Pick(
        "Consensus",
        "The least risky of the candidates and of one more answer, blended from them.",
        "safest",
        adds_consensus=True,
    ),
    "rerank-consensus": Pick(
        "Re-ranked consensus",
        "The least risky of the candidates and their blend, when a learned judge gives weights.",
        "safest",
        reranks=True,
        adds_consensus=True,
    ),
}
PLAIN_PICKS = ("embr", "map")  # the paper's, which need only scores and a loss
