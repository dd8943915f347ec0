"""An export holds what people vouch for, says what it leaves out, and destroys nothing."""

import errno
import json
import os

import numpy as np
import pytest
import yaml
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues
from embr_engine.project.document import Prelabel
from embr_engine.project.marks import Stroke
from embr_engine.project.mask_settings import MaskSettings, record_mask_settings
from embr_engine.project.objects import (
    MaskObject,
    PoseObject,
    SceneObject,
    ShapeObject,
    StoredSegment,
)
from embr_engine.project.review import accept
from embr_engine.project.store import Store

MASK_FORMATS = ("coco", "voc", "labelme", "yolo")
SQUARE = PixelMask.from_array(np.ones((6, 6), bool), 2, 3)
GUESS = SceneObject(
    id=7,
    source="model",
    state="picked",
    pasted=(StoredSegment(label="cow", mask=SQUARE, score=0.5),),
)
BOX = MaskObject(id=8, label="crate", colour="#000000", source="import", box=(10, 8, 30, 22))


def drawn(label="dog", number=1):
    mask = PixelMask.from_array(np.ones((4, 4), bool), 35, 4 * number)
    return MaskObject(id=number, label=label, colour="#000000", mask=mask, state="picked")


def pose(source):
    blank = PoseObject.blank(9, "person", "#000000", BODY)
    points = tuple((float(n), 5.0) for n in range(len(blank.points)))
    return blank.model_copy(update={"points": points, "source": source, "risk": 0.25})


def put(store, key, *objects, status="draft"):
    file = store.open(key)
    file.save(file.document.model_copy(update={"objects": objects, "status": status}))


def coco(out, name="instances.json"):
    """Each exported photo's annotations."""
    content = json.loads((out / name).read_text())
    return {
        image["file_name"]: [a for a in content["annotations"] if a["image_id"] == image["id"]]
        for image in content["images"]
    }


def files(out):
    paths = (path for path in out.rglob("[!.]*") if path.is_file())
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def store(make_photos):
    store = Store(make_photos("a.png", "b.png", "c.png"))
    put(store, "a.png", drawn(), status="accepted")
    put(store, "b.png", drawn())
    return store


def test_flagged_and_unreviewed_photos_are_held_back_whole_and_counted(store, out):
    put(store, "b.png", drawn(), status="flagged")
    put(store, "c.png", GUESS, drawn())
    lines = export_annotations(store, "coco", out).lines()
    assert list(coco(out)) == ["a.png"]
    assert "Photos held back as flagged: 1." in lines
    assert "Photos held back for a machine label that nobody has reviewed: 1." in lines

    assert not export_annotations(store, "coco", out, include_unreviewed=True).held_back
    scores = {key: [a.get("score") for a in found] for key, found in coco(out).items()}
    assert scores == {"a.png": [None], "b.png": [None], "c.png": [0.5, None]}


def test_an_accepted_guess_is_exported_without_a_score(store, out):
    put(store, "c.png", GUESS)
    file = store.open("c.png")
    file.save(accept(file.document))
    export_annotations(store, "coco", out)
    (annotation,) = coco(out)["c.png"]
    assert annotation["area"] == 36 and "score" not in annotation


def test_a_models_box_is_held_back_until_it_is_accepted(store, out):
    fields = {"form": "box", "parts": (((1, 2), (9, 8)),), "label": "car", "colour": "#000000"}
    put(store, "c.png", ShapeObject(id=1, source="model", risk=0.2, **fields))
    export_annotations(store, "coco", out)
    assert "c.png" not in coco(out)
    export_annotations(store, "coco", out, include_unreviewed=True)
    assert coco(out)["c.png"][0]["score"] == 0.8
    put(store, "c.png", *accept(store.open("c.png").document).objects, drawn(number=2))
    export_annotations(store, "coco", out)  # a draft again, but the box was reviewed
    assert [each.get("score") for each in coco(out)["c.png"]] == [None, None]


@pytest.mark.parametrize("name", [*MASK_FORMATS, "yolo-boxes", "csv"])
def test_a_guess_that_a_photo_is_empty_is_held_back_until_it_is_accepted(store, out, name):
    file, guess = store.open("c.png"), Prelabel(model="m", objects=0, risk=0.4)
    file.save(file.document.model_copy(update={"status": "draft", "prelabel": guess}))
    report = export_annotations(store, name, out)
    assert report.photos == 2 and report.held_back
    file.save(accept(file.document))
    assert export_annotations(store, name, out).photos == 3


def test_the_counts_are_given_when_everything_is_held_back(make_photos, out):
    store = Store(make_photos("a.png", "b.png"))
    put(store, "a.png", GUESS)
    put(store, "b.png", GUESS)
    with pytest.raises(EmbrError, match=r"(?s)nobody has reviewed: 2\..*--include-unreviewed"):
        export_annotations(store, "voc", out)
    assert not out.exists()


