"""The annotator's window shows the annotator's things, and says what Research has changed."""

from PIL import Image
from PySide6.QtCore import QEvent, QPoint, QSettings
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip


def test_the_sliders_leave_the_room_to_the_gallery_and_the_objects(user):
    docks, objects = user.panels.docks, user.panels.objects.list
    assert docks["Risk chart"].isHidden() and user.panels.chart is None
    assert all(slider.isVisible() for slider in user.panels.steering.sliders.values())
    assert docks["Steering"].height() < docks["Candidates"].height() / 4
    user.scribble()
    assert objects.viewport().height() >= 10 * objects.sizeHintForRow(0)


def test_the_sliders_fold_to_their_values_and_stay_folded(user, launch):
    dock, gallery = user.panels.steering_dock, user.panels.gallery
    user.set_number("candidates", "7")
    height = gallery.height()
    user.click(user.within(dock.fold))
    user.wait_until(lambda: gallery.height() > height + 60, seconds=10)
    assert user.panels.steering.summary.isVisible() and "M 7" in user.panels.steering.summary.text()
    user.window.close()

    again = launch(None)
    assert not again.panels.steering.isVisible()
    again.click(again.within(again.panels.steering_dock.fold))
    again.wait_until(lambda: again.panels.gallery.height() == height, seconds=10)
    assert again.panels.steering.sliders["alpha"].isVisible()


def test_choices_under_research_are_named_until_they_are_undone(user):
    indicator = user.window.research.methods.indicator
    assert not indicator.isVisible()
    user.menu("Perturb-and-MAP")
    user.menu("MAP")
    assert indicator.isVisible() and "Perturb-and-MAP  ·  MAP" in indicator.text()
    user.menu("Use the default settings")
    assert not indicator.isVisible()
    user.menu("The paper’s: colour and texture only")
    assert indicator.isVisible() and "colour and texture" in indicator.text()
    user.press("Ctrl+2")
    assert not indicator.isVisible()


def test_a_change_of_mode_leaves_the_panels_their_width(launch, tmp_path):
    user = launch(tmp_path / "nothing")
    width = user.canvas.width()
    for key in ("Ctrl+3", "Ctrl+2", "Ctrl+3", "Ctrl+1"):
        user.press(key)
        user.paint()
        assert user.canvas.width() == width


def test_a_layout_of_the_earlier_version_is_ignored(user, launch, tmp_path):
    user.menu("Risk chart")
    user.panels.docks["Objects"].hide()
    earlier = user.window.saveState(1)
    user.window.close()
    QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat).setValue(
        "layout", earlier
    )
    docks = launch(None).panels.docks
    assert docks["Risk chart"].isHidden() and docks["Objects"].isVisible()


def test_the_tour_unfolds_the_sliders_for_its_length(user):
    user.click(user.within(user.panels.steering_dock.fold))
    user.menu("Tour of the method")
    assert user.panels.steering.isVisible()
    user.take_offer("End the tour")
    assert not user.panels.steering.isVisible()


def test_a_changed_photo_does_not_invite_strokes(user, folder, picture):
    user.scribble()
    user.press("D")
    user.settle()
    picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / "a.jpg")
    user.press("A")
    user.settle()
    assert "cannot be edited" in user.window.hint_bar.hint.text
    assert not (user.panels.objects.list.placeholder or user.panels.gallery.placeholder)
    user.take_offer("Keep the labels")
    assert "cannot" not in user.window.hint_bar.hint.text and user.panels.objects.list.placeholder


def test_the_inspector_leaves_the_classes_their_line_and_the_window_its_size(user):
    size, classes = user.window.size(), user.panels.docks["Classes"]
    user.press("F9")
    for _ in range(2):
        user.settle()
        assert user.window.size() == size
        assert classes.width() == user.window.research.dock.width() > user.canvas.width()
        user.menu("Reset the layout")


def test_a_narrow_window_keeps_its_main_buttons_and_tells_its_hint_whole(user):
    user.window.resize(1000, 600)
    user.wait_until(lambda: user.canvas.width() < 400)
    review, hint = user.window.tool_bar.review, user.window.hint_bar.hint
    assert all(review.widgetForAction(action).isVisible() for action in review.actions())
    user.click(user.within(review.widgetForAction(review.actions()[-1])))
    user.settle()
    assert user.on_disk("a.jpg").status == "accepted"
    QApplication.sendEvent(hint, QHelpEvent(QEvent.Type.ToolTip, QPoint(), QPoint()))
    assert hint.shown != hint.text and hint.text in QToolTip.text()
    QToolTip.hideText()
