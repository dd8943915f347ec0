"""A day's work on a folder."""

import json
from contextlib import suppress

import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from embr_engine.base.progress import Cancelled
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MaskTask
from embr_gui.state import sessions
from embr_gui.window.bars import ProgressSheet


def write_draft(folder, key, mask, risk, status="draft"):
    file = Store(folder).open(key)
    pixels = PixelMask.from_array(mask)
    item = MaskObject(
        id=1,
        label="cup",
        colour="#009e73",
        mask=pixels,
        risk=risk,
        accuracy=1 - risk,
        checked=True,
        state="picked",
    )
    file.save(file.document.with_object(item).model_copy(update={"status": status}))


def choose_filter(user, title):
    box = user.panels.files.filter
    box.setFocus()
    user.press("Home", *["Down"] * box.findText(title))
    user.canvas.setFocus()


def test_accept_flag_search_and_filter(user):
    user.scribble()
    user.fill_in(user.panels.objects.classes, "Dad's cafe")
    assert user.app.navigator.key == "a.jpg"  # neither D nor Enter was a shortcut
    user.press("Return", "F", "D")
    user.settle()
    listing = user.app.listing
    assert [user.on_disk(key).status for key in listing.keys] == [
        "accepted",
        "flagged",
        "new",
        "new",
    ]
    assert user.panels.files.progress.text() == "1 of 4 accepted"
    choose_filter(user, "New")
    assert listing.keys == ["b.png", "sub/c.png"]
    choose_filter(user, "Flagged")
    assert listing.keys == ["a.png"]
    choose_filter(user, "All photos")
    user.fill_in(user.panels.files.search, "CAF")
    assert listing.keys == ["a.jpg"]
    user.click(user.within(user.panels.files.list, QPoint(100, 20)))
    assert user.editor.item.label == "Dad's cafe"


def test_a_half_typed_class_goes_to_its_own_object_or_nowhere(user):
    user.mark_cup()
    user.press("C")
    user.type("oops")
    user.press("Esc")
    user.wait_until(user.canvas.hasFocus)
    assert user.editor.item.label == "object"
    user.press("C")
    user.type("cup")
    user.click(user.within(user.panels.files.list, QPoint(100, 70)))
    user.press("D")
    user.settle()
    assert user.app.navigator.key == "b.png"
    assert user.on_disk("a.jpg").objects[0].label == "cup"


def test_each_photo_has_its_own_history(user):
    user.scribble()
    first = user.editor.document
    user.press("D")
    user.mark_cup()
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    user.settle()
    assert not user.on_disk("a.png").objects and user.on_disk("a.jpg") == first
    user.press("A", "Ctrl+Z")
    assert len(user.editor.item.marks) == 1


def test_histories_are_bounded_and_no_work_goes_with_them(user, monkeypatch):
    monkeypatch.setattr(sessions, "HISTORIES_KEPT", 1)
    for _ in range(3):
        user.mark_cup()
        user.press("D")
    user.settle()
    assert all(user.on_disk(key).objects[0].mask for key in ("a.jpg", "a.png", "b.png"))
    user.press("A")
    assert len(list(user.app.sessions)) == 1


def test_the_next_photo_is_ready_before_it_is_asked_for(user, monkeypatch):
    user.pause(0.3)
    user.settle()
    monkeypatch.setattr(MaskTask, "prepare", lambda *_: 1 / 0)
    user.press("D")
    assert user.canvas.pyramid
    user.scribble()
    assert user.cards


def test_looking_and_steering_change_nothing_that_is_stored(user, launch, folder):
    user.scribble()
    user.press("Return")
    user.scribble()
    files = sorted(folder.rglob("*.json"))
    before = [path.read_bytes() for path in files]
    user.press("A")
    user.set_number("diversity", "0.4")  # on the accepted photo
    user.set_number("temperature", "inf")
    user.press("D")  # a draft made with other settings
    user.settle()
    assert user.cards and [path.read_bytes() for path in files] == before


def test_objects_are_separate_and_every_edit_of_them_undoes(user):
    user.scribble()
    documents = [user.editor.document]
    assert user.mask[36, 76]

    def did(*keys):
        user.press(*keys)
        user.settle()
        documents.append(user.editor.document)
        return user.editor.document.objects

    did("N")
    user.draw((84, 24), (90, 24))
    cup, coffee = did()
    assert cup.colour != coffee.colour and len(coffee.marks) == 1
    assert not user.mask[72, 90]  # the cup's stroke is background here
    assert not cup.mask.to_array((120, 180))[24, 87]  # and the other way round
    assert [item.id for item in did("Shift+S")] == [2, 1]
    objects = user.panels.objects.list
    user.click(user.within(objects, QPoint(objects.viewport().width() - 15, 14)))
    assert did()[1].hidden
    assert [item.id for item in did("Del")] == [1]
    for earlier in reversed(documents[:-1]):
        user.press("Ctrl+Z")
        assert user.editor.document == earlier

    user.press("Ctrl+Shift+Z")
    user.settle()
    user.click(user.at((90, 72)), modifier=Qt.KeyboardModifier.ControlModifier)
    assert user.editor.item.id == 1 and len(user.editor.item.marks) == 2


