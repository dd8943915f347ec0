"""Nothing is lost, and nothing is called saved that is not."""

import errno
import struct
import zlib

import pytest
from PySide6.QtWidgets import QPushButton

from embr_engine.project import store
from embr_gui.state import autosave


@pytest.fixture
def full_disk(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(autosave, "RETRY_MS", 20)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "write_atomically", refuse)
        yield patch


def test_a_failed_write_stays_visibly_unsaved_and_is_retried(full_disk, user, answer):
    user.scribble()
    user.press("D")
    assert "No space left" in user.notices
    assert user.window.status_bar.unsaved.isVisible() and user.window.isWindowModified()
    assert not user.window.status_bar.saved.isVisible()
    assert user.panels.files.list.status_of("a.jpg")[2] == "Not saved"
    answer("confirm_losing_work", False)
    user.press("Ctrl+Q")
    user.pause(0.2)
    assert user.window.isVisible()

    full_disk.undo()
    user.wait_until(lambda: not user.app.autosave.failures)
    assert len(user.on_disk("a.jpg").objects[0].marks) == 2
    assert not user.window.status_bar.unsaved.isVisible()


def test_a_folder_that_cannot_be_written_offers_another_place(launch, folder, tmp_path, answer):
    (folder / "embr-annotations").write_text("in the way, even for the superuser")
    user = launch(folder)
    assert "read-only" in user.notices
    user.scribble()
    user.window.commands.classes.set_key("cup", "7")
    user.take_offer("Keep them in my data folder")
    assert user.app.workspace.store.classes().find("cup").key == "7"
    assert not user.app.autosave.failures
    assert user.on_disk() == user.editor.document
    assert list((tmp_path / "data").rglob("a.jpg.json"))

    stored = user.on_disk()
    user.activate()
    answer("ask_folder", tmp_path / "third")
    user.menu("Keep annotations elsewhere…")
    user.settle()
    assert (tmp_path / "third" / "a.jpg.json").exists()
    assert user.on_disk() == stored == user.editor.document


def test_two_windows_never_overwrite_each_other(launch, folder):
    first, second = launch(folder), launch(folder)
    second.scribble()
    theirs = second.on_disk()
    first.activate()
    first.draw((20, 20), (30, 30))
    first.settle()
    assert first.on_disk() == theirs == first.editor.document
    assert "changed elsewhere" in first.notices
    assert len(list(folder.rglob("*conflict*"))) == 1

    first.take_offer("Use mine")
    assert len(first.on_disk().objects[0].marks) == 1
    assert len(list(folder.rglob("*conflict*"))) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"version": 1, "wid', "damaged"),
        ('{"version": 99}', "newer"),
        ('{"version": 1, "width": 90, "height": 60, "status": "accepted"}', "90×60"),
    ],
)
def test_an_unreadable_document_is_reported_and_kept(launch, folder, content, cause):
    path = folder / "embr-annotations" / "a.jpg.json"
    path.parent.mkdir()
    path.write_text(content)
    user = launch(folder)
    user.scribble()
    user.press("Return")
    assert cause in user.notices and path.read_text() == content
    assert user.app.navigator.key == "a.jpg"

    user.take_offer("Set it aside and start afresh")
    user.scribble()
    assert user.on_disk().objects
    assert [kept.read_text() for kept in path.parent.glob("*set-aside*")] == [content]


def test_a_bad_photo_is_named_and_the_rest_still_open(launch, folder):
    png = (folder / "b.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    (folder / "0 huge.png").write_bytes(huge)
    (folder / "1 cut short.png").write_bytes(png[:2000])
    user = launch(folder)
    for cause in ("limit", "1 cut short.png"):
        assert cause in user.canvas.placeholder
        user.click(user.within(user.canvas))
        user.press("D")
        user.settle()
    user.scribble()
    assert [path.name for path in folder.rglob("*.json")] == ["a.jpg.json"]

    user.open(folder / "missing.png")
    assert "missing.png" in user.notices and user.app.navigator.key == "a.jpg"


def test_another_place_is_offered_only_for_the_folder_that_fails(full_disk, user, folder):
    def offers():
        return [each.text() for each in user.window.findChildren(QPushButton) if each.isVisible()]

    user.scribble()
    for opened, is_offered in ((folder / "sub", False), (folder, True)):
        user.window.commands.opener.open([opened])
        user.wait_until(lambda opened=opened: user.app.workspace.folder == opened)
        user.pause(0.1)
        assert "not saved yet" in user.notices
        assert ("Keep them in my data folder" in offers()) == is_offered
