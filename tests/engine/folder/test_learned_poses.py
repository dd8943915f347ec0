"""Pre-labelling, auditing and training on a skeleton of one's own, through the commands."""

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from embr_engine.base.progress import no_progress
from embr_engine.cli.main import app
from embr_engine.fewshot import choice
from embr_engine.folder.auditing import still_holds
from embr_engine.folder.examples import summarise
from embr_engine.folder.frames_to_label import suggest_frames
from embr_engine.imaging.image import load_image
from embr_engine.project.audit import last_audit, with_fix
from embr_engine.project.document import Prelabel
from embr_engine.project.store import Store
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.task import POSES
from tests.beetles import (
    SKELETON,
    accept_poses,
    beetles,
    learn_at_once,
    pose_object,
    worst_error,
    write_beetles,
)
from tests.dots import ThresholdLearner, accept_dots, write_dots

CLASSIC = "--cues", "classic"


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def joints_of(document):
    return [SKELETON.arrange(pose.labelled) for pose in document.poses]


@pytest.fixture
def calls(monkeypatch, tmp_path):
    return learn_at_once(monkeypatch, tmp_path / "cache")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "beetles")


def test_prelabel_gives_poses_with_risks_resumes_and_spares_work(store, calls):
    truth = write_beetles(store.folder, 6, 3)
    Image.fromarray(beetles(0, 0)[0]).save(store.folder / "empty.png")
    file = store.open("03.png")
    file.save(file.document.with_object(pose_object(1, truth["03.png"][0] + 9)))
    kept = [store.open(key).document for key in ("00.png", "03.png")]

    assert "Pre-labelled 3 photos with 4 objects" in run("prelabel", store.folder, *CLASSIC)
    assert kept == [store.open(key).document for key in ("00.png", "03.png")]
    document = store.open("04.png").document
    assert document.is_prelabelled and worst_error(joints_of(document), truth["04.png"]) < 4.4
    assert all(0 <= pose.risk < 0.3 and pose.source == "model" for pose in document.poses)
    empty = store.open("empty.png").document
    assert not empty.objects and empty.risk > 0.5  # every labelled frame had two

    model, image = POSES.learned_model(store), load_image(store.photo_path("04.png"))
    assert np.allclose(
        joints_of(solve_objects(model, image, document, [1, 2])), joints_of(document), 0, 0.5, True
    )
    assert "Kept this model's earlier labels on 3" in run("prelabel", store.folder, *CLASSIC)
    assert len(calls) == 1 and POSES.learned_model(store) == model


def test_masks_and_poses_are_learned_side_by_side(store, calls, monkeypatch):
    monkeypatch.setattr(choice, "PIXELS", learner := ThresholdLearner())
    monkeypatch.setitem(choice.LEARNERS, learner.name, learner)
    dots = write_dots(store.folder, 3)
    for key in "0.png", "1.png":
        accept_dots(store, key, dots[key])
    for name in "posed.png", "new.png":
        Image.fromarray(beetles(100)[0]).save(store.folder / name)
    accept_poses(store, "posed.png", beetles(100)[1])
    assert "Learned 2 classes" in run("prelabel", store.folder, *CLASSIC)
    assert store.open("2.png").document.masks
    assert len(store.open("new.png").document.poses) == 2
    assert len(calls[0]) == 1  # a photo with only masks is no evidence against an animal


def test_the_audit_ranks_each_fault_first_and_its_fix_mends_it(store, calls):
    truth = write_beetles(store.folder, 5, 5)
    misplaced, swapped = truth["00.png"].copy(), truth["01.png"].copy()
    misplaced[1, 3] += 12
    swapped[0, 1:3] = swapped[0, 2:0:-1]
    stray = [*truth["03.png"], truth["03.png"][0] * 0.3 + (85, -5)]
    for key, poses in enumerate([misplaced, swapped, truth["02.png"][:1], stray]):
        accept_poses(store, f"0{key}.png", poses)
    assert "Audited 5 photos: 4 labels to check" in run("audit", store.folder, *CLASSIC)
    suspects = sorted(last_audit(store).suspects, key=lambda each: each.key)
    assert [(each.fault, each.object_id) for each in suspects[:3]] == [
        ("misplaced joint", 2),
        ("swapped sides", 1),
        ("missing animal", None),
    ]
    assert suspects[3].object_id == 3
    assert all(len(examples) < 5 for examples in calls)
    for suspect in suspects[:3]:
        document = store.open(suspect.key).document
        fixed = with_fix(document, suspect, store.classes())
        assert worst_error(joints_of(fixed), truth[suspect.key]) < 4.4
        assert still_holds(suspect, document) and not still_holds(suspect, fixed)


def test_train_pose_takes_a_folder_or_its_export(store, calls, tmp_path):
    write_beetles(store.folder, 3, 2)
    run("export", store.folder, "--format", "coco-keypoints", "--out", tmp_path / "coco")
    sources = [store.folder], [tmp_path / "coco" / "keypoints.json", "--images", store.folder]
    for number, source in enumerate(sources):
        said = run("train", "pose", *source, "--out", out := tmp_path / f"{number}.npz")
        assert "of 5 joints, from 4 poses on 2 photos" in said
        assert load_pose_model(out).skeleton == SKELETON
    assert np.allclose(calls[0][1].poses, calls[1][1].poses, 0, 0.01, True)


def test_suggested_frames_differ_and_then_are_the_riskiest(store):
    store.folder.mkdir()
    scenes = [0] * 20 + [1, 1, 2, 2, 3, 3]  # the animals rest for most of the video
    keys = [f"{number:02}.png" for number in range(len(scenes))]
    for key, scene in zip(keys, scenes, strict=True):
        Image.fromarray(beetles(scene)[0]).save(store.folder / key)

    def suggested(count):
        found = suggest_frames(store, summarise(store, keys, no_progress), count)
        return sorted(scenes[keys.index(key)] for key in found)

    assert suggested(4) == [0, 1, 2, 3]
    said = CliRunner().invoke(app, ["prelabel", str(store.folder), *CLASSIC])
    assert "the 20 frames that differ most" in " ".join(f"{said.output}{said.exception}".split())
    accept_poses(store, keys[0], beetles(0)[1])
    assert suggested(3) == [1, 2, 3]
    for key, scene in zip(keys[1:], scenes[1:], strict=True):
        left = Prelabel(model="m", objects=0, risk=0.9 if scene == 2 else 0.1)
        file = store.open(key)
        file.save(file.document.model_copy(update={"status": "draft", "prelabel": left}))
    assert suggested(1) == [2]
