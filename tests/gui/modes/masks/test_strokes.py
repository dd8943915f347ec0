"""From strokes to a saved mask."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

import embr_engine
from benchmarks.window.driver import LEFT, MIDDLE, PLAIN, RIGHT
from embr_engine.formats import masks


@pytest.mark.parametrize(
    "typed",
    [{}, {"diversity": 0.011, "temperature": 7.5, "candidates": 12, "alpha": 0.3}],
    ids=["defaults", "steered"],
)
def test_two_strokes_give_the_mask_that_the_api_gives(launch, folder, tmp_path, answer, typed):
    photo = folder / "a.png"
    user = launch(photo)
    user.scribble()
    if typed:  # to the API, a λ of one's own means the paper's method
        user.menu("Use the paper’s plain EMBR")
    for field, value in typed.items():
        user.set_number(field, str(value))
    answer("ask_to_save", tmp_path / "mask.png")
    user.press("Ctrl+S")
    answer("ask_to_save", tmp_path / "strokes.png")
    user.menu("Save strokes as PNG…")
    answer("ask_to_save", tmp_path / "cutout.png")
    user.menu("Save cut-out…")
    user.settle()

    image = embr_engine.load_image(photo)
    strokes = embr_engine.load_scribbles(tmp_path / "strokes.png")
    expected = embr_engine.segment(image, strokes, **typed)
    assert expected.mask[42, 86] and not expected.mask[12, 9]
    assert np.array_equal(Image.open(tmp_path / "mask.png"), 255 * expected.mask)
    assert user.gallery.decision.pick == expected.pick
    cutout = np.array(Image.open(tmp_path / "cutout.png"))
    assert np.array_equal(cutout[..., 3] > 0, expected.mask)
    assert np.array_equal(cutout[expected.mask, :3], image[expected.mask])

    user.press("Del")
    answer("ask_file", tmp_path / "strokes.png")
    user.menu("Load strokes from PNG…")
    user.settle()
    assert np.array_equal(user.mask, expected.mask)


def test_the_sample_opens_with_a_full_gallery_and_is_never_saved(launch):
    user = launch(None)
    assert user.gallery.is_complete and len(user.cards) > 1
    assert "The blue dot is one click" in user.window.hint_bar.hint.text
    user.draw((100, 100), (120, 120))
    user.settle()
    assert not (user.editor.session.path.parent / "embr-annotations").exists()


def test_a_mask_is_never_saved_over_a_photo(user, folder, answer):
    user.press("D")
    user.scribble()
    before = (folder / "a.png").read_bytes()
    for _ in ("the photo on screen", "another photo that has annotations"):
        answer("ask_to_save", folder / "sub" / ".." / "a.png")
        user.press("Ctrl+Shift+S")
        user.settle()
        assert (folder / "a.png").read_bytes() == before
        assert "Choose another name" in user.notices
        user.window.notices.clear()
        user.press("A")
        user.scribble()
    answer("ask_to_save", folder / "sub" / "c.png")
    user.press("Ctrl+Shift+S")
    assert "Choose another name" in user.notices


def test_a_drag_is_one_step_and_undo_restores_the_mask_exactly(user):
    user.scribble()
    before = user.editor.document
    user.draw((40, 80), (60, 95), (120, 95))
    user.settle()
    after = user.editor.document
    assert user.editor.session.history.count() == 3
    assert after.objects[0].mask != before.objects[0].mask

    user.set_number("temperature", "0")  # moves the present, and must not move the past
    user.set_number("temperature", "inf")
    user.settle()
    after = user.editor.document
    user.press("Ctrl+Z")
    user.settle()
    assert user.editor.document == before == user.on_disk()
    user.press("Ctrl+Shift+Z")
    user.settle()
    assert user.editor.document == after


def test_erasing_every_stroke_leaves_no_old_result(user):
    plain = user.pixel((88, 50))
    user.draw((80, 40), (95, 40))
    user.settle()
    assert user.cards
    user.press("E")
    user.draw((20, 100), (30, 100))
    assert user.editor.session.history.count() == 1  # it rubbed out nothing
    user.press(*["]"] * 6)
    user.draw((76, 40), (99, 40))
    user.settle()
    assert user.editor.item.mask is None and not user.cards
    assert user.pixel((88, 50)) == plain


def test_exact_marks_change_their_own_pixels_only_and_outlast_a_solve(user):
    user.scribble()
    user.click(user.card(user.rival_row()))
    user.settle()
    expected = user.mask
    user.press("P")
    for corner in ((150.5, 60.5), (160.5, 60.5), (160.5, 70.5), (150.5, 70.5)):
        user.draw(corner)
    user.press("Return")
    user.press("X", *["["] * 9)
    user.draw((86.5, 42.5), button=RIGHT)
    expected[60:71, 150:161], expected[42, 86] = True, False
    assert np.array_equal(user.mask, expected)  # at once
    user.settle()
    assert np.array_equal(user.mask, expected)
    assert user.editor.document.status == "draft"  # Enter closed the polygon, and no more

    user.press("B")
    user.draw((140, 55), (140, 80), button=RIGHT)
    user.set_number("diversity", "0.2")
    user.settle()
    assert user.mask[60:71, 150:161].all() and not user.mask[42, 86]


def test_a_box_or_a_mask_starts_an_object(user, answer, tmp_path, disc):
    user.press("R")
    user.draw((125, 90), (50, 5))
    user.settle()
    assert user.editor.item.box == (50, 5, 125, 90)
    assert user.mask.any() and user.mask.sum() == user.mask[5:90, 50:125].sum()

    user.press("D", "B")
    embr_engine.save_mask(tmp_path / "disc.png", disc)
    answer("ask_file", tmp_path / "disc.png")
    user.menu("Start an object from a mask…")
    user.settle()
    assert np.array_equal(user.mask, disc)
    user.draw((100, 70), (110, 85))
    user.settle()
    assert user.mask[85, 110] and user.mask[disc].mean() > 0.8


@pytest.mark.parametrize("mode", ["Ctrl+2", "Ctrl+3"])
@pytest.mark.parametrize(
    ("title", "reader"),
    [("Start an object from a mask…", "load_mask"), ("Load strokes from PNG…", "load_scribbles")],
)
def test_a_file_that_is_read_after_its_mode_is_left_adds_nothing(
    user, answer, hold, tmp_path, disc, mode, title, reader
):
    Image.fromarray(disc.astype(np.uint8)).save(tmp_path / "disc.png")
    answer("ask_file", tmp_path / "disc.png")
    gate = hold(reader, masks)
    user.menu(title)
    user.wait_until(gate.reached.is_set)
    user.press(mode)
    gate.opened.set()
    user.settle()
    assert not user.editor.session.document.objects and not user.notices


@pytest.mark.parametrize("button", [LEFT, RIGHT])
def test_one_dot_on_a_tiny_flat_photo(launch, tmp_path, button):
    Image.new("RGB", (20, 20), "grey").save(tmp_path / "flat.png")
    user = launch(tmp_path / "flat.png")
    user.draw((10.5, 10.5), button=button)
    user.settle()
    assert user.mask[10, 10] == (button == LEFT)
    assert not user.notices


def test_escape_or_moving_on_drops_a_half_drawn_stroke(user):
    for key in ("Esc", "D"):
        with user.holding([user.at((30, 30)), user.at((60, 60))]):
            user.press(key)
        assert not user.editor.document.objects


def test_zoom_keeps_the_pixel_under_the_cursor_and_panning_draws_nothing(user):
    fitted, place = user.canvas.view, user.at((40, 30))
    user.wheel(place, 4)
    assert user.canvas.view.zoom > 2 * fitted.zoom
    assert (user.at((40, 30)) - place).manhattanLength() <= 3
    before = user.at((40, 30))
    user.click(place, place + QPoint(50, 20), button=MIDDLE)
    assert user.at((40, 30)) == before + QPoint(50, 20)
    assert not user.editor.document.objects
    user.press("Ctrl+0")
    assert user.canvas.view.zoom == pytest.approx(1)
    user.press("Ctrl+F")
    assert user.canvas.view == fitted


def test_brightness_and_hiding_change_the_display_only(user):
    plain = user.pixel((88, 58))
    user.scribble()
    document = user.editor.document
    assert user.pixel((88, 58)) != plain
    user.press("H")
    assert user.pixel((88, 58)) == plain
    user.window.findChild(type(user.panels.steering.sliders["alpha"]), "Brightness").setValue(60)
    assert sum(user.pixel((88, 58))) > sum(plain)
    user.settle()
    assert user.editor.document is document


def test_a_dropped_photo_opens(launch, folder):
    user = launch(None)
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(folder / "b.png"))])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(user.window, event)
    user.settle()
    assert user.editor.session.path == folder / "b.png"


def test_a_stroke_across_the_mask_corrects_it_until_a_stroke_is_rubbed_out(user):
    user.scribble()
    before, shown = user.mask, user.editor.item.mask
    assert user.editor.item.shown is None and before[60:66, 72:82].all()
    user.draw((74, 62), (80, 64), button=RIGHT)
    user.settle()
    assert user.editor.item.shown.mask == shown
    assert not user.mask[63, 77] and user.mask.sum() > 0.7 * before.sum()
    assert (user.mask & ~before).sum() < 0.02 * before.sum()
    user.press("Ctrl+Z")
    assert user.editor.item.shown is None and np.array_equal(user.mask, before)
    user.press("Ctrl+Shift+Z", "E")
    user.draw((74, 62), (80, 64))
    user.settle()
    assert user.editor.item.shown is None


def test_the_edge_is_refined_once_a_slider_rests(user, hold):
    user.mark_table()
    user.draw((70, 30), (86, 42), (100, 35))
    user.settle()
    hold("finish")  # or the stored mask would show
    overlay = user.mode("mask").overlay
    overlay.details._previews.clear()
    user.editor.steer(user.editor.steering.changed(alpha=0.9))
    assert overlay.drawing.mask.is_rough and user.app.workers.solver.is_idle
    user.wait_until(lambda: not overlay.drawing.mask.is_rough)
