import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.classes import PALETTE, ClassList, read_class_names
from embr_engine.project.store import Store


@pytest.mark.parametrize(
    "text",
    [
        "cat\npotted plant\n犬",
        "\ufeffcat\r\n\r\n potted plant \r\n犬\r\ncat\r\n",
        "__ignore__\r_background_\rcat\rpotted plant\r犬\r",
    ],
)
def test_class_files_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_class_names(tmp_path / "labels.txt") == ["cat", "potted plant", "犬"]


@pytest.mark.parametrize(
    ("data", "message"),
    [("café".encode("cp1252"), "not UTF-8"), ("a".encode("utf-16-le"), "not UTF-8"), (b"\n", "no")],
)
def test_a_file_of_no_classes_is_refused(tmp_path, data, message):
    (tmp_path / "labels.txt").write_bytes(data)
    with pytest.raises(EmbrError, match=rf"labels\.txt \w+ {message}"):
        read_class_names(tmp_path / "labels.txt")


def test_new_classes_keep_the_order_and_get_their_own_colours():
    classes = ClassList().with_names(["b", "a"]).with_names(["a", "c", "c"])
    assert classes.names == ["b", "a", "c"]
    assert tuple(map(classes.colour_of, "bacd")) == PALETTE[:4]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("cat ", "cat"),
        ("\u200bcat\u00a0", "cat"),
        ("cafe\u0301", "café"),
        ("café\0", "café"),
        ("\x1b[31mcat\x1b[0m\x07", "cat"),
        ("\u202ecat", "cat"),
        ("cow", " cow"),  # as an earlier version stored it
        ("dog ", "dog "),
        (" dog", "dog"),
        ("Cat", "Cat"),
        (" tea \t cup", "tea cup"),
    ],
)
def test_names_that_look_the_same_are_one_class(name, meant):
    classes = ClassList().with_names(["cat", "café", " cow", "dog ", "dog"])
    assert classes.spelling(name) == meant


@pytest.mark.parametrize("blank", ["", " ", "\0"])
def test_an_imported_class_without_a_name_is_given_one(tmp_path, blank):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": blank}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    report = import_annotations(store := Store(tmp_path), tmp_path / "coco.json")
    assert [item.label for item in store.open("a.png").document.objects] == ["unnamed"]
    assert store.classes().names == ["unnamed"]
    assert any("to 'unnamed'" in line for line in report.lines())


@pytest.mark.parametrize("version", [1, 2])
def test_every_version_of_the_list_opens(tmp_path, version):
    frozen = Path(__file__).with_name(f"version{version}") / "classes.json"
    (tmp_path / "embr-annotations").mkdir()
    shutil.copy(frozen, tmp_path / "embr-annotations")
    classes = Store(tmp_path).classes()
    cat = classes.find("chat café")
    assert (cat.colour, cat.coco_id, cat.key) == ("#e69f00", 17, "Shift+1")
    if version == 2:
        assert [entry.name for entry in classes.numbered] == ["chat café", "unused-1", "dog"]
        assert cat.imported == {"yolo": '{"number": 4}'} and not classes.find("dog").key
        assert classes.skeleton_of("dog").sides == ["middle", "left", "right"]
    Store(tmp_path).update_classes(lambda old: old)
    assert Store(tmp_path).classes() == classes


def test_deleting_and_adding_classes_changes_no_colour_key_or_number():
    first = ClassList().with_names("abc")
    later = first.without(["a"]).with_names("d")
    assert later.numbered[1:3] == first.numbered[1:] and later.names == list("bcd")
    assert (later.find("d").colour, later.find("d").key) == (PALETTE[3], "Shift+1")
    assert [entry.name for entry in later.with_names("a").numbered] == list("abcd")
    assert first.without("bc") == ClassList().with_names("a")


def test_a_deleted_class_comes_back_without_its_skeleton():
    classes = ClassList().with_names("ab").changed("a", skeleton=BODY).without(["a"])
    assert classes.with_names("a").names == list("ab")
    assert classes.with_names("a").skeleton_of("a") is None


def test_a_key_belongs_to_one_class():
    classes = ClassList().with_names("ab").changed("b", key="Shift+1")
    assert [entry.key for entry in classes.classes] == ["", "Shift+1"]
