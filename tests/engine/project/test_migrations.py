"""Every version of the document that was ever written opens whole."""

import json
from pathlib import Path

import pytest

from embr_engine.project.document import Document

HERE = Path(__file__).parent
SOURCES = {
    "version1/a.png.json": ["import"],
    "version1_poses.json": ["import"],
    "version2_scene.json": ["person", "import"],
    "version3.json": ["person", "model"],
    "version3_shown.json": ["import"],
}


def holds(new, old):
    """Whether every old field is there with its value, at any depth."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    return new == old


@pytest.mark.parametrize(("name", "sources"), SOURCES.items())
def test_an_old_document_is_written_back_whole_in_the_newest_version(name, sources):
    old = json.loads((HERE / name).read_bytes())
    document = Document.model_validate_json((HERE / name).read_bytes())
    new = json.loads(document.model_dump_json())
    for before, after in zip(old.pop("objects"), new["objects"], strict=True):
        assert holds(after, before)
    assert (old | {"version": 4}).items() <= new.items()
    assert [item.source for item in document.objects] == sources
    assert Document.model_validate(new) == document


@pytest.mark.parametrize(
    ("status", "changes", "is_unreviewed"),
    [
        ("draft", {}, True),
        ("accepted", {}, False),
        ("draft", {"state": "fixed"}, False),
        ("draft", {"removed": [{"label": "sofa", "mask": {}}]}, False),
    ],
)
def test_an_old_pre_label_is_known_as_a_models(status, changes, is_unreviewed):
    scene = {"kind": "scene", "id": 1, "state": "picked", **changes}
    fields = {"version": 2, "width": 4, "height": 3, "status": status, "objects": [scene]}
    assert bool(Document.model_validate(fields).unreviewed) == is_unreviewed
