import errno
import json
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import platformdirs
import pytest
from PIL import Image

from benchmarks.soak.crash import kill_repeatedly
from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project import photo_stamp
from embr_engine.project.classes import LabelClass
from embr_engine.project.marks import rasterise
from embr_engine.project.objects import MaskObject
from embr_engine.project.places import remember_place, remembered_places, suggested_place
from embr_engine.project.scan import EXPORT_LIST, exported_files
from embr_engine.project.store import ConflictError, Store, UnreadableError
from embr_engine.project.summary import Summary

FROZEN = Path(__file__).parent / "version1"


def add(file, label):
    item = MaskObject(id=file.document.next_id(), label=label, colour="#000000")
    file.save(file.document.with_object(item))


def labels(store, key):
    return [item.label for item in store.open(key).document.objects]


@pytest.fixture
def frozen(make_photos):
    folder = make_photos("a.png")
    shutil.copytree(FROZEN, folder / "embr-annotations")
    return Store(folder)


def test_version_1_still_reads(frozen, tmp_path):
    document = frozen.open("a.png").document
    (item,) = document.objects
    ring = np.zeros((30, 40), bool)
    ring[5:15, 10:30], ring[8:10, 12:14] = True, False
    assert np.array_equal(item.mask.to_array(document.shape), ring) and item.start == item.mask
    assert (item.id, item.crowd, item.hidden, item.box) == (3, True, True, (8, 3, 32, 17))
    assert rasterise(item.marks, document.shape)[[10, 8, 25], [22, 12, 1]].tolist() == [1, 4, 2]
    assert frozen.summary("a.png") == Summary("accepted", 0.125, ("chat café",), coco_id=77)
    assert frozen.classes().classes == (
        LabelClass(
            name="chat café", colour="#e69f00", coco_id=17, supercategory="animal", key="Shift+1"
        ),
    )

    shutil.copy(FROZEN / "export.json", tmp_path / EXPORT_LIST)
    assert exported_files(tmp_path) == {"SegmentationClass/café.png"}
    shutil.copytree(FROZEN, platformdirs.user_config_path())
    assert remembered_places() == {Path("/media/disc/café"): Path("/my notes/labels")}


def test_looking_creates_nothing(make_photos):
    store = Store(make_photos("a.png"))
    assert store.open("a.png").document.shape == (30, 40)
    assert store.summary("a.png") == Summary() and store.classes().names == []
    assert store.is_writable and os.listdir(store.folder) == ["a.png"]  # noqa: PTH208


def test_work_is_found_by_name_from_any_folder_and_after_a_move(make_photos, tmp_path):
    keys = ["día/a.jpg", "día/a.png", "a.jpg"]
    folder = make_photos(*keys)
    for key in keys:
        add(Store(folder).open(key), key)
    moved = folder.rename(tmp_path / "写真")
    assert [labels(Store(moved), key) for key in keys] == [[key] for key in keys]
    assert labels(Store(moved / "día"), "a.png") == ["día/a.png"]
    assert labels(Store(tmp_path), "写真/día/a.jpg") == ["día/a.jpg"]


def test_a_folder_that_moves_while_open_is_not_made_again(make_photos, tmp_path):
    folder = make_photos("a.png")
    file = Store(folder).open("a.png")
    folder.rename(tmp_path / "moved")
    with pytest.raises(EmbrError, match="moved or disconnected"):
        add(file, "cat")
    assert not folder.exists()


def test_two_windows_cannot_overwrite_each_other(make_photos):
    store = Store(make_photos("a.png"))
    first, second = store.open("a.png"), store.open("a.png")
    add(first, "first")
    with pytest.raises(ConflictError):
        add(second, "second")
    copies = {second.save_copy(first.document) for _ in range(2)}
    assert [json.loads(copy.read_text())["objects"][0]["label"] for copy in copies] == ["first"] * 2
    add(first, "again")
    assert labels(store, "a.png") == ["first", "again"]


def test_racing_writers_lose_no_edit_that_they_were_told_is_saved(make_photos):
    folder = make_photos("a.png")

    def attempt(number):
        Store(folder).update_classes(lambda classes: classes.with_names([str(number)]))
        try:
            add(Store(folder).open("a.png"), str(number))
        except ConflictError:
            return None
        return str(number)

    with ThreadPoolExecutor(4) as pool:
        saved = set(pool.map(attempt, range(40))) - {None}
    assert set(labels(Store(folder), "a.png")) == saved != set()
    assert len(Store(folder).classes().names) == 40


def test_a_failed_write_changes_nothing_and_can_be_retried(make_photos, monkeypatch):
    store = Store(make_photos("a.png"))
    file = store.open("a.png")
    add(file, "kept")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(EmbrError, match="No space left"):
        patch.setattr(os, "fsync", full)
        add(file, "late")
    assert labels(store, "a.png") == ["kept"] and not list(store.folder.rglob("*.tmp"))
    add(file, "late")
    assert labels(store, "a.png") == ["kept", "late"]