def test_classes_come_from_a_text_file(user, answer, tmp_path, folder):
    (tmp_path / "labels.txt").write_bytes("\ufeff__ignore__\r\ncup\r\n\r\nlöffel\r\n".encode())
    answer("ask_file", tmp_path / "labels.txt")
    user.menu("Load classes…")
    user.scribble()
    assert Store(folder).classes().names == ["cup", "löffel"]
    assert user.editor.item.label == "cup"
    user.fill_in(user.panels.objects.classes, "l")
    assert user.editor.item.label == "löffel" and user.editor.document.status == "draft"


def test_the_queue_has_the_riskiest_first(launch, folder, disc):
    write_draft(folder, "a.jpg", disc, 0.02)
    write_draft(folder, "a.png", disc, 0.4)
    write_draft(folder, "b.png", disc, 0.03)
    write_draft(folder, "sub/c.png", disc, 0.01, "flagged")
    user = launch(folder)
    user.press("Ctrl+R")
    assert user.app.listing.keys == ["a.png", "b.png", "a.jpg", "sub/c.png"]
    assert "risk 40%" in user.panels.files.list.status_of("a.png")[2]


def test_export_takes_the_last_stroke_and_import_shows_at_once(launch, folder, answer, tmp_path):
    user = launch(folder)
    user.mark_cup()
    answer("ask_export", ("coco", False, False))
    answer("ask_folder", tmp_path / "out")
    user.press("Ctrl+E")
    user.settle()
    mask, exported = user.mask, tmp_path / "out" / "instances.json"
    assert json.loads(exported.read_text())["annotations"][0]["area"] == mask.sum()
    report = user.window.findChild(QMessageBox)
    assert "Exported 1 object" in report.text()
    report.close()

    user.activate()
    user.press("Del")
    answer("ask_import", (False, "skip", False))
    answer("ask_file", exported)
    user.press("Ctrl+I")
    user.settle()
    assert np.array_equal(user.mask, mask)
    assert user.app.workspace.summaries["a.jpg"].labels == ("object",)


def test_a_folder_job_holds_the_window_until_it_has_stopped(user):
    outcomes = []

    def work(progress):
        with suppress(Cancelled):
            while True:
                progress(1, 2)
        return "stopped"

    user.app.jobs.run_modal("Export", work, outcomes.append)
    sheet = user.window.findChild(ProgressSheet)
    user.wait_until(lambda: sheet.row.stage.text() == "Export: 1 of 2")
    user.mark_cup()
    assert not user.editor.document.objects
    QTest.keyClick(sheet, Qt.Key.Key_Escape)
    user.settle()
    assert outcomes == ["stopped"] and sheet.isHidden()


def test_the_place_layout_and_theme_are_remembered(user, launch, folder):
    user.press("D", "D")
    user.panels.docks["Photos"].close()
    user.menu("Dark")
    user.window.close()
    again = launch(None)
    assert again.panels.docks["Photos"].isHidden() and again.window.themes.choice == "dark"
    assert list(again.window.commands.opener.recent) == [folder]
    again.open(folder)
    assert again.app.navigator.key == "b.png"


def test_rotated_and_16_bit_photos_are_shown_and_marked_upright(launch, tmp_path, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "1 téléphone 写真.png", exif=exif)
    grey = np.asarray(picture.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "2.TIF")
    user = launch(tmp_path)
    user.press("Ctrl+0")
    assert user.pixel((150, 20)) == picture.getpixel((150, 20))
    user.scribble()
    assert user.on_disk().objects[0].mask.to_array((120, 180))[42, 86]
    user.press("D")
    user.settle()
    user.press("Ctrl+0")
    assert user.pixel((150, 20)) == (grey[20, 150],) * 3


def test_undo_straight_after_enter_takes_the_acceptance_back(user):
    user.scribble()
    draft = user.on_disk()
    user.press("Return")
    user.settle()
    user.press("Ctrl+Z")
    user.settle()
    assert user.app.navigator.key == "a.jpg" and user.on_disk() == draft
