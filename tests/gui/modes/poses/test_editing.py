import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from benchmarks.window.driver import RIGHT
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.scan import ANNOTATIONS_FOLDER
from embr_engine.tasks.masks.task import MaskTask
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model
from embr_engine.tasks.poses.task import PoseTask
from embr_gui.modes.poses.figures import differing_limbs
from embr_gui.modes.poses.tools import limb_offers

WALKER, FOLLOWER = ((26, 26), (160, 232)), ((186, 18), (300, 232))
ARM = ("left_shoulder", "left_elbow", "left_wrist")


@pytest.fixture
def user(launch, people):
    return launch(people, "pose")


@pytest.fixture
def boxed(user):
    user.draw(*WALKER[::-1])
    user.settle()
    return user


def drag(user, joint, point):
    """Returns where the mouse really was, counted in pixel centres."""
    user.click(user.handle(joint), place := user.at(point))
    user.settle()
    spot = user.canvas.view.to_photo(user.canvas.mapFrom(user.window, place).toPointF())
    return pytest.approx((spot.x() - 0.5, spot.y() - 0.5), abs=0.006)


def stored(user):
    return user.on_disk().find(user.editor.item.id)


def card_joints(user, card):
    return user.gallery.search_result.problem.body.joints(user.gallery.labelling(card)).round(2)


def test_browsing_shows_a_skeleton_and_stores_nothing(user, people):
    assert len(user.pose.labelled) == 14 and len(user.cards) > 1
    user.set_number("diversity", "0.2")
    user.press("D", "A", "Ctrl+1", "Ctrl+2")
    user.settle()
    assert not (people / ANNOTATIONS_FOLDER).exists()
    shown = user.pose.points
    user.press("Return")
    user.settle()
    document = user.on_disk("a.png")
    assert (document.status, document.poses[0].state) == ("accepted", "fixed")
    assert document.poses[0].points == shown
    user.press("Del")
    user.settle()
    assert user.editor.item is None and not user.on_disk().objects


def test_each_box_is_another_person(boxed):
    boxed.draw(*FOLLOWER[::-1])
    boxed.settle()
    first, second = boxed.on_disk().poses
    assert np.mean(first.points, axis=0)[0] < 165 < np.mean(second.points, axis=0)[0]
    boxed.click(boxed.at((90, 130)), modifier=Qt.KeyboardModifier.ControlModifier)
    assert boxed.editor.item.id == first.id
    boxed.draw((320, 5), (326, 15))
    assert "too small" in boxed.notices and len(boxed.editor.objects) == 2


def test_a_new_pose_never_shows_with_the_cards_of_the_one_before(boxed):
    live, heard = boxed.mode("pose").overlay._live, []
    boxed.app.sessions.changed.connect(lambda _: heard.append(live.pose))
    boxed.draw(*FOLLOWER)
    assert heard[0].id == 2 and not any(heard[0].points)


def test_find_people_adds_those_who_have_no_pose(user):
    user.press("P")
    user.settle()
    poses = user.on_disk().poses
    assert poses and all(item.box != (0, 0, 330, 250) and item.labelled for item in poses)
    user.press("P")
    user.settle()
    assert user.on_disk().poses == poses and "nobody else" in user.notices


def test_the_body_follows_a_drag_which_is_one_undo_step(boxed):
    before, history = boxed.pose, boxed.editor.session.history
    steps, path = history.count(), [boxed.at((x, 30)) for x in (100, 130, 150)]
    with boxed.holding([boxed.handle("left_wrist"), *path]):
        boxed.settle()
        assert boxed.pose.labelled["left_elbow"] != before.labelled["left_elbow"]
        assert stored(boxed) == before
    boxed.settle()
    assert history.count() == steps + 1 and stored(boxed) == boxed.pose
    boxed.press("Ctrl+Z")
    boxed.settle()
    assert stored(boxed) == before
    with boxed.holding([boxed.handle("left_wrist"), *path]):
        boxed.press("Esc")
    boxed.settle()
    assert stored(boxed) == boxed.pose == before


