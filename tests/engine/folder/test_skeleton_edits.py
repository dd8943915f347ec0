import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml

from embr_engine.base.errors import EmbrError
from embr_engine.fewshot.poses.examples import LabelledFrame, pose_classes
from embr_engine.fewshot.poses.learner import training_set
from embr_engine.folder.bulk_edit import undo_edit
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.skeleton_edits import change_skeleton, set_aside_learned, with_skeleton
from embr_engine.formats.skeleton_files import read_skeletons
from embr_engine.imaging.skeleton import BODY, COCO_SKELETON, HAND, Skeleton
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model
from embr_engine.tasks.poses.task import LEARNED_FILE, POSES, can_solve
from embr_engine.tracking.documents import Placing, with_placing
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.track_file import track_path
from tests.beetles import MODEL, SHAPE, SKELETON, beetles, pose_object, write_beetles

UNNAMED_SIDES = Skeleton(joints=("nose", "port", "starboard", "tail", "tag"), pairs=((1, 2),))
RENAMES = {"left_claw": "port", "right_claw": "starboard"}


@pytest.fixture
def store(tmp_path):
    write_beetles(tmp_path / "frames", 3, 2)
    return Store(tmp_path / "frames")


def test_pairs_are_stored_only_where_the_names_do_not_tell_them():
    assert SKELETON.with_pairs([(1, 2)]) == SKELETON and "pairs" not in SKELETON.model_dump()
    assert SKELETON.with_pairs([(2, 1)]).sides[1:3] == ["right", "left"]
    assert Skeleton(joints=("legR4", "legL4", "legL3")).side_pairs == ((1, 0),)
    assert SKELETON.with_pairs([]).mirror_order == [0, 1, 2, 3, 4]
    merged = UNNAMED_SIDES.merged(
        Skeleton(joints=("a", "b", "port", "ear_l", "ear_r"), pairs=((1, 0),))
    )
    assert merged.side_pairs == ((1, 2), (6, 5), (7, 8))
    for pairs in [(0, 0)], [(0, 1), (1, 2)], [(0, 5)]:
        with pytest.raises(ValueError, match="pair"):
            SKELETON.with_pairs(pairs)


def test_the_model_of_people_solves_people_alone():
    def is_solved(skeleton):
        pose = PoseObject.blank(1, "any", "#000000", skeleton)
        return can_solve(pose.model_copy(update={"box": (0, 0, 99, 99)}), (99, 99))

    mouse = Skeleton(joints=("nose", "left_ear", "right_ear", "neck"))
    dog = Skeleton(joints=(*BODY.joints, "tail"), not_human=True)
    assert not any(map(is_solved, (mouse, dog, HAND)))
    assert all(map(is_solved, (BODY, COCO_SKELETON, Skeleton(joints=BODY.joints[6:]))))


@pytest.mark.parametrize("seed", range(20))
def test_each_label_follows_its_joint_through_any_edit(seed):
    random = np.random.default_rng(seed)
    pose = pose_object(1, beetles(seed)[1][0]).with_pins({1: (3, 4)})
    pose = pose.model_copy(update={"visibility": ("hidden", *pose.visibility[1:])})
    names = random.permutation([*SKELETON.joints, "p", "q"]).tolist()
    changes = {old: names.pop() if random.random() < 0.8 else None for old in SKELETON.joints}
    skeleton = Skeleton(
        joints=random.permutation([*filter(None, changes.values()), *names]).tolist()
    )
    changed = PoseObject(**dict(with_skeleton(pose, skeleton, changes)))
    assert changed.skeleton == skeleton
    assert changed.labelled == {changes[n]: at for n, at in pose.labelled.items() if changes[n]}
    assert [skeleton.joints[pin] for pin in changed.pins] == [*filter(None, [changes["left_claw"]])]
    hidden = [
        n for n, seen in zip(skeleton.joints, changed.visibility, strict=True) if seen == "hidden"
    ]
    assert hidden == [*filter(None, [changes["nose"]])]


