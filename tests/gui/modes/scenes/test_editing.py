import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor

from benchmarks.window.driver import RIGHT
from embr_engine.formats.exchange import instances_of
from embr_gui.widgets.theme import DOUBT

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def listed(user):
    return {(row.label, row.role) for row in user.window.mode.object_panel.list.objects.rows}


def stored(user, yard, key=None):
    user.settle()
    return yard.labels(instances_of(user.on_disk(key)))


def select(user, point):
    user.click(user.at(point), modifier=CONTROL)


def hover(user, point):
    user.move(user.at(point))
    user.paint()
    return user.window.modes["scene"].tool.offer


def classes_at(user, point):
    """In all the candidates."""
    problem, (x, y) = user.gallery.search_result.problem, point
    maps = map(problem.label_map, user.gallery.search_result.candidates.labellings)
    return {("", *problem.classes)[labels[y, x]] for labels in maps}


def row_with(user, point, label):
    problem, (x, y) = user.gallery.search_result.problem, point
    maps = (problem.label_map(user.gallery.labelling(card.labelling)) for card in user.cards)
    wanted = problem.classes.index(label) + 1
    return next(row for row, labels in enumerate(maps) if labels[y, x] == wanted)


def test_a_new_photo_gets_a_gallery_and_is_stored_only_once_accepted(paster, yard, folder):
    rows = paster.window.mode.object_panel.list.objects.rows
    assert [(row.label, row.score) for row in rows] == [("dog", 0.8), ("cat", 0.6)]
    assert paster.window.mode.gallery_header.names == ["cat", "dog"]
    assert classes_at(paster, yard.cat) >= {"cat", "dog"}
    assert not (folder / "embr-annotations").exists()

    gallery, yellow = paster.panels.gallery, QColor(DOUBT).getRgb()[:3]

    def hatched_pixels(row):
        paster.card(row)
        picture = gallery.viewport().grab(gallery.visualRect(gallery.cards.index(row))).toImage()
        pixels = np.array(picture.constBits()).reshape(-1, 4)[:, 2::-1].astype(int)
        return (np.abs(pixels - yellow).max(axis=1) < 20).sum()

    rival = row_with(paster, yard.cat, "dog")
    assert hatched_pixels(0) == 0 and hatched_pixels(rival) > 100
    as_cat = paster.pixel((115, 35))
    paster.move(paster.card(rival))
    assert paster.pixel((115, 35)) != as_cat

    paster.press("Return")
    assert stored(paster, yard, "a.jpg") == {"dog": "dog", "cat": "cat"}
    document = paster.on_disk("a.jpg")
    assert (document.status, document.scene.state) == ("accepted", "fixed")
    assert 0 < document.risk == paster.app.workspace.summaries["a.jpg"].risk
    assert sorted(paster.app.workspace.store.classes().names) == ["cat", "dog"]


def test_hovering_offers_proposals_and_a_pasted_one_holds(paster, yard):
    names = list(yard.masks)
    assert hover(paster, yard.nothing) is None
    assert names[hover(paster, yard.dog).proposal] == "dog"
    paster.press("[", "[")
    assert names[hover(paster, (41, 50)).proposal] == "dog’s head"
    zoom = paster.canvas.view.zoom
    paster.wheel(paster.at(yard.dog), 2, SHIFT)
    assert names[hover(paster, yard.dog).proposal] == "dog and rug"
    assert paster.canvas.view.zoom == zoom

    paster.draw(yard.dog)
    assert stored(paster, yard) == {"dog and rug": "dog", "cat": "cat"}
    assert listed(paster) == {("dog", "pinned"), ("cat", "pasted")}
    paster.click(paster.on_slider("diversity", 0.98))
    paster.settle()
    assert classes_at(paster, yard.rug) == {"dog"} and len(classes_at(paster, yard.cat)) > 1

    paster.draw((98, 94), (140, 100), (172, 118))
    paster.settle()
    assert yard.labels(paster.on_disk().scene.pinned) == {"dog and rug": "dog", "toy": "cat"}
    paster.press("Ctrl+Z", "Ctrl+Z")
    assert stored(paster, yard) == {} and paster.on_disk().status == "new"


def test_removals_and_classes_are_constraints_that_outlast_the_window(paster, yard, start):
    paster.draw(yard.cat, button=RIGHT)
    assert stored(paster, yard) == {"dog": "dog"}
    assert classes_at(paster, yard.cat) == {""}
    select(paster, yard.dog)
    paster.press("C")
    paster.type("<b>fox")
    paster.press("Return")
    assert stored(paster, yard)["dog"] == "<b>fox"
    assert paster.editor.session.history.count() == 2 and paster.on_disk().status == "draft"

    again = start()
    assert again.editor.kind == "scene" and ("<b>fox", "pinned") in listed(again)
    assert (classes_at(again, yard.dog), classes_at(again, yard.cat)) == ({"<b>fox"}, {""})
    again.press("Ctrl+Backspace")
    assert stored(again, yard) == {"dog": "dog", "cat": "cat"}