def test_a_pin_is_exact_and_survives_every_slider(boxed):
    spot = drag(boxed, "right_wrist", (71.3, 118.8))
    for field, share in (("candidates", 0.3), ("diversity", 0.9), ("temperature", 1), ("alpha", 0)):
        boxed.click(boxed.on_slider(field, share))
        boxed.settle()
        assert stored(boxed).labelled["right_wrist"] == spot
    boxed.window.research.methods.generators.actions()[1].trigger()
    boxed.settle()
    wrist = BODY.joints.index("right_wrist")
    assert all(tuple(card_joints(boxed, card.labelling)[wrist]) == spot for card in boxed.cards)
    boxed.click(boxed.handle("right_wrist"))
    boxed.settle()
    assert not stored(boxed).pins and stored(boxed).labelled["right_wrist"] != spot


def test_doubt_and_differences_are_pointed_out(boxed):
    scene = boxed.window.mode.overlay.drawing
    chances = {joint: spread.chance_wrong for joint, spread in scene.advice.spreads.items()}
    assert len(chances) == 14 and chances[scene.advice.worst] == max(chances.values()) > 0
    boxed.click(boxed.handle(BODY.joints[scene.advice.worst]))
    boxed.settle()
    assert boxed.pose.pins[0] not in boxed.window.mode.overlay.drawing.advice.spreads
    pick = card_joints(boxed, boxed.gallery.pick)
    other = pick.copy()
    other[BODY.joints.index("left_wrist")] += 40
    assert [BODY.limbs[n] for n in np.flatnonzero(differing_limbs(other, pick, BODY.limbs))] == [
        (10, 11)
    ]


def test_one_limb_is_taken_from_a_card_or_from_the_canvas(boxed):
    places = [BODY.joints.index(name) for name in ARM]
    row = len(boxed.cards) - 1
    arm = card_joints(boxed, boxed.cards[row].labelling)[places]
    boxed.click(boxed.card(row), button=RIGHT)
    menu = QApplication.activePopupWidget()
    next(each for each in menu.actions() if each.text() == "Take its left arm").trigger()
    menu.close()
    boxed.settle()
    assert stored(boxed).pins == tuple(places)
    assert np.array_equal(np.array(stored(boxed).points)[places], arm)
    boxed.activate()
    boxed.press("Ctrl+Z", "L")
    boxed.settle()
    poses = np.array([card_joints(boxed, card.labelling) for card in boxed.gallery.groups])
    boxed.draw(limb_offers(boxed.gallery)[1].joints[-1] + 0.5)
    boxed.settle()
    pins = list(stored(boxed).pins)
    assert (poses[:, pins] == np.array(stored(boxed).points)[pins]).all(axis=(1, 2)).any()
    assert len(pins) == 3


def test_swapped_sides_stay_swapped(boxed):
    spot = drag(boxed, "right_wrist", (71, 119))
    before = stored(boxed).labelled
    boxed.press("X")
    boxed.settle()
    after = stored(boxed).labelled
    assert after["left_wrist"] == spot and after["left_ankle"] == before["right_ankle"]
    assert stored(boxed).pins == (BODY.joints.index("left_wrist"),)


def test_three_states_are_saved_and_a_far_joint_can_be_grabbed(boxed, answer, tmp_path):
    spot = drag(boxed, "left_ankle", (130, 420))
    assert boxed.canvas.rect().contains(
        boxed.canvas.mapFrom(boxed.window, boxed.handle("left_ankle"))
    )
    for joint, clicks in (("left_ankle", 1), ("head_top", 2), ("right_ankle", 3)):
        for _ in range(clicks):
            boxed.click(boxed.handle(joint), button=RIGHT)
    answer("ask_to_save", tmp_path / "poses.json")
    boxed.press("Ctrl+Shift+S")
    boxed.settle()
    (annotation,) = json.loads((tmp_path / "poses.json").read_text())["annotations"]
    rows = dict(
        zip(BODY.joints, np.reshape(annotation["keypoints"], (-1, 3)).tolist(), strict=True)
    )
    assert (tuple(rows["left_ankle"][:2]), rows["left_ankle"][2]) == (spot, 1)
    assert rows["head_top"] == [0, 0, 0] and rows["right_ankle"][2] == 2
    spot = drag(boxed, "left_ankle", (140, 210))
    assert stored(boxed).labelled["left_ankle"] == spot


