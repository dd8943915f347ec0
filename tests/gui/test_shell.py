"""Starting, fitting the screen, and showing text."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QKeySequence, QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QMenu

from benchmarks.window.driver import SMALL_LAPTOP
from embr_engine.tasks.masks.model import LearnedModel, save_scribble_model
from embr_gui.launch import main
from embr_gui.widgets import dialogs
from embr_gui.window import prompts

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="about Linux's libraries")


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize("scale", [1.0, 1.25, 2.0])
def test_the_brush_lands_on_the_pixel_seen_under_it(tmp_path, picture, scale):
    marked = picture.copy()
    marked.putpixel((70, 55), (255, 0, 255))
    marked.save(tmp_path / "dot.png")
    result = python(
        Path(__file__).with_name("brush_at_scale.py"),
        tmp_path / "dot.png",
        QT_SCALE_FACTOR=str(scale),
        PYTHONPATH=".",
        XDG_CONFIG_HOME=str(tmp_path),
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(scale), "70", "55", "1", "True", "0"]


@linux_only
@pytest.mark.parametrize(
    ("library", "advice"),
    [
        ("libEGL.so.1", "apt install libegl1"),
        ("libxcb-cursor.so.0", "libxcb-cursor0"),
        ("nothing.so", "no display"),
    ],
)
def test_a_start_that_fails_says_what_is_missing(tmp_path, library, advice):
    (tmp_path / library).touch()  # found first, and cannot be loaded
    result = python(
        "-m",
        "embr_gui",
        LD_LIBRARY_PATH=str(tmp_path),
        QT_QPA_PLATFORM="xcb",
        DISPLAY="",
        WAYLAND_DISPLAY="",
    )
    assert result.returncode == 1
    assert advice in result.stderr and "Traceback" not in result.stderr


def test_help_needs_no_qt_and_the_window_needs_no_solver():
    result = python("-X", "importtime", "-m", "embr_gui", "--help")
    assert "PATH" in result.stdout and "PySide6" not in result.stderr
    result = python("-c", "import sys, embr_gui.window.main_window; print(*sys.modules)")
    modules = set(result.stdout.split())
    assert "PySide6" in modules and not modules & {"scipy", "skimage", "maxflow", "pyqtgraph"}


def test_the_command_reaches_its_window_in_a_fresh_process():
    """The order of its imports matters, and every other test has imported all beforehand."""
    script = """
import sys
from embr_gui.launch import main

def stop_at_window(frame, event, value):
    if frame.f_code.co_qualname == "MainWindow.__init__":
        sys.exit(7)

sys.settrace(stop_at_window)
main()
"""
    assert python("-c", script, QT_QPA_PLATFORM="offscreen").returncode == 7


def test_an_exception_in_a_slot_becomes_a_message(tmp_path):
    script = """
from PySide6.QtCore import QTimer
from embr_gui.app import run
from embr_gui.window.main_window import MainWindow

def start(window, *_):
    QTimer.singleShot(0, lambda: (print(*window.notices.texts), window.close()))
    raise KeyError("lost")

