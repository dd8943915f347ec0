import json
import threading

import pytest
from PIL import Image

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_gui.commands import opening


@pytest.fixture
def labelled(tmp_path, picture, disc):
    (photos := tmp_path / "own").mkdir()
    picture.save(photos / "a.png")
    picture.reduce(2).save(photos / "b.png")
    file, mask = Store(photos).open("a.png"), PixelMask.from_array(disc)
    cup = MaskObject(id=1, label="cup", colour="#e69f00", start=mask, mask=mask, state="fixed")
    file.save(file.document.with_object(cup).model_copy(update={"status": "draft"}))
    return photos


@pytest.mark.parametrize("opened", ["", "0.png"])
def test_a_renamed_photo_shows_its_labels_and_the_user_is_told(launch, labelled, opened):
    (labelled / "a.png").rename(labelled / "0.png")
    user = launch(labelled / opened)
    assert user.mask.any() and "a.png is now 0.png, and keeps its labels." in user.notices


def test_labels_without_a_photo_are_listed_until_set_aside(launch, labelled):
    (labelled / "a.png").unlink()
    (labelled / "b.nef").touch()
    user = launch(labelled)
    assert "Labels that have no photo: a.png." in user.notices
    assert "b.nef is a camera RAW file" in user.notices
    user.take_offer("Set aside the labels without a photo")
    assert len(list(labelled.rglob("a.png.set-aside-*.json"))) == 1
    assert "no photo" not in launch(labelled).notices


@pytest.mark.parametrize(("offer", "objects"), [("Keep the labels", 1), ("Set them aside", 0)])
def test_the_user_decides_on_the_labels_of_a_turned_photo(
    launch, labelled, picture, offer, objects
):
    picture.transpose(Image.Transpose.ROTATE_180).save(labelled / "a.png")
    user = launch(labelled)
    assert "a.png was replaced, rotated or edited" in user.notices and not user.editor.objects
    user.take_offer(offer)
    assert len(user.editor.objects) == objects and "rotated" not in user.notices
    assert len(Store(labelled).open("a.png").document.objects) == objects
    assert len(list(labelled.rglob("a.png.set-aside-*.json"))) == 1 - objects


def test_opening_ties_an_older_document_to_its_photo(launch, labelled, qtbot):
    path = Store(labelled).document_path("a.png")
    older = json.loads(path.read_text()) | {"version": 3}
    del older["photo"], older["objects"][0]["source"]
    path.write_text(json.dumps(older))
    launch(labelled)
    qtbot.waitUntil(lambda: json.loads(path.read_text()).get("photo") is not None)
    (labelled / "a.png").rename(labelled / "0.png")
    assert "a.png is now 0.png, and keeps its labels." in launch(labelled).notices


@pytest.mark.parametrize("is_swap", [False, True])
def test_a_large_folder_shows_before_renames_are_followed_and_takes_no_edit_meanwhile(
    launch, labelled, picture, monkeypatch, is_swap
):
    picture.rotate(90).save(labelled / "c.png")
    picture.rotate(30).save(labelled / "0.png")
    for key in ["c.png", "0.png"][: 1 + is_swap]:
        file = Store(labelled).open(key)
        file.save(file.document.model_copy(update={"status": "flagged"}))
    for old, new in (("0", "x"), ("a", "0"), ("x", "a")):
        (labelled / f"{old}.png").rename(labelled / f"{new}.png")
    user, go_on, follow = launch(None), threading.Event(), opening.follow_photos
    monkeypatch.setattr(opening, "MAX_FOLLOWED_FIRST", 1)
    monkeypatch.setattr(
        opening, "follow_photos", lambda *a, **k: go_on.wait(30) and follow(*a, **k)
    )
    user.window.commands.opener.open([labelled])
    user.wait_until(lambda: user.app.navigator.key == "0.png" and user.canvas.pyramid)
    user.mark_table()
    user.press("F", "Return", "N", "Shift+1")
    assert "Looking for renamed photos" in user.notices and user.editor.document is None
    user.press("D", "D", "D", "F")  # a photo that is as it was labelled
    user.press("A", "A", "A")
    go_on.set()
    user.settle()
    assert [item.label for item in user.editor.objects] == ["cup"] and not user.editor.item.marks
    statuses = [user.app.workspace.summaries[key].status for key in ("0.png", "a.png", "c.png")]
    assert statuses == ["draft", "flagged" if is_swap else "new", "new"]
    assert "Looking" not in user.notices and "keep" in user.notices
