"""The review queue. Its functions take each photo's ``Summary``, by key."""

from collections.abc import Mapping
from typing import Literal

from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, SolvedObject, object_type_of
from embr_engine.project.summary import Summary, rated_accuracy

NOT_RATED = "Not rated"
DEFAULT_ACCEPTED_ERROR = 0.1
ACCURACY_STEP = 0.05  # the calibration is no finer


def accuracy_in_words(accuracy: float, kind: str) -> str:
    """Such as "about 0.9 IoU". It never promises a perfect answer."""
    rounded = min(round(accuracy / ACCURACY_STEP) * ACCURACY_STEP, 1 - ACCURACY_STEP)
    return f"about {rounded:.2g} {(object_type_of(kind) or SolvedObject).measure}"


def rating_in_words(item: AnyObject) -> str:
    """Of a stored object. Empty if it has no answer of the solver's."""
    accuracy = rated_accuracy(item)
    if accuracy is not None:
        return accuracy_in_words(accuracy, item.kind)
    return "" if item.risk is None else NOT_RATED.lower()


def review_queue(
    summaries: Mapping[str, Summary], by: Literal["risk", "entropy"] = "risk"
) -> list[str]:
    """The drafts and flagged photos, most doubtful first.

    By risk, those that are not rated lead: nothing says that they are any good.
    """

    def urgency(key: str) -> tuple[bool, float]:
        summary = summaries[key]
        doubt = getattr(summary, by)
        return by == "risk" and summary.accuracy is None, -1 if doubt is None else doubt

    waiting = (key for key, summary in summaries.items() if summary.status in ("draft", "flagged"))
    return sorted(waiting, key=urgency, reverse=True)


def drafts_below(summaries: Mapping[str, Summary], error: float) -> list[str]:
    """What "accept all" takes: drafts whose objects are all rated, and expected to err by less."""
    return [
        key
        for key, summary in summaries.items()
        if summary.status == "draft" and summary.accuracy and summary.accuracy[0] > 1 - error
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
