import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from benchmarks.window.driver import LEFT, PLAIN, RIGHT
from embr_engine.imaging.skeleton import BODY, HAND, Skeleton
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model
from embr_engine.tasks.poses.task import LEARNED_FILE, POSES, PoseTask
from embr_gui.jobs import encoding
from tests.beetles import MODEL, SKELETON, learn_at_once, worst_error, write_beetles

MOUSE = Skeleton(joints=("nose", "neck", "left_hip"), limbs=((0, 1),))  # all a person's names


class Drawer:
    """The user, in the skeleton's dialog."""

    def __init__(self, user):
        self.user, self.dialog = user, user.window.mode.skeletons.dialog
        self.handle = self.dialog.windowHandle()
        user.wait_until(self.dialog.isActiveWindow)
        user.paint()

    def type(self, text):
        for letter in text:
            QTest.keyClick(self.handle, letter)

    def press(self, key):
        QTest.keySequence(self.handle, QKeySequence(key))

    def click(self, widget, point=None):
        place = widget.mapTo(self.dialog, point or widget.rect().center())
        QTest.mouseClick(self.handle, LEFT, PLAIN, place)

    def push(self, text):
        self.click(next(b for b in self.dialog.findChildren(QPushButton) if b.text() == text))

    def draw(self, *points, button=LEFT):
        board = self.dialog.board
        places = [board.mapTo(self.dialog, board.view.to_screen(*p).toPoint()) for p in points]
        QTest.mousePress(self.handle, button, PLAIN, places[0])
        QTest.mouseMove(self.handle, places[-1])
        QTest.mouseRelease(self.handle, button, PLAIN, places[-1])

    def select(self, row):
        joints = self.dialog.list
        self.click(joints.viewport(), joints.visualItemRect(joints.topLevelItem(row)).center())

    def rename(self, row, name):
        self.select(row)
        self.click(self.dialog.name)
        self.press("Ctrl+A")
        self.type(name)

    def save(self):
        self.press("Ctrl+Return")
        assert self.user.window.mode.skeletons.dialog is None
        self.user.settle()
        self.user.activate()


def folder_with(tmp_path, count, accepted, **skeletons):
    truth = write_beetles(tmp_path / "frames", count, accepted)
    for name, skeleton in skeletons.items():
        Store(tmp_path / "frames").update_classes(
            lambda old, name=name, own=skeleton: old.with_names([name]).changed(name, skeleton=own)
        )
    return tmp_path / "frames", truth


def hint(user):
    return user.window.hint_bar.hint.text


def near(*points):
    return [point and pytest.approx((point[0] - 0.5, point[1] - 0.5), abs=0.4) for point in points]


def test_a_skeleton_is_drawn_on_the_first_animal_and_the_frames_to_label_follow(launch, tmp_path):
    folder, _ = folder_with(tmp_path, 23, 0)
    user = launch(folder, "pose")
    user.take_offer("Draw a skeleton…")
    drawer, points = Drawer(user), [(50, 30), (30, 50), (70, 50), (50, 90)]
    drawer.press("Ctrl+Return")
    assert drawer.dialog.note.text() == "Name the class."
    drawer.push("Hand")
    drawer.press("Ctrl+Z")
    drawer.press("Ctrl+A")
    drawer.type("bug")
    for point, name in zip(points, ("nose", "port", "starboard", "Nose"), strict=True):
        drawer.draw(point)
        drawer.type(name)
        drawer.press("Return")
    drawer.press("Ctrl+Return")
    assert "Two joints are called" in drawer.dialog.note.text()
    drawer.rename(3, "tail")
    for end in 3, 1, 2:
        drawer.draw(points[0], points[end])
    drawer.press("Ctrl+Z")
    drawer.draw(points[1], points[0])
    drawer.draw(points[1], points[2], button=RIGHT)
    drawer.save()
    names = "nose", "port", "starboard", "tail"
    skeleton = Skeleton(joints=names, limbs=((0, 3),), pairs=((1, 2),))
    assert Store(folder).classes().skeleton_of("bug") == skeleton
    (pose,) = user.on_disk("00.png").poses
    assert (pose.label, pose.skeleton, list(pose.points)) == ("bug", skeleton, near(*points))
    keys = user.app.listing.keys
    assert len(keys) == 20 and keys[0] == user.app.navigator.key == "00.png"
    user.press("Return")
    user.settle()
    assert user.app.navigator.key == keys[1] and hint(user).startswith("Click the nose (1 of 4)")
    assert user.window.mode.panel.title.text == "bug: 1 of 20 frames"