def test_the_list_pins_unpins_and_removes(paster, yard):
    segments = paster.window.mode.object_panel.list

    def click_pin(label):
        row = [each.label for each in segments.objects.rows].index(label)
        area = segments.visualRect(segments.objects.index(row))
        place = QPoint(area.right() - 14, area.center().y())
        paster.click(paster.within(segments.viewport(), place))
        paster.settle()

    click_pin("cat")
    assert classes_at(paster, yard.cat) == {"cat"}
    paster.press("P")
    paster.settle()
    assert len(classes_at(paster, yard.cat)) > 1
    click_pin("cat")
    paster.press("Del")
    assert stored(paster, yard) == {"dog": "dog"}


def test_a_chosen_labelling_changes_only_where_it_is_edited(paster, yard, hold):
    gate = hold("finish", type(paster.editor.task))
    paster.click(paster.card(row_with(paster, yard.cat, "dog")))
    paster.window.modes["scene"].tool_options.box.setCurrentText("dog")
    paster.draw(yard.toy)  # before the choice is stored
    gate.opened.set()
    chosen = stored(paster, yard)
    assert (chosen["cat"], chosen["toy"]) == ("dog", "dog")
    paster.click(paster.on_slider("temperature", 0))
    assert stored(paster, yard) == chosen
    paster.press("G")
    assert stored(paster, yard) == {"dog": "dog", "cat": "cat", "toy": "dog"}


def test_a_segment_becomes_an_object_that_strokes_refine(paster, yard):
    select(paster, yard.dog)
    paster.press("B")
    paster.settle()
    assert paster.editor.kind == "mask" and paster.editor.item.label == "dog"
    assert stored(paster, yard) == {"dog": "dog", "cat": "cat"}
    paster.draw((74, 70), (78, 100))
    paster.settle()
    assert paster.mask[100, 78] and paster.mask[50, 40]

    with_overlay = paster.pixel((115, 35))
    paster.press("H")
    assert paster.pixel((115, 35)) != with_overlay  # the segment shows among the masks
    paster.press("H", "Ctrl+3")
    paster.settle()
    assert ("dog", "object") in listed(paster) and classes_at(paster, (78, 100)) == {"dog"}
    paster.draw(yard.dog)
    assert "lies under" in paster.notices

    paster.press("Ctrl+1")
    paster.settle()
    select(paster, (150, 40))
    paster.settle()
    assert [item.label for item in paster.on_disk().masks] == ["dog", "cat"]
    paster.press("Del", "Ctrl+3")
    paster.settle()
    assert classes_at(paster, yard.cat) == {""}


def test_work_with_strokes_gets_a_scene_only_when_asked(paster, yard):
    paster.press("Ctrl+1", "X")
    paster.draw((170, 10), (172, 20))
    paster.press("Ctrl+3")
    paster.settle()
    assert listed(paster) == {("object", "object")} and not paster.cards
    paster.press("N")
    assert stored(paster, yard) == {"dog": "dog", "cat": "cat", None: "object"}
    paster.menu("Delete all segments")
    assert stored(paster, yard) == {None: "object"}


def test_the_label_map_is_saved_in_the_models_order(paster, yard, answer, folder, tmp_path):
    answer("ask_to_save", folder / "b.png")
    paster.press("Ctrl+Shift+S")
    assert "one of your photos" in paster.notices
    answer("ask_to_save", tmp_path / "map.png")
    paster.press("Ctrl+Shift+S")
    paster.settle()
    with Image.open(tmp_path / "map.png") as picture:
        assert [picture.getpixel(at) for at in (yard.nothing, yard.cat, yard.dog)] == [0, 1, 2]
    assert "1 cat, 2 dog" in paster.notices


def test_a_slow_solve_does_not_leave_old_cards_on_show(paster, yard, hold):
    gate, gallery = hold("make_problem", type(paster.editor.task)), paster.panels.gallery
    paster.draw(yard.cat, button=RIGHT)
    assert not gallery.updatesEnabled()
    paster.wait_until(gallery.updatesEnabled, seconds=30)
    assert not paster.cards
    gate.opened.set()
    paster.settle()
    assert paster.cards and gallery.updatesEnabled()


def test_a_step_before_the_next_painting_never_carries_an_outline_to_another_photo(paster, yard):
    first = hover(paster, yard.dog).scene
    paster.canvas.setUpdatesEnabled(False)
    paster.press("D")
    paster.settle()
    assert paster.window.mode.live.problem.scene is not first
    paster.press("]")
    paster.canvas.setUpdatesEnabled(True)
    offer = hover(paster, yard.dog)
    assert offer.scene is not first and list(yard.masks)[offer.proposal] == "dog"