MainWindow.start = start
raise SystemExit(run(None))
"""
    result = python("-c", script, XDG_CONFIG_HOME=str(tmp_path))
    assert result.returncode == 0 and "KeyError: 'lost'" in result.stdout


def test_the_dialogs_return_what_was_chosen(qtbot, tmp_path):
    def asked(dialog, keys, *arguments):
        def press():
            qtbot.waitUntil(lambda: QApplication.activeModalWidget().focusWidget() is not None)
            for key in keys:
                QTest.keySequence(QApplication.activeModalWidget().focusWidget(), QKeySequence(key))

        QTimer.singleShot(50, press)
        return dialog(None, *arguments)

    assert asked(prompts.ask_export, ["Down", "Return"], "mask") == ("labelme", False, False, 0.2)
    assert asked(prompts.ask_export, ["Return"], "pose") == ("coco-keypoints", False, False, 0.2)
    assert asked(prompts.ask_export, ["Esc"], "mask") is None
    assert asked(prompts.ask_import, ["Down", "Return"]) == (True, "skip", False)
    assert not asked(dialogs.confirm_losing_work, ["Return"], "The disk is full.")
    typed = ["Ctrl+A", "7", "Return"]
    assert (
        asked(dialogs.ask_to_save, typed, "Save", tmp_path / "a.png", dialogs.PNG)
        == tmp_path / "7.png"
    )


def test_everything_fits_a_small_laptop(user):
    user.scribble()
    user.press("Right")
    user.paint()
    assert user.window.size().toTuple() == SMALL_LAPTOP
    assert user.canvas.width() > 700 and user.canvas.height() > 550
    assert user.panels.gallery.columns >= 2
    bar = user.window.tool_bar.tools
    for key in ("Ctrl+1", "Ctrl+2", "Ctrl+3"):
        user.press(key)
        user.paint()
        shown = [action for action in bar.actions() if action.isVisible()]
        assert all(bar.widgetForAction(action).isVisible() for action in shown)


@pytest.mark.parametrize(
    ("switch", "own_keys"), [("Ctrl+1", "[]B"), ("Ctrl+2", "JLPX"), ("Ctrl+3", "[]BP")]
)
def test_the_shortcut_sheet_lists_every_key_and_none_is_used_twice(user, switch, own_keys):
    user.press(switch)
    actions = [
        each for each in user.window.findChildren(QAction) if each.shortcuts() and each.isVisible()
    ]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys))
    assert {"A", "D", "Ctrl+O", "Ctrl+U", "Ctrl+S", "Ctrl+0", *own_keys, "H", "Esc"} <= set(keys)
    user.press("F1")
    (sheet,) = [dialog for dialog in user.window.findChildren(QDialog) if dialog.isVisible()]
    listed = set(sheet.page.toPlainText().splitlines())
    titles = {action.iconText().removesuffix("…") for action in actions}
    assert {"1 to 6", *(title for title in titles if not title.startswith("Card "))} <= listed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_markup_in_names_stays_text(launch, tmp_path, picture):
    name = "<b>R&D[*]<img src=x>"
    (tmp_path / name).mkdir()
    picture.save(tmp_path / name / f"{name}.png")
    user = launch(tmp_path / name)
    user.scribble()
    user.fill_in(user.panels.objects.classes, name)
    for rows in (user.panels.files.list.files, user.panels.objects.list.objects):
        tooltip = QTextDocument()
        tooltip.setHtml(rows.index(0).data(Qt.ItemDataRole.ToolTipRole))
        assert name in tooltip.toPlainText()
    assert user.window.windowHandle().title().startswith(name)
    (recent,) = [menu for menu in user.window.findChildren(QMenu) if menu.title() == "Open recent"]
    recent.aboutToShow.emit()
    assert "R&&D" in recent.actions()[0].text()

    user.open(tmp_path / name / "<i>missing.png")
    labels = [label for label in user.window.findChildren(QLabel) if "<i>" in label.text()]
    assert labels and all(label.textFormat() == Qt.TextFormat.PlainText for label in labels)


def test_a_scribble_model_on_the_command_line_outranks_the_folders(launch, folder, monkeypatch):
    files = [folder / f"{count}.json" for count in (100, 150)]
    for file in files:
        save_scribble_model(file, LearnedModel(learned_on="classic", superpixels=int(file.stem)))
    first = launch(folder)
    first.window.modes.library.load(first.editor.task, files[0])
    first.settle()
    user = launch(folder)
    user.settle()
    assert user.editor.model.settings.superpixels == 100
    monkeypatch.setattr("embr_gui.app.run", lambda *arguments, cues: user.window.start(*arguments))
    flags = ["--mode", "scribble", "--model", str(files[1])]
    monkeypatch.setattr("sys.argv", ["embr-gui", str(folder), *flags])
    main()
    user.settle()
    assert user.editor.model.settings.superpixels == 150