def test_joints_are_placed_one_after_another_and_no_model_of_people_comes_near(
    launch, tmp_path, monkeypatch
):
    touched = []
    monkeypatch.setattr(PoseTask, "make_problem", lambda *given: touched.append(given))
    monkeypatch.setattr(encoding, "fetch", lambda *given: touched.append(given))
    user = launch(folder_with(tmp_path, 3, 0, mouse=MOUSE)[0], "pose")
    user.editor.set_cues(DeepCues())
    user.draw((20, 20))
    user.draw((22, 21))  # on the first one's handle
    assert hint(user).startswith("Click the left hip (3 of 3)")
    user.press("Ctrl+Z")
    user.draw((60, 20), button=RIGHT)
    user.draw((60, 20), (60, 70))
    user.press("Q")
    assert hint(user).startswith("Enter accepts")
    user.press("Q")  # the second mouse shows no nose
    user.draw((150, 20))
    user.press("Backspace")
    user.draw((150, 30))
    user.draw((170, 60), (172, 80))
    user.click(user.handle("nose"))
    user.draw((120, 30))
    user.press("Ctrl+R", "Return", "P")
    user.settle_fully()
    first, second = user.on_disk("00.png").poses
    assert list(first.points) == near((20, 20), (60, 70), None)
    assert first.visibility == ("visible", "hidden", "unlabelled")
    assert list(second.labelled.values()) == near((120, 30), (150, 30), (172, 80))
    assert not touched and "Nothing can find “mouse”" in user.notices
    assert "Compared" not in user.notices


def test_each_class_is_placed_in_its_own_skeleton(launch, tmp_path):
    user = launch(folder_with(tmp_path, 2, 0, mouse=MOUSE, hand=HAND)[0], "pose")
    for x in 20, 40, 60:
        user.draw((x, 20))
    user.press("Shift+2")
    assert hint(user).endswith("another “hand”, click its wrist.")
    user.draw((100, 90))
    user.press("N", "Shift+1")
    user.draw((150, 90))
    user.fill_in(user.panels.objects.classes, "rat")
    user.settle()
    poses = [(pose.label, pose.skeleton) for pose in user.on_disk().poses]
    assert poses == [("mouse", MOUSE), ("hand", HAND), ("rat", MOUSE)]
    assert user.app.workspace.classes.skeleton_of("rat") == MOUSE


def test_a_skeleton_is_taken_from_a_template_or_a_file(launch, tmp_path, answer):
    folder, _ = folder_with(tmp_path, 2, 0, mouse=MOUSE)
    user = launch(folder, "pose")
    user.menu("New skeleton…")
    drawer = Drawer(user)
    answer("ask_file", folder / "00.png")
    drawer.push("From a file…")
    user.settle()
    assert "No skeleton was found" in drawer.dialog.note.text()
    (tmp_path / "data.yaml").write_text("names: [mouse]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]")
    answer("ask_file", tmp_path / "data.yaml")
    drawer.push("From a file…")
    user.settle()
    assert drawer.dialog.skeleton.mirror_order == [1, 0]
    drawer.press("Ctrl+Return")
    assert "“mouse” has a skeleton already" in drawer.dialog.note.text()
    drawer.push("14-joint body")
    drawer.press("Ctrl+A")
    drawer.type("ape")
    user.paint()
    drawer.click(drawer.dialog.is_person, drawer.dialog.is_person.rect().center() / 2)
    drawer.save()
    assert Store(folder).classes().skeleton_of("ape") == BODY.model_copy(update={"not_human": True})
    assert not user.editor.objects and hint(user).startswith("Click the right ankle")


def test_an_edit_keeps_the_labels_and_sets_aside_a_model_that_it_outdates(launch, tmp_path):
    folder, _ = folder_with(tmp_path, 3, 2, beetle=SKELETON)
    shutil.copy(MODEL, Store(folder).place_to_keep(LEARNED_FILE))
    user = launch(folder, "pose")
    before = user.on_disk("01.png")
    user.app.navigator.go_to("02.png")
    user.settle()
    user.menu("Edit the skeleton…")
    drawer = Drawer(user)
    drawer.push("Add")
    drawer.type("horn")
    drawer.save()
    assert user.cards and "set aside" not in user.notices
    user.press("Q")
    assert user.pose.visibility[5] == "unlabelled"
    user.menu("Edit the skeleton…")
    drawer = Drawer(user)
    drawer.rename(0, "tail")
    drawer.rename(3, "nose")
    drawer.select(1)
    drawer.push("Remove")
    assert "loses its labels of left_claw" in drawer.dialog.note.text()
    drawer.save()
    old, new = before.poses[0].labelled, user.on_disk("01.png").poses[0].labelled
    assert (new["nose"], new["right_claw"]) == (old["tail"], old["right_claw"])
    assert "set aside" in user.notices and not user.cards
    assert POSES.learned_model(Store(folder)) is None
    user.press("Ctrl+Z")
    user.settle()
    assert user.on_disk("01.png").poses[0].labelled == old


