import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled
from embr_engine.folder.bulk_edit import edit_documents, undo_edit
from embr_engine.folder.class_edits import delete_class, recolour_class, rename_class
from embr_engine.folder.exporting import export_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.journal import JOURNAL_NAME
from embr_engine.project.objects import (
    MaskObject,
    PoseObject,
    SceneObject,
    ShapeObject,
    StoredSegment,
)
from embr_engine.project.opening import open_folder
from embr_engine.project.store import Store

KEYS = ["a.png", "b.png", "sub/c.png"]
CAT, DOG = "#e69f00", "#56b4e9"


def square(side):
    return PixelMask.from_array(np.ones((side, side), bool))


def mask(number, label, colour):
    return MaskObject(
        id=number, label=label, colour=colour, mask=square(4), state="fixed", source="import"
    )


@pytest.fixture
def store(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    store = Store(tmp_path / "photos")
    store.update_classes(lambda old: old.with_names(["cat", "dog", "cow"]))
    Store(store.folder / "sub").update_classes(lambda old: old.with_names(["cat"]))
    cats = (StoredSegment(label="cat", mask=square(2)),)
    objects = (
        mask(1, "cat", CAT),
        mask(2, "dog", DOG),
        ShapeObject(id=3, label="cat", colour=CAT, form="point", parts=(((1, 1),),)),
        PoseObject.blank(4, "cat", "#123456", Skeleton(joints=("nose",))),
        SceneObject(id=5, pinned=cats, removed=cats, pasted=cats, state="fixed"),
    )
    for shade, key in enumerate(KEYS):
        Image.new("L", (9, 9), 90 * shade).save(store.photo_path(key))
        change(store, key, objects=objects, status="accepted")
    return store


def change(store, key, **fields):
    file = store.open(key)
    file.save(file.document.model_copy(update=fields))


def files(store):
    return {path: path.read_bytes() for path in store.folder.rglob("*.json")}


def labels(store, key):
    return [item.label for item in store.open(key).document.objects]


def test_a_rename_reaches_every_kind_and_changes_nothing_else(store):
    store.photo_path("b.png").unlink()
    before = files(store)
    edit = rename_class(store, "cat", " lynx ")
    assert files(store) == {
        path: data.replace(b'"cat"', b'"lynx"') for path, data in before.items()
    }
    assert set(edit.summaries) == set(KEYS) and "cat" not in edit.summaries["a.png"].labels
    redo = undo_edit(store, edit)
    assert files(store) == before
    undo_edit(store, redo)
    assert store.classes().names == ["lynx", "dog", "cow"]


def test_a_merged_class_takes_the_others_colour_and_leaves_its_number_unused(store):
    rename_class(store, "cat", "dog")
    assert {item.colour for item in store.open("a.png").document.objects[:4]} == {DOG}
    assert [entry.name for entry in store.classes().numbered] == ["unused-0", "dog", "cow"]


def test_recolouring_spares_a_colour_of_the_objects_own(store):
    recolour_class(store, "cat", "#ffffff")
    colours = [item.colour for item in store.open("a.png").document.objects[:4]]
    assert colours == ["#ffffff", DOG, "#ffffff", "#123456"]
    assert store.classes().colour_of("cat") == "#ffffff"


def test_undoing_a_deletion_keeps_the_work_done_since(store):
    edit = delete_class(store, "cat")
    dog, scene = store.open("a.png").document.objects
    assert not (scene.pinned or scene.removed or scene.pasted)
    scene = scene.model_copy(update={"pasted": (StoredSegment(label="cow", mask=square(7)),)})
    change(store, "a.png", objects=(dog, scene, mask(3, "hen", DOG)), status="draft")
    store.update_classes(lambda old: old.with_names(["hen"]).changed("cow", key="F5"))
    undo_edit(store, edit)
    document, classes = store.open("a.png").document, store.classes()
    assert labels(store, "a.png") == ["cat", "dog", "cat", "cat", "scene", "hen"]
    assert [each.label for each in document.scene.pasted] == ["cat", "cow"]
    assert document.status == "draft"
    assert classes.names == ["cat", "dog", "cow", "hen"] and classes.find("cow").key == "F5"


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("model", "model", [("cat", 1)]),
        ("model", "person", [("hen", 1)]),
        ("person", "model", [("cat", 1)]),
        ("person", "person", [("cat", 1), ("hen", None)]),
    ],
)
def test_undoing_a_deletion_leaves_a_track_one_object(store, old, new, expected):
    def member(number, label, source):
        fields = {"track": 1, "source": source, "state": "picked"}
        return mask(number, label, DOG).model_copy(update=fields)

    change(store, "a.png", objects=(member(1, "cat", old),), status="draft")
    edit = delete_class(store, "cat")
    change(store, "a.png", objects=(member(1, "hen", new),), status="draft")
    undo_edit(store, edit)
    assert [(item.label, item.track) for item in store.open("a.png").document.objects] == expected


