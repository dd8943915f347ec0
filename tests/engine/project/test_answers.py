"""What is stored beside an answer, which is version 3 of the document."""

import json
from pathlib import Path

import pytest

from embr_engine.project.document import Document
from embr_engine.project.review import review_queue, risk_in_words
from embr_engine.project.summary import Summary

FROZEN = Path(__file__).parent / "version3.json"


@pytest.fixture
def document():
    return Document.model_validate_json(FROZEN.read_bytes())


def test_version_3_still_reads(document):
    cup, person = document.objects
    assert (cup.entropy, cup.accuracy, cup.mask.area, person.track) == (0.21, 0.884, 4, 1)
    summary = Summary.parse(FROZEN.read_bytes(), FROZEN)
    assert summary == Summary.of(document)
    assert (summary.accuracy, summary.entropy) == (None, 0.21)


def test_a_calibrated_answer_is_reviewed_by_its_accuracy_and_not_its_raw_risk(document):
    cup = document.without_object(2)
    assert Summary.of(cup).accuracy is None  # version 3 checked nothing
    cup = cup.with_object(cup.objects[0].model_copy(update={"checked": True}))
    assert cup.objects[0].risk < 0.1 and Summary.of(cup).risk == pytest.approx(1 - 0.884)


def test_the_estimates_lapse_with_the_risk(document):
    cup = document.objects[0]
    assert cup.model_copy(update={"state": "fixed", "risk": cup.risk}).accuracy == cup.accuracy
    edited = document.without_object(2).with_object(cup.model_copy(update={"risk": None}))
    written = json.loads(edited.model_dump_json())
    assert not {"entropy", "accuracy"} & set(written["objects"][0])


def test_the_queue_sorts_by_risk_or_by_entropy():
    summaries = {
        "old": Summary("draft", risk=0.5),
        "low": Summary("draft", risk=0.3, entropy=0.0),
        "high": Summary("flagged", risk=0.1, entropy=0.4),
        "done": Summary("accepted", risk=0.9, entropy=2.0),
    }
    assert review_queue(summaries) == ["old", "low", "high"]
    assert review_queue(summaries, "entropy") == ["high", "low", "old"]


def test_risk_is_worded_no_finer_than_it_is_known():
    assert risk_in_words(0.884) == "risk 10%"
    assert risk_in_words(0.74) == "risk 25%"
    assert risk_in_words(0.999) == "risk 5%"
