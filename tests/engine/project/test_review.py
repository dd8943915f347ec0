from embr_engine.project.document import Document, MaskObject
from embr_engine.project.review import (
    RISK_WORDS,
    UNKNOWN_RISK,
    accept,
    drafts_below,
    review_queue,
    risk_in_words,
)
from embr_engine.project.summary import Summary

SUMMARIES = {
    "new": Summary(),
    "imported": Summary("draft"),
    "sure": Summary("draft", 0.0),
    "unsolved": Summary("draft", 0.01, pending=True),
    "flagged": Summary("flagged", 0.02),
    "doubtful": Summary("draft", 0.1),
    "done": Summary("accepted", 0.5),
}


def test_the_queue_has_the_riskiest_first():
    assert review_queue(SUMMARIES) == ["doubtful", "flagged", "unsolved", "sure", "imported"]


def test_accept_all_takes_only_solved_drafts_below_the_risk():
    assert drafts_below(SUMMARIES, 0.1) == ["sure"]
    assert drafts_below(SUMMARIES, 1) == ["sure", "doubtful"]


def test_accepting_fixes_masks_but_never_a_stale_one():
    objects = [
        MaskObject(id=number, label="a", colour="#000000", state=state)
        for number, state in enumerate(["picked", "pending"])
    ]
    accepted = accept(Document(width=1, height=1, objects=objects))
    assert accepted.status == "accepted"
    assert [item.state for item in accepted.objects] == ["fixed", "pending"]


def test_every_risk_has_words():
    assert risk_in_words(0) == RISK_WORDS[0][1] and risk_in_words(1) == RISK_WORDS[-1][1]
    assert risk_in_words(RISK_WORDS[0][0]) == RISK_WORDS[1][1]
    assert risk_in_words(None) == UNKNOWN_RISK


def test_accept_all_leaves_a_photo_with_an_object_of_unknown_risk():
    objects = [
        MaskObject(id=number, label="a", colour="#000000", state="fixed", risk=risk)
        for number, risk in enumerate([0.01, None])
    ]
    summary = Summary.of(Document(width=1, height=1, status="draft", objects=objects))
    assert summary.risk == 0.01 and not drafts_below({"a": summary}, 1)
