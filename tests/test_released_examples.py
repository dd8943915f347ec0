"""The examples in the docs of the first release, word for word, on small generated photos.

They stay as they are when the docs change: they stand for the programs that users wrote.
"""

import json
import logging
import math
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import embr_engine as embr
from embr_engine.cli.main import main
from embr_engine.tasks.samples import pose_sample
from tests.footage import write_frames, write_video

OBJECT = np.zeros((48, 64), bool)
OBJECT[12:36, 16:48] = True


def run(command):
    """Returns the folder or file after -o, if any."""
    words = shlex.split(command)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", words)
        patch.setattr(logging.getLogger("embr"), "handlers", [])
        try:
            status = main()
        except SystemExit as end:
            status = end.code
    assert not status, command
    return Path(words[words.index("-o") + 1]) if "-o" in words else None


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


def person():
    """The sample photo's left half, in which someone stands within the examples' box."""
    photo = Image.open(pose_sample().path).convert("RGB")
    return np.array(photo.crop((0, 0, 340, 500)).resize((230, 338)))


def is_the_object(path):
    return ((np.array(Image.open(path)) > 0) == OBJECT).mean() > 0.97


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """``photos/`` with ``strokes/`` and ``instances.json``, and one photo with its strokes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_, **__: tmp_path / "config")
    strokes = np.zeros(OBJECT.shape, np.uint8)
    strokes[22:26, 22:42], strokes[2:6, 4:60] = 1, 2
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "bird"}]}
    for folder in ("photos", "strokes"):
        Path(folder).mkdir()
    for number in range(6):
        noise = np.random.default_rng(number).integers(0, 30, (*OBJECT.shape, 3), np.uint8)
        photo = noise + np.where(OBJECT[..., None], (210, 60, 40), (30, 90, 140)).astype(np.uint8)
        Image.fromarray(photo).save(f"photos/{number}.jpg", quality=95)
        Image.fromarray(strokes).save(f"strokes/{number}.png")
        coco["images"].append({"id": number, "file_name": f"{number}.jpg"})
        outline = {"segmentation": [[16, 12, 48, 12, 48, 36, 16, 36]], "category_id": 1}
        coco["annotations"].append({"id": number, "image_id": number, **outline})
    Path("instances.json").write_text(json.dumps(coco))
    shutil.copy("photos/0.jpg", "photo.jpg")
    shutil.copy("strokes/0.png", "strokes.png")


@pytest.fixture
def accepted():
    """The photos' objects are imported, and accepted as the window would store it."""
    run("embr import photos/ --from instances.json --existing replace")
    for path in Path("photos/embr-annotations").glob("*.jpg.json"):
        path.write_text(json.dumps(read(path) | {"status": "accepted"}))
    shutil.copytree("photos", "my-photos")


def test_segment():
    assert is_the_object(run("embr segment photos/ --scribbles strokes/ -o masks/") / "5.png")


def test_pose():
    shutil.rmtree("photos")
    write_frames(Path("photos"), [person()] * 2)
    Image.fromarray(person()).save("photo.jpg")
    assert len(read(run("embr pose photos/ -o poses/") / "keypoints.json")["annotations"]) == 2
    assert len(read(run("embr pose photo.jpg -o out") / "keypoints.json")["annotations"]) == 1


@pytest.mark.parametrize(
    "command",
    [
        "embr track clip.mp4 -o track/",
        "embr track clip.mov -o out",
        "embr track frames/ -o out --box 40,10,180,320 --smoothness 1",
    ],
)
def test_track(command):
    source = Path(command.split()[2])
    (write_video if source.suffix else write_frames)(source, [person()] * 2)
    assert len(read(run(command) / "keypoints.json")["annotations"]) == 2


def test_paste():
    assert len(list(run("embr paste photos/ -o labels/").rglob("5.png"))) >= 1


