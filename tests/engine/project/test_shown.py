"""The stored mask that a correction was drawn across."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from embr_engine.project.document import Document
from embr_engine.tasks.masks.task import hints_for

FROZEN = (Path(__file__).parent / "version3_shown.json").read_text()


def test_only_the_cues_that_made_it_keep_to_it():
    document = Document.model_validate_json(FROZEN)
    assert hints_for(document, 1, "deep").shown[4:6, 3:5].all()
    assert hints_for(document, 1, "classic").shown is None


def test_it_must_lie_on_the_photo():
    with pytest.raises(ValidationError, match="outside the photo"):
        Document.model_validate_json(FROZEN.replace('"left":3', '"left":39'))
