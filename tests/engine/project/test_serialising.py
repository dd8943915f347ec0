from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.project.serialising import Serialiser

MASK = PixelMask.from_array(np.ones((9, 9), bool))
OBJECTS = tuple(
    MaskObject(id=n, label='"objects":[]', colour="#112233", mask=MASK) for n in range(70)
)


def test_each_version_is_written_as_pydantic_would():
    sample = Path(__file__).with_name("version4") / "a.png.json"
    crowded = Document(width=20, height=20, objects=OBJECTS, attributes={"objects": []})
    edited = crowded.without_object(3).with_object(OBJECTS[5].model_copy(update={"label": "é"}))
    serialiser = Serialiser()
    for document in Document.model_validate_json(sample.read_bytes()), crowded, edited, crowded:
        assert serialiser.dump(document) == document.model_dump_json().encode()


@pytest.mark.parametrize(
    "fault",
    [
        {"width": 5},
        {"status": "lost"},
        {"objects": (*OBJECTS, OBJECTS[0])},
        {"objects": (*OBJECTS[1:], OBJECTS[0].model_copy(update={"colour": "red"}))},
    ],
)
def test_a_fault_is_refused_whatever_was_written_before(fault):
    document, serialiser = Document(width=20, height=20, objects=OBJECTS), Serialiser()
    serialiser.dump(document)
    with pytest.raises(ValidationError):
        serialiser.dump(document.model_copy(update=fault))