def test_select(capsys):
    masks = np.zeros((3, 9, 30), bool)
    masks[0, :, :5], masks[1, :, 10:25], masks[2, :, 11:26] = True, True, True
    np.savez("candidates.npz", candidates=masks, scores=[2, 1.9, 1.8])
    Path("translations.nbest").write_text("0 ||| a cat ||| f ||| -1\n0 ||| a dog ||| f ||| -2\n")
    run("embr select candidates.npz --loss iou --temperature 1")
    assert json.loads(capsys.readouterr().out)["pick"] == 1
    run("embr select candidates.npz --loss iou --temperature 1 --alpha 0.7")
    assert "pick" in json.loads(capsys.readouterr().out)
    run("embr select translations.nbest --loss chrf")
    assert "a cat" in capsys.readouterr().out


def test_import_and_export(accepted):
    exported = read(run("embr export photos/ --format coco -o dataset/") / "instances.json")
    assert [item["area"] for item in exported["annotations"]] == [OBJECT.sum()] * 6


def test_train_segment(accepted):
    shutil.copytree("photos", "new")
    run("embr train segment photos/ -o mine.json")
    out = run("embr segment new/ --scribbles strokes/ --model mine.json -o masks/")
    assert is_the_object(out / "5.png")
    assert isinstance(embr.load_scribble_model("mine.json"), embr.ScribbleModel)


@pytest.mark.parametrize(
    "command",
    [
        "embr train paste photos/ -o birds.npz",
        "embr train paste instances.json --images photos/ -o m.npz",
    ],
)
def test_train_paste(accepted, command):
    run(command).rename("birds.npz")
    shutil.copytree("photos", "new-photos")
    out = run("embr paste new-photos/ --model birds.npz -o labels/")
    assert is_the_object(next(out.rglob("5.png")))


def test_train_rerank(accepted):
    run("embr train rerank segment my-photos/ -o mine.json")
    out = run("embr segment photos/ --scribbles strokes/ --reranker mine.json -o out")
    assert is_the_object(out / "5.png")


def test_tune(accepted):
    assert read(run("embr tune segment my-photos/ -o preset.json"))


def test_the_readme_s_python():
    image = embr.load_image("photo.jpg")
    strokes = embr.load_scribbles("strokes.png")
    result = embr.segment(image, strokes)
    embr.save_mask("mask.png", result.mask)
    assert is_the_object("mask.png")


def test_the_api_page_s_python():
    image = embr.load_image("photo.jpg")
    scribbles = embr.load_scribbles("strokes.png")
    result = embr.segment(image, scribbles, model=embr.PAPER_MODEL, temperature=math.inf)
    embr.save_cutout("cutout.png", image, result.mask)
    runner_up = result.candidate_mask(result.risks.argsort()[1])
    assert runner_up.shape == OBJECT.shape and runner_up.dtype == bool
    assert Image.open("cutout.png").mode == "RGBA"


def test_selecting_among_your_own_masks():
    masks = np.zeros((4, 60, 80), bool)
    masks[0, 5:20, 5:20] = True
    masks[1, 20:50, 26:66] = True
    masks[2, 20:50, 30:70] = True
    masks[3, 20:50, 34:74] = True
    scores = [2.0, 1.8, 1.7, 1.6]
    selection = embr.select(masks, scores, loss="iou", temperature=1.0)
    assert selection.pick == 2
    assert selection.risks.round(2).tolist() == [0.69, 0.42, 0.39, 0.44]


def test_divmbest_over_your_own_solver():
    unary = np.array([[2.0, 0.0], [0.6, 0.4], [0.5, 0.4], [0.5, 0.3], [0.0, 2.0]])
    switch = -0.5 * (1 - np.eye(2))

    def viterbi(unary):
        best, steps = unary[0], []
        for row in unary[1:]:
            options = best[:, None] + switch
            steps.append(options.argmax(axis=0))
            best = options.max(axis=0) + row
        path = [best.argmax()]
        for step in reversed(steps):
            path.append(step[path[-1]])
        return path[::-1]

    def score(labels):
        return unary[np.arange(len(labels)), labels].sum() + switch[labels[:-1], labels[1:]].sum()

    labellings = embr.divmbest(viterbi, unary, diversity=0.23, candidates=5)
    selection = embr.select(labellings, [score(labels) for labels in labellings], loss="hamming")
    assert labellings[:2].tolist() == [[0, 0, 0, 0, 1], [0, 1, 1, 1, 1]]
    assert labellings[selection.pick].tolist() == [0, 0, 0, 0, 1]
