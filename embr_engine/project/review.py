"""The review queue. Its functions take each photo's ``Summary``, by key."""

from collections.abc import Mapping
from typing import Literal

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
MEASURES = {"mask": "IoU", "pose": "PCK", "scene": "mIoU"}  # by the kind of object
ACCURACY_STEP = 0.05  # the calibration is no finer


def risk_in_words(risk: float | None) -> str:
    if risk is None:
        return UNKNOWN_RISK
    return next(words for threshold, words in RISK_WORDS if risk < threshold)


def accuracy_in_words(accuracy: float, kind: str) -> str:
    """Such as "about 0.9 IoU". It never promises a perfect answer."""
    rounded = min(round(accuracy / ACCURACY_STEP) * ACCURACY_STEP, 1 - ACCURACY_STEP)
    return f"about {rounded:.2g} {MEASURES[kind]}"


def review_queue(
    summaries: Mapping[str, Summary], by: Literal["risk", "entropy"] = "risk"
) -> list[str]:
    """The drafts and flagged photos, most doubtful first, then those with no estimate."""
    doubts = {
        key: -1 if (doubt := getattr(summary, by)) is None else doubt
        for key, summary in summaries.items()
        if summary.status in ("draft", "flagged")
    }
    return sorted(doubts, key=lambda key: -doubts[key])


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
