import json
from pathlib import Path

import numpy as np
import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.formats.exchange import instances_of
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, SceneObject, StoredSegment
from embr_engine.project.store import Store, UnreadableError
from embr_engine.project.summary import Summary
from embr_engine.tasks.scenes.examples import accepted_examples
from embr_engine.tasks.scenes.task import edits_of

MASK_FORMATS = ("coco", "voc", "labelme", "yolo")
HERE = Path(__file__).parent
SHAPE = 30, 40
AREAS = [("dog", 16 * 18 - 2 * 10), ("chat café", 100), ("collar", 24)]  # in the frozen sample


def box(top, bottom, left, right):
    return PixelMask.from_array(np.ones((bottom - top, right - left), bool), left, top)


def areas(instances):
    return [(item.label, item.mask.area) for item in instances]


def store_with(folder, text):
    store = Store(folder)
    store.document_path("a.png").parent.mkdir(exist_ok=True)
    store.document_path("a.png").write_text(text, "utf-8")
    return store


def guess(**fields):
    pasted = (StoredSegment(label="cow", mask=box(0, 9, 0, 9), score=0.5),)
    scene = SceneObject(**{"id": 1, "state": "picked", "pasted": pasted, **fields})
    return Document(width=40, height=30, status="draft", objects=(scene,))


@pytest.fixture
def frozen(make_photos):
    return store_with(make_photos("a.png"), (HERE / "version2_scene.json").read_text("utf-8"))


def test_version_2_still_reads(frozen):
    document = frozen.open("a.png").document
    scene = document.scene
    assert (scene.cues, scene.pasted[0].score, document.masks[0].cues) == ("deep", 0.75, "classic")
    assert scene.removed == (StoredSegment(label="sofa", mask=box(20, 30, 0, 10), score=0.4),)
    assert areas(instances_of(document)) == AREAS
    assert frozen.summary("a.png") == Summary.of(document)
    summary = frozen.summary("a.png")
    assert (summary.risk, summary.labels) == (0.25, ("dog", "chat café", "collar"))
    (example,) = accepted_examples(frozen).examples
    assert areas(example.objects) == AREAS


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda objects: objects[0]["pasted"][0]["mask"].update(left=35), "outside the photo"),
        (lambda objects: objects.append({**objects[0], "id": 7}), "more than one scene"),
    ],
)
def test_a_damaged_scene_is_refused(frozen, damage, cause):
    content = json.loads(frozen.document_path("a.png").read_bytes())
    damage(content["objects"])
    with pytest.raises(UnreadableError, match=cause):
        store_with(frozen.folder, json.dumps(content)).open("a.png")


def test_an_object_drawn_over_a_segment_takes_its_place():
    pin = StoredSegment(label="pig", mask=box(20, 30, 20, 30))
    document = guess(pinned=(pin,))
    for number, mask in enumerate((box(0, 8, 0, 8), box(21, 30, 21, 30)), 2):
        item = MaskObject(id=number, label="drawn", colour="#000000", mask=mask)
        document = document.with_object(item)
    assert areas(instances_of(document)) == areas(edits_of(document).pinned)
    assert areas(instances_of(document)) == [("drawn", 64), ("drawn", 81)]


@pytest.mark.parametrize("name", MASK_FORMATS)
def test_every_export_has_the_segments(frozen, make_photos, tmp_path, name):
    report = export_annotations(frozen, name, tmp_path / "out")
    assert (report.objects, report.problems) == (3, [])
    copy = Store(make_photos("a.png", folder="copy"))
    import_annotations(copy, tmp_path / "out")
    sent, received = (instances_of(store.open("a.png").document) for store in (frozen, copy))
    assert [item.label for item in received] == [item.label for item in sent]
    assert min(a.mask.iou(b.mask) for a, b in zip(sent, received, strict=True)) > 0.9


def test_an_import_replaces_a_guess_but_no_edit(frozen, make_photos, tmp_path):
    export_annotations(frozen, "coco", tmp_path / "out")
    assert import_annotations(frozen, tmp_path / "out", "add").objects == 0
    edited = guess(removed=(StoredSegment(label="pig", mask=box(20, 30, 20, 30)),))
    for document, expected in ((guess(), AREAS), (edited, [("cow", 81)])):
        store = store_with(make_photos("a.png", folder="copy"), document.model_dump_json())
        import_annotations(store, tmp_path / "out")
        assert areas(instances_of(store.open("a.png").document)) == expected


def test_a_scene_that_a_crash_left_pending_waits_for_the_window(make_photos, tmp_path):
    pending = guess(state="pending").model_copy(update={"status": "accepted"})
    store = store_with(make_photos("a.png"), pending.model_dump_json())
    with pytest.raises(EmbrError, match=r"until they are opened in the window.*: 1"):
        export_annotations(store, "coco", tmp_path / "out", include_unreviewed=True)
    found = accepted_examples(store)
    assert not found.examples and "a.png was left out" in found.notes[0]
