"""The review queue. Its functions take each photo's ``Summary``, by key."""

from collections.abc import Mapping

from embr_engine.project.document import Document
from embr_engine.project.summary import Summary

# Each wording holds for risks below its threshold. None is certain, since risk foretells error only
# roughly (see docs/benchmarks.md).
RISK_WORDS = (
    (0.10, "Probably right"),
    (0.20, "Worth a glance"),
    (float("inf"), "Needs a check"),
)
UNKNOWN_RISK = "Not estimated"


def risk_in_words(risk: float | None) -> str:
    if risk is None:
        return UNKNOWN_RISK
    return next(words for threshold, words in RISK_WORDS if risk < threshold)


def review_queue(summaries: Mapping[str, Summary]) -> list[str]:
    """The drafts and flagged photos, riskiest first, then those with no estimate."""
    risks = {
        key: -1 if summary.risk is None else summary.risk
        for key, summary in summaries.items()
        if summary.status in ("draft", "flagged")
    }
    return sorted(risks, key=lambda key: -risks[key])


def drafts_below(summaries: Mapping[str, Summary], risk: float) -> list[str]:
    """What "accept all below this risk" takes: never a flagged, unsolved or unestimated photo."""
    return [
        key
        for key, summary in summaries.items()
        if summary.status == "draft"
        and not (summary.pending or summary.partly_estimated)
        and summary.risk is not None
        and summary.risk < risk
    ]


def accept(document: Document) -> Document:
    """Accept the photo and fix its masks, so that no slider changes them.

    A pending object stays pending, since its mask lacks the last edit: ``complete`` fixes it.
    """
    objects = tuple(
        item.model_copy(update={"state": "fixed"}) if item.state == "picked" else item
        for item in document.objects
    )
    return document.model_copy(update={"status": "accepted", "objects": objects})
