"""Accepting a folder's pre-labels unseen, as far as a judged random sample vouches for them."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.decision.guarantee import (
    DEFAULT_TOLERANCE,
    accepted_ranks,
    fewest_to_judge,
    plan_sample,
)
from embr_engine.project.document import Document
from embr_engine.project.review import accept
from embr_engine.project.sample import Sample, labels_digest
from embr_engine.project.store import Store


def draw_sample(
    store: Store,
    keys: Iterable[str],
    tolerance: float = DEFAULT_TOLERANCE,
    progress: Progress = no_progress,
    seed: int | None = None,
) -> Sample:
    """From the drafts among these photos. Those without a risk rank last."""
    keys, drafts = list(keys), []
    for done, key in enumerate(keys):
        progress(done, len(keys), "Freezing the labels")
        if (document := _readable(store, key)) and _is_finished_draft(document):
            risk = document.risk
            drafts.append((np.inf if risk is None else risk, key, labels_digest(document)))
    if (plan := plan_sample(len(drafts), tolerance)) is None:
        raise EmbrError(_too_few(len(drafts), tolerance))
    drawn = np.random.default_rng(seed).choice(len(drafts), plan.size, replace=False)
    return Sample(
        tolerance=tolerance,
        photos=tuple((key, digest) for _, key, digest in sorted(drafts)),
        limits=plan.limits,
        drawn=tuple(drawn.tolist()),
    )


def vouched_for(store: Store, sample: Sample, progress: Progress = no_progress) -> dict[str, str]:
    """The photos that a fully judged sample lets us accept, each with its labels' digest.

    A sampled photo that was changed counts as wrong, since its frozen labels were not kept.
    """
    if waiting := sample.waiting:
        raise EmbrError(f"Judge the whole sample first: {counted(len(waiting), 'photo')} to go.")
    is_wrong, withdrawn = dict(sample.is_wrong), []
    for rank, (key, digest) in enumerate(sample.photos):
        progress(rank, len(sample.photos), "Checking that nothing has changed")
        document = _readable(store, key)
        is_same = document is not None and labels_digest(document) == digest
        if rank in is_wrong:
            is_wrong[rank] |= not is_same
        elif not (is_same and document and _is_finished_draft(document)):
            withdrawn.append(rank)
    ranks = accepted_ranks(sample.limits, is_wrong, sample.tolerance, withdrawn)
    return dict(sample.photos[rank] for rank in ranks)


def accepted_by_sample(document: Document, digest: str) -> Document | None:
    """None if it is no longer the draft that was vouched for."""
    if not _is_finished_draft(document) or labels_digest(document) != digest:
        return None
    return accept(document).model_copy(update={"by_sample": True})


def back_to_draft(document: Document) -> Document | None:
    """Undoes ``accepted_by_sample``, at any later time. None for any other photo."""
    if not document.by_sample:
        return None
    objects = tuple(
        item.model_copy(update={"state": "picked"}) if item.source == "model" else item
        for item in document.objects
    )
    return document.model_copy(update={"status": "draft", "objects": objects})


def _readable(store: Store, key: str) -> Document | None:
    with suppress(EmbrError):  # the file list shows why
        return store.open(key).document
    return None


def _is_finished_draft(document: Document) -> bool:
    return document.status == "draft" and all(item.state != "pending" for item in document.objects)


def _too_few(drafts: int, tolerance: float) -> str:
    if not drafts:
        return "There are no drafts to accept. Pre-label the folder first."
    return (
        f"A sample would save little work here: to promise at most {tolerance:.0%} wrong, you "
        f"would judge {fewest_to_judge(drafts, tolerance):,} of the {counted(drafts, 'draft')}. "
        "Review them all, or bear a larger share."
    )
