"""The review queue. Its functions take each photo's ``Summary``, by key."""

from collections.abc import Mapping
from typing import Literal

from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, NamedObject, SolvedObject, object_type_of
from embr_engine.project.summary import Summary, rated_accuracy

NOT_RATED = "not rated"
RISK_STEP = 0.05  # the calibration is no finer


def risk_in_words(accuracy: float | None) -> str:
    """Such as "risk 10%": the error to expect. It never promises a perfect answer."""
    if accuracy is None:
        return NOT_RATED
    return f"risk {max(round((1 - accuracy) / RISK_STEP), 1) * RISK_STEP:.0%}"


def risk_explained(accuracy: float | None, kind: str) -> str:
    if accuracy is None:
        return "Not rated: EMBR has no estimate of how accurate it is."
    measure = (object_type_of(kind) or SolvedObject).measure
    return (
        f"{risk_in_words(accuracy).capitalize()}: such answers miss that much of a full {measure}."
    )


def loss_in_words(loss: float) -> str:
    """Only an estimate that was checked is called a risk."""
    return f"loss {loss:.0%}"


def own_loss(item: AnyObject) -> float | None:
    """The unchecked estimate that came with a pre-label or a tracked object."""
    if not isinstance(item, NamedObject) or item.source != "model" or item.checked:
        return None
    return item.risk if item.track or item.score is not None else None


def loss_explained(loss: float) -> str:
    return f"{loss_in_words(loss).capitalize()}: the model’s own estimate, which only ranks."


def rating_in_words(item: AnyObject) -> str:
    """Of a stored object. Empty if it has no answer of the solver's."""
    if (loss := own_loss(item)) is not None:
        return loss_in_words(loss)
    accuracy = rated_accuracy(item)
    return "" if accuracy is None and item.risk is None else risk_in_words(accuracy)


def rating_explained(item: AnyObject) -> str:
    loss = own_loss(item)
    return risk_explained(rated_accuracy(item), item.kind) if loss is None else loss_explained(loss)


def is_kept(item: AnyObject) -> bool:
    return item.outline_accuracy is not None and item.accuracy == item.outline_accuracy


def kept(item: AnyObject) -> AnyObject:
    """A person has seen the pick and kept it, so which object is meant is no longer in doubt."""
    if item.outline_accuracy is None or item.state == "pending":
        return item
    return item.model_copy(update={"accuracy": item.outline_accuracy, "checked": True})


def review_queue(
    summaries: Mapping[str, Summary], by: Literal["risk", "entropy"] = "risk"
) -> list[str]:
    """The drafts and flagged photos, most doubtful first.

    By risk, those that are not rated lead: nothing says that they are any good.
    """

    # One number a photo, as pairs take several times as long to sort. No risk exceeds 1.
    urgency = {
        key: (-1 if (doubt := getattr(summary, by)) is None else doubt)
        + 3 * (by == "risk" and summary.accuracy is None)
        for key, summary in summaries.items()
        if summary.status in ("draft", "flagged")
    }
    return sorted(urgency, key=urgency.__getitem__, reverse=True)


def accept(document: Document) -> Document:
    """Accept the photo and fix its masks, so that no slider changes them.

    A pending object stays pending, since its mask lacks the last edit: ``complete`` fixes it.
    """
    objects = tuple(
        item.model_copy(update={"state": "fixed"}) if item.state == "picked" else item
        for item in document.objects
    )
    return document.model_copy(update={"status": "accepted", "objects": objects})
