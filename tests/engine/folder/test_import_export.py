import json

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.formats.exchange import instances_of
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.marks import Polygon
from embr_engine.project.objects import MaskObject
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store

MASK_FORMATS = ("coco", "voc", "labelme", "yolo")
KEYS = ["a.jpg", "a.png", "día 2/写真.png"]
RING_AND_PIECE = np.zeros((30, 40), bool)
RING_AND_PIECE[:10, :10] = RING_AND_PIECE[25:, 36:] = True
RING_AND_PIECE[3:7, 3:7] = False


def thing(number, label, pixels, left=0, top=0, **fields):
    mask = PixelMask.from_array(pixels, left, top)
    return MaskObject(id=number, label=label, colour="#000000", mask=mask, state="fixed", **fields)


def put(store, key, *objects, status="draft"):
    file = store.open(key)
    file.save(file.document.model_copy(update={"objects": objects, "status": status}))


def content(store, key):
    return [(item.label, item.mask) for item in instances_of(store.open(key).document)]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def store(make_photos):
    store = Store(make_photos(*KEYS, "empty.png", "untouched.png"))
    for top, key in enumerate(KEYS):
        block = thing(2, "no: 犬", np.ones((4, 5), bool), 20, top, crowd=True)
        put(store, key, thing(1, "<b>ring", RING_AND_PIECE), block)
    put(store, "empty.png", status="accepted")
    return store


@pytest.fixture
def exported(store, tmp_path):
    export_annotations(store, "coco", tmp_path / "out")
    return tmp_path / "out" / "instances.json"


@pytest.mark.parametrize("format_name", MASK_FORMATS)
def test_holes_pieces_and_names_come_back(store, make_photos, tmp_path, format_name):
    before = snapshot(store.folder)
    report = export_annotations(store, format_name, tmp_path / "out")
    assert (report.photos, report.objects, report.problems) == (4, 6, [])
    assert snapshot(store.folder) == before

    fresh = Store(make_photos(*KEYS, "empty.png", "untouched.png", folder="fresh"))
    assert not import_annotations(fresh, tmp_path / "out").problems
    assert [content(fresh, key) for key in KEYS] == [content(store, key) for key in KEYS]
    assert [fresh.summary(key).status for key in ("empty.png", "untouched.png")] == ["draft", "new"]
    block = instances_of(fresh.open("a.jpg").document)[1]
    assert (block.state, block.start) == ("fixed", block.mask)
    assert block.crowd != ("Crowd flags lost: 3." in report.lines())


def test_an_overlap_is_measured_where_it_is_lost(make_photos, tmp_path):
    store, square = Store(make_photos("a.png")), np.ones((10, 10), bool)
    put(store, "a.png", thing(1, "back", square), thing(2, "front", square, left=6))
    report = export_annotations(store, "voc", tmp_path / "out")
    assert "mean 0.8000, lowest 0.6000 (back in a.png)" in report.lines()[1]
    classes = np.asarray(Image.open(tmp_path / "out" / "SegmentationClass" / "a.png"))
    assert classes[0, :17].tolist() == [1] * 6 + [2] * 10 + [0]


def test_importing_twice_changes_nothing(store, exported):
    before = snapshot(store.folder)
    for existing in ("skip", "add", "replace"):
        report = import_annotations(store, exported, existing)
        assert (report.objects, report.problems) == (0, [])
    assert snapshot(store.folder) == before


def test_an_import_replaces_work_only_when_told_and_keeps_a_copy(store, exported):
    put(store, "a.png", thing(9, "mine", np.ones((2, 2), bool)), status="accepted")
    mine = store.document_path("a.png").read_bytes()
    report = import_annotations(store, exported)
    assert report.skipped == 1 and "a.png was skipped" in report.problems[0]
    assert store.document_path("a.png").read_bytes() == mine

    import_annotations(store, exported, "add")
    assert store.summary("a.png").labels == ("mine", "<b>ring", "no: 犬")
    added = store.document_path("a.png").read_bytes()
    import_annotations(store, exported, "replace")
    assert store.summary("a.png").labels == ("<b>ring", "no: 犬")
    assert [path.read_bytes() for path in store.folder.rglob("a.png.replaced-*")] == [added]


def test_a_damaged_document_or_photo_stops_only_itself(store, exported, tmp_path):
    store.document_path("a.jpg").write_text("{")
    store.photo_path("a.png").write_text("no photo")
    store.photo_path("untouched.png").unlink()  # a copy of a.png, to which its labels would move
    for report in (
        import_annotations(store, exported, "replace"),
        export_annotations(store, "coco", tmp_path / "out"),
    ):
        assert [
            "a.jpg.json is damaged" in p or "a.png is damaged" in p for p in report.problems
        ] == [True] * 2
    assert store.document_path("a.jpg").read_text() == "{"
    assert len(json.loads(exported.read_text())["images"]) == 2


def test_accepted_only_and_nothing_to_export(store, exported, make_photos, tmp_path):
    export_annotations(store, "coco", exported.parent, accepted_only=True)
    assert [image["file_name"] for image in json.loads(exported.read_text())["images"]] == [
        "empty.png"
    ]
    with pytest.raises(EmbrError, match="no annotated photos"):
        export_annotations(Store(make_photos("a.png", folder="bare")), "coco", tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_an_export_overwrites_only_its_own_files_and_is_not_taken_for_photos(store):
    keys = find_photos(store.folder)
    for format_name in [*MASK_FORMATS, *MASK_FORMATS]:
        assert not export_annotations(store, format_name, store.folder).problems
    assert find_photos(store.folder) == keys

    theirs = store.folder / "theirs" / "SegmentationClass" / "empty.png"
    theirs.parent.mkdir(parents=True)
    Image.new("L", (4, 4)).save(theirs)
    before = snapshot(store.folder)
    with pytest.raises(EmbrError, match=r"SegmentationClass/empty\.png"):
        export_annotations(store, "voc", store.folder / "theirs")
    assert snapshot(store.folder) == before


def test_a_pending_object_gets_its_mask_and_an_empty_one_is_reported(make_photos, tmp_path):
    store = Store(make_photos("a.png"))
    polygon = Polygon(ink="exact_in", points=[(0, 0), (4, 0), (4, 4), (0, 4)])
    blank = MaskObject(id=1, label="a", colour="#000000")
    put(store, "a.png", blank, blank.model_copy(update={"id": 2, "marks": (polygon,)}))
    report = export_annotations(store, "coco", tmp_path / "out")
    (annotation,) = json.loads((tmp_path / "out" / "instances.json").read_text())["annotations"]
    assert (annotation["area"], annotation["bbox"]) == (25, [0, 0, 5, 5])
    assert "Objects left out because they cover no pixel: 1." in report.lines()


def test_cancelling_leaves_whole_files(store, exported, make_photos):
    before, steps = snapshot(exported.parent), []

    def cancel(*step):
        steps.append(step)
        if len(steps) > 1:
            raise Cancelled

    report = export_annotations(store, "coco", exported.parent, progress=cancel)
    assert report.cancelled and report.photos == 0 and snapshot(exported.parent) == before

    steps.clear()
    fresh = Store(make_photos(*KEYS, "empty.png", folder="fresh"))
    report = import_annotations(fresh, exported, progress=cancel)
    assert report.cancelled and report.photos == 1 and steps == [(0, 4), (1, 4)]