def test_a_document_that_could_not_be_read_back_is_not_written(frozen):
    file = frozen.open("a.png")
    outside = PixelMask.from_array(np.ones((5, 5), bool), left=38)
    broken = file.document.objects[0].model_copy(update={"mask": outside})
    with pytest.raises(EmbrError, match="outside the photo"):
        file.save(file.document.with_object(broken))
    assert file.path.read_bytes() == (FROZEN / "a.png.json").read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:90], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "{}", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace('"version":1', '"version":99,"more":0'), "newer EMBR"),
        (lambda text: text.replace('"width":40', '"width":80'), "now 40×30.*made at 80×30"),
        (lambda text: text.replace('"left":10', '"left":30'), "outside the photo"),
        (lambda text: text.replace('"top":25', '"top":29'), "outside the photo"),
        (lambda text: text.replace('"counts":"06"', '"counts":"05"'), "do not add up"),
        (lambda text: text.replace('"counts":"06"', '"counts":"é"'), "not COCO's"),
        (
            lambda text: text.replace(
                '"objects":[', '"objects":[{"kind":"mask","id":3,"label":"","colour":"#000000"},'
            ),
            "same id",
        ),
    ],
)
def test_an_unreadable_document_is_reported_and_kept(frozen, spoil, message):
    opened_earlier = frozen.open("a.png")
    path = opened_earlier.path
    spoilt = spoil(path.read_text("utf-8")).encode()
    path.write_bytes(spoilt)
    with pytest.raises(UnreadableError, match=message):
        frozen.open("a.png")
    with pytest.raises(ConflictError):
        add(opened_earlier, "cat")

    kept = frozen.set_aside("a.png")
    add(frozen.open("a.png"), "fresh")
    assert kept.read_bytes() == spoilt and labels(frozen, "a.png") == ["fresh"]


def test_a_damaged_document_or_class_list_shows_its_problem(frozen):
    for path in (frozen.folder / "embr-annotations").iterdir():
        path.write_text("{")
    assert "a.png.json is damaged" in frozen.summary("a.png").problem
    with pytest.raises(UnreadableError, match=r"classes\.json is damaged"):
        frozen.update_classes(lambda classes: classes)


def test_another_place_is_remembered_for_every_folder_around(make_photos, tmp_path):
    folder = make_photos("old.png", "sub/a.png")
    add(Store(folder).open("old.png"), "beside")
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}
    remember_place(folder, suggested_place(folder))

    store = Store(folder)
    add(store.open("sub/a.png"), "elsewhere")
    add(store.open("old.png"), "more")
    assert labels(Store(folder / "sub"), "a.png") == ["elsewhere"]
    assert labels(Store(tmp_path), "photos/old.png") == ["beside", "more"]
    assert {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()} == before
    with pytest.raises(EmbrError, match="holds the annotations of"):
        remember_place(make_photos("a.png", folder="other"), suggested_place(folder))


def test_a_folder_that_cannot_take_annotations_says_so(make_photos, tmp_path):
    folder = make_photos("a.png")
    (folder / "embr-annotations").touch()
    assert not Store(folder).is_writable and Store(folder, tmp_path / "new" / "place").is_writable
    with pytest.raises(EmbrError, match="Cannot save"):
        add(Store(folder).open("a.png"), "cat")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_saves_where_its_parent_has(tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    add(file := Store(tmp_path).open("a.png"), "cat")
    (child := multiprocessing.get_context("fork").Process(target=add, args=(file, "dog"))).start()
    child.join()
    assert [item.label for item in Store(tmp_path).open("a.png").document.objects] == ["cat", "dog"]


def test_a_photo_is_read_once_until_it_changes(tmp_path, monkeypatch):
    Image.new("RGB", (40, 30)).save(photo := tmp_path / "a.png")
    file = (store := Store(tmp_path)).open("a.png")
    file.save(file.document.model_copy(update={"status": "accepted"}))
    monkeypatch.setattr(photo_stamp.FileState, "is_settled", True)
    store.open("a.png")
    with monkeypatch.context() as patch:
        for name in ("image_size", "photo_digest"):
            patch.delattr(photo_stamp, name)
        assert store.open("a.png").document.status == "accepted"
    Image.new("RGB", (40, 30), "white").save(photo)
    with pytest.raises(EmbrError, match="was replaced"):
        store.open("a.png")


def test_a_killed_editor_loses_at_most_its_last_edit(tmp_path):
    outcome = kill_repeatedly(tmp_path, kills=8)
    assert outcome.unreadable == 0 and outcome.most_missing <= 1 and outcome.edits > 8