def test_only_labels_of_the_formats_kind_hold_a_photo_back(make_photos, out):
    store = Store(make_photos("a.png", "b.png"))
    put(store, "a.png", drawn(), pose("model"))
    put(store, "b.png", GUESS, pose("person"))
    export_annotations(store, "coco", out)
    export_annotations(store, "coco-keypoints", out)
    assert (list(coco(out)), list(coco(out, "keypoints.json"))) == (["a.png"], ["b.png"])
    export_annotations(store, "coco-keypoints", out, include_unreviewed=True)
    assert [found[0].get("score") for found in coco(out, "keypoints.json").values()] == [0.75, None]


@pytest.mark.parametrize("solved", [{}, {"mask": SQUARE, "state": "picked"}])
def test_an_imported_box_stays_a_box_or_holds_its_photo_back(store, out, solved):
    put(store, "c.png", BOX.model_copy(update=solved))
    export_annotations(store, "coco", out)
    (box,) = coco(out)["c.png"]
    assert (box["bbox"], box["area"], box["segmentation"]) == ([10, 8, 20, 14], 280, [])
    export_annotations(store, "labelme", out)
    (shape,) = json.loads((out / "c.json").read_text())["shapes"]
    assert (shape["shape_type"], shape["points"]) == ("rectangle", [[10, 8], [30, 22]])
    for name in ("voc", "yolo"):
        report = export_annotations(store, name, out)
        assert (report.photos, report.held_back.total()) == (2, 1)


def test_a_data_set_of_only_boxes_goes_back_to_yolo_as_it_came(make_photos, tmp_path, out):
    store, row = Store(make_photos("a.png")), "0 0.500000 0.500000 0.500000 0.400000\n"
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "a.txt").write_text(row)
    import_annotations(store, tmp_path / "labels")
    assert store.open("a.png").document.objects[0].source == "import"
    export_annotations(store, "yolo", out)
    assert (out / "labels" / "a.txt").read_text() == row


def test_a_box_gets_its_mask_from_the_cues_of_its_folder_or_not_at_all(store, out, monkeypatch):
    picture = np.full((30, 40, 3), 20, np.uint8)
    picture[11:19, 14:26] = 240, 60, 40
    Image.fromarray(picture).save(store.photo_path("c.png"))
    put(store, "c.png", BOX)
    export_annotations(store, "coco", out, include_unreviewed=True)
    (annotation,) = coco(out)["c.png"]
    assert annotation["bbox"] == [14, 11, 12, 8] and annotation["segmentation"]["counts"]

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    record_mask_settings(store, MaskSettings(cues=DeepCues(sam="some/name")))
    (problem,) = export_annotations(store, "coco", out, include_unreviewed=True).problems
    assert "c.png needs deep cues" in problem and "c.png" not in coco(out)

    record_mask_settings(store, MaskSettings(cues=None, is_shipped=False))
    report = export_annotations(store, "coco", out, include_unreviewed=True)
    assert report.held_back.total() == 1 and "c.png" not in coco(out)


@pytest.mark.parametrize("everything", [False, True])
def test_a_mask_that_is_older_than_its_strokes_waits_for_the_window(store, out, everything):
    stroke = Stroke(ink="object", points=[(5, 5)], radius=2)
    put(store, "c.png", drawn().model_copy(update={"marks": (stroke,), "state": "pending"}))
    report = export_annotations(store, "coco", out, include_unreviewed=everything)
    assert "c.png" not in coco(out) and "opened in the window" in report.lines()[1]


@pytest.mark.parametrize("name", MASK_FORMATS)
def test_a_second_export_leaves_what_a_first_one_would(store, out, tmp_path, name):
    export_annotations(store, name, out)
    export_annotations(store, name, out, accepted_only=True)
    export_annotations(store, name, tmp_path / "fresh", accepted_only=True)
    assert files(out) == files(tmp_path / "fresh")


def test_an_edited_label_file_is_neither_replaced_nor_removed(store, out):
    export_annotations(store, "yolo", out)
    (out / "labels" / "b.txt").write_text("mine")
    put(store, "a.png", drawn("cat"), status="accepted")
    before = files(out)
    with pytest.raises(EmbrError, match=r"b\.txt was changed"):
        export_annotations(store, "yolo", out)
    assert files(out) == before
    report = export_annotations(store, "yolo", out, accepted_only=True)
    assert files(out)["labels/b.txt"] == b"mine" and "labels/b.txt" in report.lines()[-1]


def test_exported_copies_that_became_a_folder_of_photos_are_not_stale(store, out):
    export_annotations(store, "yolo", out)
    copies = Store(out / "images")
    put(copies, "a.png", drawn())
    export_annotations(copies, "yolo", out)
    assert {"images/a.png", "images/b.png"} <= set(files(out))


def test_a_second_export_at_once_is_refused_and_blocks_no_later_one(store, out):
    def meanwhile(done, total):
        with pytest.raises(EmbrError, match="Another EMBR is writing"):
            export_annotations(store, "voc", out)

    assert export_annotations(store, "yolo", out, progress=meanwhile).photos == 2
    assert [export_annotations(store, name, out).photos for name in ("voc", "yolo")] == [2, 2]