def test_what_comes_back_to_an_accepted_photo_is_fixed_like_the_rest(store):
    picked = mask(1, "cat", DOG).model_copy(update={"state": "picked"})
    change(store, "a.png", objects=(picked,), status="draft")
    edit = delete_class(store, "cat")
    fixed = mask(2, "dog", DOG).model_copy(update={"state": "fixed"})
    change(store, "a.png", objects=(fixed,), status="accepted")
    undo_edit(store, edit)
    document = store.open("a.png").document
    assert (document.status, [item.state for item in document.objects]) == (
        "accepted",
        ["fixed"] * 2,
    )


def test_undoing_a_merge_parts_objects_that_were_edited_since(store):
    edit = rename_class(store, "cat", "dog")
    first, second, *_ = store.open("a.png").document.objects
    change(store, "a.png", objects=(first.model_copy(update={"mask": square(6)}), second))
    undo_edit(store, edit)
    assert labels(store, "a.png") == ["cat", "dog"]
    assert store.open("a.png").document.objects[0].mask == square(6)


def dog_number(store, kind, out):
    export_annotations(store, kind, out)
    if kind == "coco":
        categories = json.loads((out / "instances.json").read_text())["categories"]
        return next(each["id"] for each in categories if each["name"] == "dog")
    if kind == "voc":
        return Image.open(out / "SegmentationClass/a.png").getpixel((3, 3))
    return int(next(out.glob("labels/**/a.txt")).read_text().split()[0])


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo"])
def test_deleting_a_class_leaves_the_others_numbers_in_exports(store, tmp_path, kind):
    for key in KEYS:
        change(store, key, objects=(mask(2, "dog", DOG),))
    before = dog_number(store, kind, tmp_path / "before")
    delete_class(store, "cat")
    assert dog_number(store, kind, tmp_path / "after") == before == 1 + (kind != "yolo")


class Crash(BaseException):
    pass


def stopping(error, written):
    def progress(done=0, total=0, stage=""):
        if stage == "Saving" and done == written:
            raise error

    return progress


@pytest.mark.parametrize("written", [0, 1, 4])
def test_stopping_changes_nothing(store, written):
    before = files(store)
    with pytest.raises(Cancelled):
        delete_class(store, "cat", stopping(Cancelled, written))
    assert files(store) == before and not store.find_kept(JOURNAL_NAME)


@pytest.mark.parametrize("opened", ["", "sub", ".."])
def test_a_crash_is_rolled_back_whichever_folder_is_opened(store, opened):
    before = files(store)
    with pytest.raises(Crash):
        rename_class(store, "cat", "lynx", stopping(Crash, 4))
    assert files(store) != before
    assert "was cut short" in open_folder(Store(store.folder / opened)).notes()[0]
    assert files(store) == before and not open_folder(store).notes()


def test_the_frozen_journal_is_rolled_back(store):
    frozen = Path(__file__).parents[1] / "project/version1" / JOURNAL_NAME
    shutil.copy(frozen, store.place_to_keep(JOURNAL_NAME))
    store.update_classes(lambda old: old.changed("cat", name="lynx"))
    open_folder(store)
    assert store.classes().names == ["cat", "dog", "cow"]


def test_a_damaged_journal_is_named(store):
    store.place_to_keep(JOURNAL_NAME).write_bytes(b"PK")
    with pytest.raises(EmbrError, match=f"{JOURNAL_NAME} is damaged"):
        open_folder(store)


def test_an_edit_from_elsewhere_stops_it_all_and_is_kept(store):
    def meddle(done=0, total=0, stage=""):
        if stage == "Saving" and done == 3:
            change(store, "sub/c.png", status="flagged")

    with pytest.raises(EmbrError, match="Nothing was changed"):
        rename_class(store, "cat", "lynx", meddle)
    assert all(labels(store, key)[0] == "cat" for key in KEYS)
    assert store.summary("sub/c.png").status == "flagged"


def test_a_new_document_goes_with_the_undo_and_a_damaged_one_is_left_out(store):
    Image.new("L", (9, 9)).save(store.photo_path("d.png"))
    store.document_path("a.png").write_text("{")
    edit = edit_documents(
        store, ["a.png", "d.png"], lambda _, old: old.model_copy(update={"split": "val"})
    )
    assert store.open("d.png").document.split == "val" and "damaged" in edit.problems[0]
    undo_edit(store, edit)
    assert not store.document_path("d.png").exists()
