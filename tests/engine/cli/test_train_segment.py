"""``embr train segment``, its model file, and the guard that all the train commands share."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import embr_engine
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import write_atomically
from embr_engine.base.outputs import output_file
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.model import CueMix, EdgeMix, LearnedModel, load_scribble_model
from embr_engine.tasks.masks.training import fitting
from embr_engine.tasks.scenes.scorer_file import SHIPPED_SCORER

VERSION_1 = Path(__file__).with_name("scribble_model_v1.json")
SMALL = "--superpixels 100 -j 1 --planes 3"


def mask_in(path):
    return np.array(Image.open(path)) > 0


@pytest.mark.parametrize("method", ["ssvm", "likelihood"])
def test_a_habit_of_the_labels_is_learned_and_used(run, scribble_set, report_in, method):
    scribble_set(6)
    for path in Path("set/masks").iterdir():  # these labels leave a rim around each disc
        Image.fromarray(ndimage.binary_dilation(mask_in(path), iterations=2)).save(path)
    start = "--model paper --superpixels 100"
    status, _, said = run(f"train segment set -o new/Mine.json --method {method} {start} -j 1")
    assert status == 0 and "6 objects" in said and "gained nothing" not in said
    ious = {}
    for name, flags in {"hand": start, "learned": "--model new/Mine.json"}.items():
        command = f"segment set/images --scribbles set/scribbles -o {name} -j 1 --candidates 1"
        assert run(f"{command} {flags}")[0] == 0
        ours, true = (
            np.array([mask_in(path) for path in sorted(Path(folder).glob("*.png"))])
            for folder in (name, "set/masks")
        )
        ious[name] = (ours & true).sum() / (ours | true).sum()
    assert ious["learned"] > ious["hand"] + 0.03
    assert report_in("learned")["settings"]["model"]["cue_mix"]["bias"] > 0


def test_accepted_masks_without_strokes_teach_by_their_boxes(run, scribble_set):
    scribble_set(5)
    store = Store(Path("set/images").resolve())
    for path in Path("set/masks").iterdir():
        mask = PixelMask.from_array(mask_in(path))
        item = MaskObject(id=1, label="a", colour="#000000", mask=mask, state="fixed")
        store.open(path.name).save(Document(width=50, height=40, status="accepted", objects=[item]))
    status, _, said = run(f"train segment set/images -o m.json --model PAPER {SMALL}")
    assert status == 0 and "strokes of 5 objects" in said
    model = load_scribble_model("m.json")
    assert (model.geodesic, model.cue_mix.geodesic, model.learned_on) == (0, 0, "classic")


def test_an_interrupted_run_keeps_the_old_model_and_goes_on(run, scribble_set, monkeypatch):
    scribble_set(6)
    Path("set/images/05.png").write_bytes(b"damaged")
    with output_file(Path("m.json"), "train segment"):
        write_atomically(Path("m.json"), VERSION_1.read_bytes())
    measure, calls = fitting._measure, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(fitting, "_measure", interrupted)
    command = "train segment set -o m.json --superpixels 60 -j 1 --planes 1"
    assert run(command)[0] == 130
    assert Path("m.json").read_bytes() == VERSION_1.read_bytes()
    status, _, said = run(command)
    assert status == 1 and "1 failed" in said and "05.png" in said
    assert len(calls) == 6 and load_scribble_model("m.json").superpixels == 60


def test_refusals_name_their_cause(run, scribble_set):
    scribble_set(2)
    shutil.copy(VERSION_1, "m.json")
    segment = "segment set/images --scribbles set/scribbles -o out"
    for command, cause in {
        f"train segment set -o new.json {SMALL}": "but 2 could be used",
        "train segment set/images -o new.json": "accepted photos with a mask",
        "train segment nowhere -o new.json": "Cannot read nowhere",
        "train segment set -o new.json --method best": "ssvm, likelihood",
        "train segment set -o m.json/new.json": "Cannot write",
        f"{segment} --model absent.json": "there is no file absent.json",
        f"{segment} --model {SHIPPED_SCORER}": "not a scribble model",
        f"{segment} --model m.json --cues deep": "works with classic cues",
    }.items():
        status, _, said = run(command)
        assert status == 1 and cause in said, said
    assert not Path("new.json").exists()


@pytest.mark.parametrize("task", ["segment", "pose", "paste"])
def test_no_train_command_replaces_a_file_of_another_kind(run, task):
    Path("notes.json").write_text('{"mine": 1}')
    with zipfile.ZipFile("photos.npz", "w") as archive:
        archive.writestr("a.jpg", "precious")
    shutil.copy(SHIPPED_SCORER if task != "paste" else VERSION_1, "other-task")
    for name in ("notes.json", "photos.npz", "other-task"):
        status, _, said = run(f"train {task} . -o {name}")
        assert status == 1 and f"{name} is not recorded" in said
    assert "is a folder" in run(f"train {task} . -o .")[2]


def test_a_version_1_file_still_loads():
    assert embr_engine.load_scribble_model(VERSION_1) == LearnedModel(
        superpixels=1200,
        edge_weight=1.5,
        learned_on="classic",
        cue_mix=CueMix(hand_set=0.9, svm=0.2, geodesic=-0.05, bias=-0.15, doubt=-0.1),
        edge_mix=EdgeMix(hand_set=0.8, length=0.01, contrast=0.07, boundary=0.02),
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"embr_scribble_model_version": 2}, "newer EMBR"),
        ({"embr_scribble_model_version": None}, "not a scribble model"),
        ({"edge_mix": {"length": -0.1}}, "edge_mix.length must be from 0"),
        ({"cue_mix": {"bias": float("nan")}}, "cue_mix.bias must be"),
        ({"cue_mix": {"bais": 1}}, "cue_mix.bais"),
        ({"cue_mix": {"bias": 1}}, "cue_mix is incomplete"),
        ({"superpixels": 10**9}, "limit of 20,000"),
        ({"learned_on": "both"}, "'classic' or 'deep'"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, change, cause):
    (path := tmp_path / "m.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(EmbrError, match=cause):
        load_scribble_model(path)