def test_joints_that_the_class_never_had_keep_their_labels():
    pose = pose_object(1, beetles(0)[1][0])
    changed = with_skeleton(pose, Skeleton(joints=("tail", "tag")), {"nose": "tail"})
    assert sorted(changed.labelled.values()) == sorted(pose.labelled.values())
    assert changed.labelled["tail"] == pose.labelled["nose"]
    assert with_skeleton(pose, HAND, {}) is pose


def test_an_edit_reaches_the_folder_its_export_and_the_learner_and_is_undone(store, tmp_path):
    before = store.open("00.png").document
    edit = change_skeleton(store, "beetle", UNNAMED_SIDES, RENAMES)
    after = store.open("00.png").document
    assert len(edit.summaries) == 2 and after.status == "accepted"
    assert after.poses[0].labelled["port"] == before.poses[0].labelled["left_claw"]
    export_annotations(store, "yolo-pose", tmp_path / "out")
    settings = tmp_path / "out" / "data.yaml"
    assert yaml.safe_load(settings.read_text())["flip_idx"] == [0, 2, 1, 3, 4]
    assert read_skeletons(settings) == {"beetle": UNNAMED_SIDES}
    frames = [
        LabelledFrame(
            image.copy, SHAPE, [with_skeleton(pose_object(1, poses[0]), UNNAMED_SIDES, RENAMES)]
        )
        for image, poses in (beetles(seed, 1) for seed in range(12))
    ]
    (taught,) = pose_classes(frames, store.classes())
    assert training_set(taught.examples, taught.skeleton).shapes.mirror.tolist() == [0, 2, 1, 3, 4]
    undo_edit(store, edit)
    assert store.open("00.png").document == before and not store.classes().classes


def test_a_track_keeps_a_renamed_joint_and_drops_its_candidates(store):
    file = store.open("00.png")
    pose = file.document.poses[0].model_copy(update={"track": 3, "state": "picked"})
    file.save(file.document.with_object(pose))
    (path := track_path(store, "", 3)).write_bytes(b"candidates")
    change_skeleton(store, "beetle", SKELETON.model_copy(update={"limbs": ()}), {})
    assert path.exists()
    change_skeleton(store, "beetle", UNNAMED_SIDES, RENAMES)
    assert not path.exists()
    joints = np.ones((5, 2), np.float32)
    frame = FrameCandidates(joints[None], np.zeros(1), np.zeros(1), None, False, 0, SKELETON)
    placed = with_placing(store.open("00.png").document, 3, Placing(joints, False, 0, frame, True))
    assert placed.poses[0].points[:2] == ((1, 1), pose.labelled["left_claw"])


def test_only_the_changed_class_is_set_aside(store):
    model = load_pose_model(MODEL)
    save_pose_model(
        store.place_to_keep(LEARNED_FILE), replace(model, others=(replace(model, label="fly"),))
    )
    set_aside_learned(store, {"beetle"})
    assert [each.label for each in POSES.learned_model(store).learned.classes] == ["fly"]
    set_aside_learned(store, {"fly"})
    assert POSES.learned_model(store) is None


def test_skeletons_are_read_from_label_files_without_their_photos(tmp_path):
    categories = [{"id": 1, "name": "fish", "keypoints": ["mouth", "fin"], "skeleton": [[1, 2]]}]
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [],
        "categories": categories,
    }
    (path := tmp_path / "a.json").write_text(json.dumps(content))
    assert read_skeletons(path) == {"fish": Skeleton(joints=("mouth", "fin"), limbs=((0, 1),))}
    (tmp_path / "boxes.yaml").write_text("names: [fish]")
    (tmp_path / "cut.json").write_text(path.read_text()[:60])
    shutil.copy(MODEL, tmp_path / "model.npz")
    for name in "boxes.yaml", "cut.json", "model.npz", "absent.json":
        with pytest.raises(EmbrError, match=f"No skeleton was found in {name}"):
            read_skeletons(tmp_path / name)
