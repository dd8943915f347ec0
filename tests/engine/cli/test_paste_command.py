from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.formats.voc import PALETTE, PASCAL_CLASSES
from embr_engine.tasks.scenes.scorer_file import load_scorer, save_scorer


@pytest.fixture(autouse=True)
def eager_model(run, scribble_set):
    """The shipped model under other names, with a threshold so low that it always pastes."""
    scribble_set(5)
    shipped = load_scorer()
    names = tuple(f"Thing {number}" for number in range(len(shipped.classes)))
    save_scorer(Path("eager.npz"), replace(shipped, classes=names, threshold=-1.0, rise=0.6))


def test_the_shipped_model_writes_an_indexed_map_in_vocs_colours(run, report_in):
    assert run("paste set/images/00.png -o out")[0] == 0
    with Image.open("out/00.png") as picture:
        assert (picture.mode, picture.size) == ("P", (50, 40))
        assert picture.getpalette() == PALETTE.ravel().tolist()
    (entry,), settings = report_in("out")["images"], report_in("out")["settings"]
    assert (settings["cues"], tuple(settings["classes"])) == ("classic", PASCAL_CLASSES)
    assert len(entry["risks"]) == 30 and entry["risk"] == pytest.approx(min(entry["risks"]))
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["00.png", "report.json"]


def test_ones_own_classes_are_named_and_never_mixed_with_others(run, report_in):
    assert run("paste set/images/00.png -o out --model eager.npz")[0] == 0
    names = Path("out/class_names.txt").read_text().splitlines()
    shown = {names[number] for number in np.unique(Image.open("out/00.png")) if number}
    assert shown and shown == {each["class"] for each in report_in("out")["images"][0]["segments"]}
    assert "lists other classes" in run("paste set/images/01.png -o out")[2]
    assert run("paste set/images/00.png -o voc")[0] == 0
    assert "other classes" in run("paste set/images/01.png -o voc --model eager.npz")[2]


def test_true_labels_and_namesakes_are_not_overwritten(run):
    before = Path("set/masks/00.png").read_bytes()
    assert "00.png is not recorded" in run("paste set/images -o set/masks")[2]
    assert Path("set/masks/00.png").read_bytes() == before
    Image.open("set/images/00.png").save("set/images/00.jpg")
    status, _, said = run("paste set/images -o out --candidates 1")
    assert status == 1 and "00.jpg and 00.png would both" in said
    assert len(list(Path("out").glob("*.png"))) == 4
    assert "Wrote 4 label maps" in run("paste set/images -o out --candidates 2")[2]


def test_a_trained_model_does_not_replace_labels(run):
    before = Path("set/masks/00.png").read_bytes()
    status, _, said = run("train paste set/masks --images set/images -o set/masks/00.png")
    assert status == 1 and "00.png is not recorded" in said
    assert Path("set/masks/00.png").read_bytes() == before


@pytest.mark.parametrize("measure", ["mean-iou", "corpus-iou"])
def test_tuning_judges_the_maps_that_paste_writes(run, measure):
    run("paste set/images -o set/SegmentationClass --model eager.npz --pick map --candidates 1")
    Path("set/SegmentationClass/report.json").unlink()
    Path("set/SegmentationClass/class_names.txt").rename("set/class_names.txt")
    Path("set/images").rename("set/JPEGImages")
    for folder in ("masks", "scribbles"):
        Path("set", folder).rename(folder)
    overlaps = []
    for path in Path("set/SegmentationClass").glob("*.png"):
        said = np.array(Image.open(path))
        truth = np.roll(said, 6, axis=1)
        truth[:5] = 255
        Image.fromarray(truth).save(path)
        said, truth = (labels[5:, :, None] == np.arange(21) for labels in (said, truth))
        overlaps.append([(said & truth).sum(axis=(0, 1)), (said | truth).sum(axis=(0, 1))])
    groups = overlaps if measure == "mean-iou" else [np.sum(overlaps, axis=0)]
    expected = np.mean([np.mean(both[any_ > 0] / any_[any_ > 0]) for both, any_ in groups])

    tune = f"tune paste set --candidates 3 --lambda 0.1 --measure {measure} -o preset.json"
    status, shown, _ = run(f"{tune} --model eager.npz")
    figure_of_map = float(shown.split("MAP")[1].split()[0])
    assert status == 0 and figure_of_map == pytest.approx(100 * expected, abs=0.006)
    assert expected < 1 and "none of the labelled classes" in run(tune)[2]
