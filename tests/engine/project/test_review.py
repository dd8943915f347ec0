import pytest

from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.project.review import accept, rating_in_words, review_queue
from embr_engine.project.summary import Summary


def rated(status, accuracy):
    return Summary(status, 1 - accuracy, accuracy=(accuracy, "mask"))


def draft(*answers):
    objects = [
        MaskObject(id=number, label="a", colour="#000000", **{"state": "picked", **answer})
        for number, answer in enumerate(answers)
    ]
    return Document(width=1, height=1, status="draft", objects=objects)


GOOD = {"risk": 0.01, "accuracy": 0.95, "checked": True}
SUMMARIES = {
    "new": Summary(),
    "imported": Summary("draft"),
    "sure": rated("draft", 0.97),
    "unanimous": Summary("draft", 0.0),
    "disputed": Summary("draft", 0.05),
    "flagged": rated("flagged", 0.95),
    "doubtful": rated("draft", 0.6),
    "done": Summary("accepted", 0.5),
}


def test_the_queue_has_what_is_not_rated_first_and_then_the_worst():
    unrated = ["disputed", "unanimous", "imported"]
    assert review_queue(SUMMARIES) == [*unrated, "doubtful", "flagged", "sure"]


def test_accepting_fixes_masks_but_never_a_stale_one():
    objects = [
        MaskObject(id=number, label="a", colour="#000000", state=state)
        for number, state in enumerate(["picked", "pending"])
    ]
    accepted = accept(Document(width=1, height=1, objects=objects))
    assert accepted.status == "accepted"
    assert [item.state for item in accepted.objects] == ["fixed", "pending"]


def test_only_a_checked_accuracy_is_put_in_words():
    objects = draft(GOOD, GOOD | {"checked": False}, {"risk": 0.0}, {}).objects
    assert [*map(rating_in_words, objects)] == ["risk 5%", "not rated", "not rated", ""]
    tracked = objects[2].model_copy(update={"risk": 0.14, "source": "model", "track": 1})
    assert rating_in_words(tracked) == "loss 14%"


def test_a_photo_is_rated_by_its_worst_object():
    summary = Summary.of(draft(GOOD, GOOD | {"accuracy": 0.8}))
    assert summary.accuracy == (0.8, "mask")


@pytest.mark.parametrize(
    "other", [{}, {"risk": 0.0}, GOOD | {"checked": False}, GOOD | {"state": "pending"}]
)
def test_one_object_that_is_not_rated_leaves_its_photo_unrated(other):
    assert Summary.of(draft(GOOD)).accuracy
    summary = Summary.of(draft(GOOD, other))
    assert summary.accuracy is None