def test_voc_tells_of_the_objects_that_its_reserved_names_lose(store, out):
    put(store, "b.png", drawn("_background_"), drawn("__ignore__", 2))
    report = export_annotations(store, "voc", out)
    text = "\n".join(report.lines())
    assert report.objects == 1 and "mean 0.3333, lowest 0.0000" in text
    assert "class _background_, lost" in text and "class __ignore__, lost" in text


@pytest.mark.parametrize("name", MASK_FORMATS)
def test_a_class_name_is_kept_or_its_change_is_told(store, out, name):
    labels = ["a b", "a\nb", "a\x85b", " ", "__ignore__ ", "nul\0", "dog"]
    put(store, "b.png", *(drawn(label, n) for n, label in enumerate(labels[:-1], 1)))
    text = "\n".join(export_annotations(store, name, out).lines())
    if name == "voc":
        written = (out / "class_names.txt").read_text().splitlines()[1:]
    elif name == "yolo":
        written = list(yaml.safe_load((out / "data.yaml").read_bytes())["names"].values())
    elif name == "coco":
        written = [c["name"] for c in json.loads(files(out)["instances.json"])["categories"]]
    else:
        shapes = (json.loads(content)["shapes"] for content in files(out).values())
        written = [shape["label"] for each in shapes for shape in each]
    assert len(set(written) - {"__ignore__"}) == len(labels)
    assert all(label in written or f"renamed from {label!r}" in text for label in labels)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO])
def test_one_cause_of_failed_writes_is_reported_once(make_photos, out, tmp_path, monkeypatch, code):
    keys = [f"{number}.png" for number in range(5)]
    store, fresh = (Store(make_photos(*keys, folder=name)) for name in ("photos", "fresh"))
    for key in keys:
        put(store, key, drawn())
    export_annotations(store, "coco", tmp_path / "whole")

    def fail(*_):
        raise OSError(code, os.strerror(code))

    def break_disk(*_):
        monkeypatch.setattr(os, "fsync", fail)

    reports = [export_annotations(store, "yolo", out, progress=break_disk)]
    reports.append(import_annotations(fresh, tmp_path / "whole"))
    for report in reports:
        (problem,) = report.problems
        assert os.strerror(code) in problem
        assert report.photos == 0 and "IoU" not in " ".join(report.lines())


def test_labels_follow_a_renamed_photo_into_the_export(store, out):
    Image.new("RGB", (40, 30), "teal").save(store.photo_path("c.png"))
    put(store, "c.png", drawn())
    store.photo_path("c.png").rename(store.photo_path("d.png"))
    assert "c.png is now d.png" in export_annotations(store, "coco", out).lines()[-1]
    assert len(coco(out)["d.png"]) == 1


def test_an_import_takes_a_name_with_a_stray_space_for_the_class_and_says_so(
    store, make_photos, out
):
    put(store, "b.png", drawn("dog "))
    export_annotations(store, "labelme", out)
    fresh = Store(make_photos("a.png", "b.png", folder="fresh"))
    assert "from 'dog ' to 'dog'" in " ".join(import_annotations(fresh, out).lines())
    assert fresh.classes().names == ["dog"] and fresh.summary("b.png").labels == ("dog",)


def test_yolo_gets_a_photo_that_trainers_can_read_and_a_raw_file_is_listed(store, out):
    narrow_band = np.linspace(3000, 3200, 1200).reshape(30, 40).astype(np.uint16)
    Image.fromarray(narrow_band).save(store.photo_path("heat.tif"))
    store.photo_path("shot.cr2").write_bytes(b"raw")
    put(store, "heat.tif", drawn())
    report = export_annotations(store, "yolo", out)
    assert np.ptp(np.asarray(Image.open(out / "images" / "heat.png"))) > 200
    assert not report.problems and "shot.cr2" in report.lines()[-1]


def test_with_nothing_to_export_an_earlier_export_is_called_out_of_date(make_photos, tmp_path):
    store, out = Store(make_photos("a.png")), tmp_path / "out"
    put(store, "a.png", drawn(), status="accepted")
    export_annotations(store, "coco", out)
    put(store, "a.png", drawn(), status="flagged")
    with pytest.raises(EmbrError, match="out still holds an earlier export"):
        export_annotations(store, "coco", out, accepted_only=True)
    with pytest.raises(EmbrError) as refusal:
        export_annotations(store, "coco", tmp_path / "new", accepted_only=True)
    assert "earlier export" not in str(refusal.value)


def test_a_refused_export_tells_of_the_labels_that_it_has_moved(make_photos, tmp_path):
    store, out = Store(make_photos("a.png")), tmp_path / "out"
    put(store, "a.png", drawn())
    export_annotations(store, "coco", out)
    (store.folder / "a.png").rename(store.folder / "z.png")
    (out / "instances.json").write_text("{}")
    with pytest.raises(EmbrError, match=r"(?s)instances\.json was changed.*a\.png is now z\.png"):
        export_annotations(Store(store.folder), "coco", out)