def test_a_model_is_set_aside_under_the_name_that_its_class_had(launch, tmp_path):
    folder, _ = folder_with(tmp_path, 1, 1, beetle=SKELETON)
    shutil.copy(MODEL, Store(folder).place_to_keep(LEARNED_FILE))
    user = launch(folder, "pose")
    user.window.commands.classes.rename("beetle", "bug")
    user.settle()
    user.menu("Edit the skeleton…")
    drawer = Drawer(user)
    drawer.rename(1, "right_claw")
    drawer.rename(2, "left_claw")
    drawer.push("Up")  # the same names in the same order, for other joints
    drawer.save()
    assert "learned for “bug”" in user.notices and POSES.learned_model(Store(folder)) is None


def test_a_learned_class_has_cards_pins_and_risks_also_after_reopening(
    launch, tmp_path, monkeypatch
):
    learn_at_once(monkeypatch, tmp_path / "cache")
    folder, truth = folder_with(tmp_path, 6, 3, beetle=SKELETON, mouse=MOUSE)
    user = launch(folder, "pose")
    user.app.navigator.go_to("03.png")
    user.press("Ctrl+L")
    user.settle_fully()
    assert user.editor.item is max(user.editor.objects, key=lambda pose: pose.risk)
    user.window.close()
    file = Store(folder).open("04.png")
    file.save(file.document.with_object(file.document.poses[0].model_copy(update={"risk": 0.99})))
    user = launch(folder)
    user.press("Ctrl+R")
    user.app.navigator.go_to("04.png")
    user.settle()
    assert user.pose.risk == 0.99 and user.cards
    assert len(user.window.mode.overlay.drawing.advice.spreads) == len(user.pose.labelled)
    nose, tail = (np.add(user.pose.labelled[name], 0.5) for name in ("nose", "tail"))
    user.click(user.handle("nose"), user.at(tail))
    user.settle()
    assert np.hypot(*np.subtract(user.pose.labelled["tail"], nose)) < 22  # the body has turned
    assert "Take its nose and tail" in user.window.mode.card_choices(user.gallery.pick)
    user.press("Ctrl+A", "Del", "P")
    user.settle()
    found = [SKELETON.arrange(pose.labelled) for pose in user.on_disk().poses]
    assert worst_error(found, truth["04.png"]) < 4.4
    user.press("Shift+2")
    user.draw((100, 110))
    assert user.pose.label == "mouse" and not user.cards


def test_each_class_is_tracked_by_its_own_model_or_not_at_all(launch, tmp_path, answer):
    fly = Skeleton(joints=("a", "b", "c", "d", "e"))
    folder, truth = folder_with(tmp_path, 2, 0, mouse=MOUSE, beetle=SKELETON, fly=fly)
    shutil.copy(folder / "00.png", folder / "01.png")
    model = load_pose_model(MODEL)
    both = replace(model, label="fly", skeleton=fly, others=(model,))
    save_pose_model(Store(folder).place_to_keep(LEARNED_FILE), both)
    answer("confirm_tracking", True)
    user = launch(folder, "pose")
    user.draw((100, 110))
    user.press("T")
    user.wait_until(lambda: user.notices, 10)  # the folder's tracks are read first
    assert "Nothing can track “mouse”" in user.notices and not user.pose.track
    user.press("Del")
    for key, pose in zip(("Shift+2", "Shift+3"), truth["00.png"], strict=True):
        user.press(key)
        user.draw(np.nanmin(pose, axis=0) - 8, np.nanmax(pose, axis=0) + 8)
        user.settle()
    user.press("T")
    user.settle_fully()
    user.wait_until(lambda: not user.window.tracks.is_busy)
    poses = user.on_disk("01.png").poses
    assert sorted(pose.label for pose in poses) == ["beetle", "fly"]
    assert worst_error([p.skeleton.arrange(p.labelled) for p in poses], truth["00.png"]) < 4.4
