import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.cli.main import main
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.project.store import Store
from embr_engine.tasks.scenes.classic import proposing
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.learning import learn_scorer
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import SHIPPED_SCORER, load_scorer, save_scorer

FROZEN = Path(__file__).parent / "version1"


def lowest_iou(scorer, image, truth):
    problem = build_scene_problem(prepare_scene(image, scorer))
    labels = problem.label_map(problem.open_solver().solve())
    pairs = [(labels == number, truth == number) for number in range(3)]
    return min((said & true).sum() / (said | true).sum() for said, true in pairs)


@pytest.fixture
def train(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["embr", "train", "paste", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize("cues", ["classic", "deep"])
def test_the_command_learns_new_classes(cues, train, voc_set, drawn_scene, tmp_path, request):
    if cues == "deep":
        request.getfixturevalue("deep_cues")
    code, printed = train(voc_set, "-o", tmp_path / "new" / "model.npz", "--cues", cues)
    assert code == 0
    assert "test photos: 1." in printed
    assert ("Too few examples of disc (5), block (5)" in printed) == (cues == "classic")
    scorer = load_scorer(tmp_path / "new" / "model.npz")
    assert (scorer.classes, scorer.examples) == (("disc", "block"), (5, 5))
    assert (scorer.cues is None) == (cues == "classic")
    assert lowest_iou(scorer, *drawn_scene(5)) > 0.8


@pytest.mark.parametrize("cues", ["classic", "deep"])
def test_a_model_of_version_1_still_finds_its_classes(cues, drawn_scene, tmp_path, request):
    """The weights are only as lasting as the descriptors that they were fitted to."""
    if cues == "deep":
        request.getfixturevalue("deep_cues")
    save_scorer(tmp_path / "copy", load_scorer(FROZEN / f"{cues}.npz"))
    scorer = load_scorer(tmp_path / "copy")
    assert (scorer.classes, scorer.examples) == (("disc", "block"), (5, 5))
    assert lowest_iou(scorer, *drawn_scene(5)) > 0.8


def test_a_second_run_goes_on_where_one_was_cancelled(voc_set, tmp_path, monkeypatch):
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path / "cache"))
    proposed, propose = [], proposing.propose
    monkeypatch.setattr(proposing, "propose", lambda image: proposed.append(1) or propose(image))
    examples = read_examples(voc_set)
    del examples.examples[3:]

    def cancel(done, total, stage):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn_scorer(examples, None, cancel)
    assert len(proposed) == 2
    examples.examples[0].photo.write_bytes(b"damaged")
    learned = learn_scorer(examples)
    assert len(proposed) == 3
    assert learned.scorer.examples == (2, 2)
    assert "p0.png" in learned.notes[-1]


def test_voc_coco_and_accepted_work_give_the_same_examples(voc_set, drawn_scene, tmp_path):
    store = Store(shutil.copytree(voc_set / "JPEGImages", tmp_path / "folder"))
    import_annotations(store, voc_set / "SegmentationClass")
    for seed in range(5):
        file = store.open(f"p{seed}.png")
        file.save(file.document.model_copy(update={"status": "accepted"}))
    export_annotations(store, "coco", tmp_path / "coco", accepted_only=True)
    coco_file = next((tmp_path / "coco").glob("[!.]*.json"))
    for source in ([voc_set], [store.folder], [coco_file, store.folder]):
        found = read_examples(*source)
        assert list(found.counts().items()) == [("disc", 5), ("block", 5)]
        for seed, example in enumerate(found.examples):
            labels = example.class_map(["disc", "block"])
            assert np.array_equal(labels[1:], drawn_scene(seed)[1][1:])
            assert (labels[0] == (255 if source == [voc_set] else 0)).all()

    content = json.loads(coco_file.read_text())
    content["annotations"][0]["iscrowd"] = 1
    coco_file.write_text(json.dumps(content))
    crowded = read_examples(coco_file, store.folder)
    assert sum(crowded.counts().values()) == 9
    assert 255 in crowded.examples[0].class_map(["disc", "block"])


@pytest.mark.parametrize(
    "text", ["\ufeffP5\r\n\r\n p4 \r\n", "JPEGImages\\p5.png\rJPEGImages/p4.PNG"]
)
def test_a_split_is_read_as_people_write_it(voc_set, text):
    (voc_set / "ImageSets/Segmentation/Mine.txt").write_bytes(text.encode())
    found = read_examples(voc_set, splits=["mine"]).examples
    assert [example.photo.name for example in found] == ["p4.png", "p5.png"]


def test_the_command_names_what_is_wrong(train, voc_set, tmp_path):
    out, photo = tmp_path / "model.npz", voc_set / "JPEGImages" / "p0.png"
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (9, 9)).save(tmp_path / "empty" / "a.png")
    for arguments, cause in [
        ((voc_set, "-o", out, "--split", "val"), "has no split val. It has: test, train."),
        ((voc_set, "-o", photo), "is not recorded"),
        ((voc_set, "-o", tmp_path), "is a folder"),
        ((tmp_path / "empty", "-o", out), "no labelled object"),
        ((tmp_path / "absent", "-o", out), "Cannot read"),
    ]:
        code, printed = train(*arguments)
        assert code == 1
        assert cause in printed
    assert not out.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"embr_paste_model_version": 2}, "newer EMBR"),
        ({"weights": np.zeros((5, 2))}, "not a pasting model"),
        ({"classes": ["disc", "disc"]}, "not a pasting model"),
        ({"classes": np.array([{}, {}], object)}, "not a pasting model"),
        ({"threshold": np.nan}, "not a pasting model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(change, cause, tmp_path):
    np.savez(tmp_path / "model.npz", **dict(np.load(FROZEN / "classic.npz")) | change)
    with pytest.raises(EmbrError, match=cause):
        load_scorer(tmp_path / "model.npz")


def test_the_shipped_classic_models_are_small():
    models = [path for path in SHIPPED_SCORER.parent.glob("*.npz") if "deep" not in path.name]
    assert sum(path.stat().st_size for path in models) < 25e6
