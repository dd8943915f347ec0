import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.document import Document
from embr_engine.project.moved_photos import follow_photos
from embr_engine.project.objects import MaskObject, PoseObject, SceneObject, ShapeObject
from embr_engine.project.store import PhotoChangedError, Store

FROZEN = Path(__file__).parent / "version4"


@pytest.fixture
def store(tmp_path):
    (tmp_path / "embr-annotations").mkdir()
    shutil.copy(FROZEN / "a.png.json", tmp_path / "embr-annotations")
    shutil.copy(FROZEN / "a.png", tmp_path)
    return Store(tmp_path)


def test_version_4_reads_whole(store):
    file = store.open("a.png")
    assert [(item.kind, item.source, item.checked) for item in file.document.objects] == [
        ("mask", "person", True),
        ("pose", "import", False),
        ("scene", "model", False),
    ]
    assert [item.id for item in file.document.unreviewed] == [3]
    file.save(file.document)
    assert json.loads(file.path.read_bytes()) == json.loads((FROZEN / "a.png.json").read_bytes())


def test_its_stamp_still_knows_the_photo(store):
    store.photo_path("a.png").rename(photo := store.photo_path("b.png"))
    assert follow_photos(store, ["b.png"]).moved == [("a.png", "b.png")]
    Image.open(FROZEN / "a.png").save(photo, "JPEG", quality=85)
    assert len(store.open("b.png").document.objects) == 3
    Image.open(FROZEN / "a.png").rotate(180).save(photo)
    with pytest.raises(PhotoChangedError):
        store.open("b.png")


def test_marks_pins_and_imported_shapes_read_whole(store):
    frozen = FROZEN / "edited.json"
    shutil.copy(frozen, store.open("a.png").path)
    file = store.open("a.png")
    mask, pose = file.document.objects
    assert [mark.shape for mark in mask.marks] == ["stroke", "stroke", "polygon", "patch", "patch"]
    assert (mask.start.area, mask.shown.mask.area, mask.mask.area) == (25, 16, 36)
    assert (pose.pins, pose.outline.area) == ((1,), 150)
    assert pose.labelled == {"neck": (20, 5), "left_wrist": (18, 12)}
    file.save(file.document)
    assert json.loads(file.path.read_bytes()) == json.loads(frozen.read_bytes())


def read_whole(store, name):
    shutil.copy(FROZEN / name, store.document_path("a.png"))
    file = store.open("a.png")
    file.save(file.document)
    assert json.loads(file.path.read_bytes()) == json.loads((FROZEN / name).read_bytes())
    return file.document


def test_shapes_attributes_and_cards_read_whole(store):
    document = read_whole(store, "shapes.json")
    forms = [item.form for item in document.shapes]
    assert forms == ["box", "oriented_box", "polygon", "polyline", "point"]
    assert [len(card.masks) for card in document.find(1).cards] == [1, 2, 0]
    assert [item.id for item in document.unreviewed] == [1, 2]
    assert document.find(4).attributes == {"occluded": True, "note": "déjà vu", "tags": [1, 2.5]}
    assert (document.split, document.attributes) == ("val", {"weather": "rain"})
    assert (document.prelabel.objects, document.find(2).track, document.find(3).score) == (
        2,
        3,
        0.75,
    )


def test_a_photo_that_a_sample_vouched_for_reads_whole(store):
    document = read_whole(store, "by_sample.json")
    assert document.by_sample and document.prelabel.risk == 0.05


def test_a_person_who_faces_away_reads_whole(store):
    assert read_whole(store, "turned.json").poses[0].turned


def test_the_samples_hold_every_field():
    def names(value):
        parts = value.values() if isinstance(value, dict) else value
        own = set(value) if isinstance(value, dict) else set()
        return own.union(*(names(part) for part in parts if isinstance(part, dict | list)))

    frozen = names([json.loads(path.read_bytes()) for path in FROZEN.glob("*.json")])
    kinds = Document, MaskObject, ShapeObject, PoseObject, SceneObject, Skeleton
    assert {name for kind in kinds for name in kind.model_fields} <= frozen
