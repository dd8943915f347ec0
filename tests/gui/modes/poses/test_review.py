import json

import numpy as np
import pytest

from embr_engine.cli.main import app
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import COCO_SKELETON
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses import task
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_gui.modes.poses import label_check

BOX = (26, 26, 160, 232)


@pytest.fixture
def labels(people, tmp_path):
    """The model's own answer in COCO's joints: as it is, from behind, and upside down."""
    person = task.prepare_box(load_image(people / "a.png"), load_pose_model(), BOX)
    item = PoseObject.blank(1, "person", "#000000", COCO_SKELETON).with_pins({0: (75, 50)})
    problem = task.person_problem(person, item)
    item = item.model_copy(update={"points": problem.points(problem.open_solver().solve())})
    right = item.keypoints()
    wrong = np.where(right[:, 2:] > 0, right * (1, -1, 1) + (0, 258, 0), 0)
    rows = right, item.with_sides_swapped().keypoints(), wrong
    content = {
        "images": [{"id": n, "file_name": f"{name}.png"} for n, name in enumerate("abc")],
        "categories": [{"id": 1, "name": "person", "keypoints": COCO_SKELETON.joints}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [26, 26, 134, 206], "keypoints": points}
            for n, points in enumerate(each.ravel().tolist() for each in rows)
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(content))
    return tmp_path / "labels.json"


@pytest.fixture
def imported(people, labels, launch):
    import_annotations(Store(people), labels)
    return launch(people)


def test_the_queue_puts_the_most_disputed_labels_first(launch, people, labels, answer):
    user = launch(people)
    answer("ask_import", (False, "skip", False))
    answer("ask_file", labels)
    user.press("Ctrl+I")
    user.settle()
    assert user.editor.kind == "pose" and "Compared the labels of 3 photos" in user.notices
    user.menu("Show the review queue")
    user.settle()
    assert user.app.listing.keys == ["c.png", "a.png", "b.png"]
    right, behind, wrong = (user.on_disk(f"{name}.png").poses[0] for name in "abc")
    assert right.risk == pytest.approx(behind.risk) and wrong.risk > right.risk + 0.2
    assert all(item.points == item.start for item in (right, behind, wrong))
    assert user.window.mode.overlay.drawing.advice.words.startswith("disputed")


def test_the_comparison_can_be_stopped_and_spares_an_edit(imported, monkeypatch):
    def slow(image, model, item, steering, checkpoint):
        while held:
            checkpoint()
        return 0.5

    held = True
    monkeypatch.setattr(label_check, "label_risk", slow)
    imported.press("Ctrl+R")
    [row] = imported.window.job_bar.rows.values()
    imported.wait_until(lambda: row.stage.text() == "Comparing labels: 0 of 3")
    imported.paint()
    imported.click(imported.within(row.stop))
    assert all(imported.on_disk(f"{name}.png").risk is None for name in "abc")
    imported.menu("Compare all labels with the candidates")
    imported.pause(0.2)
    imported.click(imported.handle("nose"), imported.at((60, 40)))
    held = False
    imported.settle()
    assert imported.on_disk("b.png").risk == 0.5
    assert imported.on_disk("a.png").poses[0].pins == (0,)


def test_imported_joints_move_one_at_a_time_and_outlast_the_model(imported):
    before = imported.pose
    imported.click(imported.on_slider("diversity", 0.9))
    imported.click(imported.handle("left_ear"), imported.at((95, 45)))
    imported.settle()
    after = imported.on_disk().poses[0].labelled
    assert after.pop("left_ear") == pytest.approx((94.5, 44.5), abs=0.5)
    assert after == before.labelled
    imported.click(imported.card(3))
    imported.settle()
    chosen = imported.on_disk().poses[0].labelled
    assert chosen["nose"] == (75, 50) and "left_ear" in chosen and "right_ear" not in chosen
    imported.draw((300, 232), (186, 18))
    imported.settle()
    assert imported.pose.skeleton == before.skeleton and len(imported.pose.labelled) == 12


def test_the_pose_commands_joints_arrive_where_the_window_puts_its_own(launch, people, tmp_path):
    user = launch(people / "a.png", "pose")
    suggested = user.pose.points
    app(["pose", str(people / "a.png"), "-o", str(tmp_path / "out")], standalone_mode=False)
    assert not import_annotations(Store(people), tmp_path / "out").problems
    assert user.on_disk().poses[0].points == suggested


def test_candidates_face_the_way_the_labels_do(imported):
    picks = []
    for _ in "ab":
        picks.append(imported.window.mode.live.as_card(imported.gallery.pick))
        imported.press("D")
        imported.settle()
    assert picks[0].points == picks[1].with_sides_swapped().points
