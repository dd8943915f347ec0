"""Reviewing a folder by object."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from benchmarks.window.driver import LEFT, PLAIN
from embr_engine.folder.object_review import by_photo, listed_objects, rejected, with_changed
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from tests.dots import accept_dots, write_dots
from tests.gui.prelabel.helpers import answer_dialog, press_in, write_prelabels

SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def store(dots):
    truth, store = write_dots(dots, 3), Store(dots)
    accept_dots(store, "0.png", truth["0.png"])
    write_prelabels(store, "1.png", truth["1.png"], [0.1, 0.9, 0.3, 0.5])
    write_prelabels(store, "2.png", truth["2.png"], [0.8, 0.2, 0.6, 0.4])
    return store


class Reviewer:
    def __init__(self, user):
        self.user = user
        user.press("Ctrl+G")
        self.window = user.window.prelabelling.by_object
        self.grid = self.window.grid
        self.settle()

    @property
    def listed(self):
        return [(each.key[0], each.id) for each in self.grid.objects.rows]

    def settle(self):
        self.user.settle()
        self.user.wait_until(lambda: self.window.index.is_idle and self.window.isActiveWindow())
        self.user.settle()

    def place(self, row):
        middle = self.grid.visualRect(self.grid.objects.index(row)).center()
        return self.grid.viewport().mapTo(self.window, middle)

    def click(self, row, modifier=PLAIN):
        QTest.mouseClick(self.window.windowHandle(), LEFT, modifier, self.place(row))

    def press(self, *keys):
        press_in(self.window, *keys)
        self.settle()


def test_many_are_rejected_renamed_and_accepted_with_undo(launch, dots, store):
    user = launch(dots)
    before, reviewer = [user.on_disk(f"{n}.png") for n in range(3)], Reviewer(user)
    order = [("1", 2), ("2", 1), ("2", 3), ("1", 4), ("2", 4), ("1", 3), ("2", 2), ("1", 1)]
    assert reviewer.listed == order
    user.wait_until(lambda: reviewer.grid.crops.is_idle)
    picture, middle = reviewer.window.grab().toImage(), reviewer.place(0) - QPoint(0, 9)
    assert picture.pixelColor(middle).red() > 180 > picture.pixelColor(middle + QPoint(45, 0)).red()

    reviewer.click(0)
    reviewer.click(1, SHIFT)
    reviewer.press("Del")
    assert reviewer.listed == order[2:]
    assert [item.id for item in user.on_disk("1.png").objects] == [1, 3, 4]

    answer_dialog("S", "P", "O", "T", "Return")
    reviewer.press("C")  # the selection has passed to the next
    renamed = user.on_disk("2.png").find(3)
    assert (renamed.label.lower(), renamed.source, renamed.state) == ("spot", "person", "fixed")
    assert store.classes().find(renamed.label).colour == renamed.colour

    reviewer.press("Ctrl+A", "Return")
    assert not reviewer.listed and not user.on_disk("1.png").unreviewed
    assert user.on_disk("1.png").status == "draft"  # objects may be missing
    reviewer.window.reviewed.click()
    assert len(reviewer.listed) == 10
    reviewer.window.classes.setFocus()
    reviewer.press("End")
    assert reviewer.listed == [("2", 3)]

    for _ in range(3):
        reviewer.press("Ctrl+Z")
    assert [user.on_disk(f"{n}.png") for n in range(3)] == before


def test_one_is_opened_and_the_grid_follows_the_fix(launch, dots, store):
    user = launch(dots, "scene")
    reviewer = Reviewer(user)
    QTest.mouseDClick(reviewer.window.windowHandle(), LEFT, PLAIN, reviewer.place(1))
    user.wait_until(user.window.isActiveWindow)
    user.settle()
    assert (user.app.navigator.key, user.editor.kind, user.editor.item.id) == ("2.png", "mask", 1)
    user.press("Del", "Ctrl+G")
    reviewer.settle()
    assert len(reviewer.listed) == 7 and ("2", 1) not in reviewer.listed


def test_an_object_that_changed_since_it_was_listed_is_left_alone(store):
    seen, other = store.open("1.png").document, store.open("2.png").document
    stamps = by_photo(listed_objects("1.png", seen))["1.png"]
    replaced = seen.with_object(seen.find(2).model_copy(update={"mask": other.find(3).mask}))
    assert [item.id for item in with_changed(replaced, stamps, rejected).objects] == [2]


def test_a_pose_is_shown_and_accepted_like_any_object(launch, dots):
    write_dots(dots, 1)
    skeleton = Skeleton(joints=("head", "tail"), limbs=((0, 1),))
    guess = {"points": ((20, 24), (44, 24)), "source": "model", "risk": 0.3}
    pose = PoseObject.blank(1, "worm", "#ff0000", skeleton).model_copy(update=guess)
    file = Store(dots).open("0.png")
    file.save(file.document.model_copy(update={"status": "draft", "objects": (pose,)}))
    reviewer = Reviewer(user := launch(dots, "mask"))
    user.wait_until(lambda: reviewer.grid.crops.is_idle)
    crop = reviewer.grid.crops.get(reviewer.grid.objects.rows[0])
    limb = crop.pixelColor(crop.rect().center())
    assert limb.red() > 150 and limb.green() < 60
    reviewer.press("Ctrl+A", "Return")
    assert user.on_disk().objects[0].state == "fixed"