def test_a_chosen_pose_changes_only_where_it_is_edited(boxed):
    wanted = card_joints(boxed, boxed.cards[2].labelling)
    boxed.click(boxed.card(2))
    boxed.move(QPoint(5, 5))
    boxed.click(boxed.on_slider("diversity", 0.9))
    boxed.settle()
    drag(boxed, "head_top", (100, 10))
    assert (np.array(stored(boxed).points) != wanted).any(axis=1).sum() == 1


@pytest.mark.parametrize("task", [PoseTask, MaskTask])
def test_switching_mode_in_mid_solve_loses_nothing(user, hold, task):
    gate = hold("make_problem", task)
    work = [("Ctrl+2", WALKER[::-1]), ("Ctrl+1", ((240, 90), (240, 140)))]
    for key, points in work if task is PoseTask else work[::-1]:
        user.press(key)
        user.draw(*points)
        user.wait_until(gate.reached.is_set)
        user.paint()
    assert not user.cards
    gate.opened.set()
    user.settle()
    document = user.on_disk()
    assert len(document.poses[0].labelled) == 14 and document.masks[0].mask.area
    assert user.gallery.search_result.problem_key.task is user.editor.task is not task
    assert len(user.panels.objects.list.objects.rows) == 1 and not user.notices
    user.press("Ctrl+Z", "Ctrl+Z")
    assert isinstance(user.editor.task, task) and not user.editor.session.document.objects


def test_masks_can_be_drawn_while_the_pose_solver_is_compiled(launch, people, hold):
    user, gate = launch(people), hold("warm_up", PoseTask)
    assert not gate.reached.is_set()
    user.press("Ctrl+2")
    user.wait_until(gate.reached.is_set)
    assert user.window.hint_bar.hint.text.startswith("Preparing")
    user.press("Ctrl+1")
    user.draw((240, 90), (240, 140))
    user.wait_until(lambda: user.editor.item.mask, seconds=25)
    gate.opened.set()


def test_each_mode_has_its_own_keys_steering_and_sample(launch):
    user = launch(None)
    user.set_number("candidates", "7")
    user.press("Ctrl+2", "B")
    user.settle()
    assert [len(item.labelled) for item in user.editor.objects] == [14, 14]
    assert user.panels.steering.boxes["candidates"].text() == "50"
    assert user.window.mode.tool_actions[0].isChecked()
    user.press("Ctrl+1")
    user.settle()
    assert user.mask.any() and len(user.gallery.decision.sequence) == 7


def test_a_folder_remembers_its_mode_and_model(user, launch, people, answer, tmp_path):
    answer("ask_file", people / "a.png")
    user.menu("Load a pose model…")
    user.settle()
    assert "not a pose model" in user.notices and user.cards
    model = load_pose_model()
    legless = np.where(np.isin(np.arange(14), (0, 1, 4, 5)), -1, model.joint_parts)
    changes = {"joint_parts": legless, "image_sides_only": True}
    save_pose_model(tmp_path / "upper.npz", type(model)(**vars(model) | changes))
    answer("ask_file", tmp_path / "upper.npz")
    user.menu("Load a pose model…")
    user.settle()
    assert "face the camera" in user.notices and user.window.mode.facing.isVisible()
    user.draw(*WALKER[::-1])
    user.set_number("candidates", "1")
    user.settle()
    left_as = user.on_disk()
    user.window.close()
    again = launch(people)
    again.settle()
    assert len(again.pose.labelled) == 10 and again.on_disk() == left_as
    spot = drag(again, "left_knee", (200, 180))
    assert stored(again).labelled["left_knee"] == spot and len(stored(again).labelled) == 11
