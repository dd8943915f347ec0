import re
from collections import Counter

import pytest
import yaml
from typer.testing import CliRunner

from embr_engine.cli.exchange import _FORMATS_HELP
from embr_engine.cli.main import app
from embr_engine.folder.exporting import export_annotations
from embr_engine.formats.registry import WRITERS
from embr_engine.formats.splits import assign_splits, split_of_folders, split_of_name
from embr_engine.project.store import Store


def assign(keys, share=0.2, videos=None, **imported):
    return assign_splits({key: imported.get(key) for key in keys}, videos or {}, share, Counter())


def names(count):
    return [f"p{number}" for number in range(count)]


@pytest.mark.parametrize("share", [0.1, 0.2, 0.5])
def test_the_share_is_met_and_adding_photos_moves_none(share):
    few, many = assign(names(200), share), assign(names(4000)[::-1], share)
    assert few.items() <= many.items()
    assert Counter(few.values())["val"] == pytest.approx(200 * share, abs=2)
    irregular = assign([f"{number}-{number % 7}.jpg" for number in range(4000)], share)
    assert Counter(irregular.values())["val"] / 4000 == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.99])
@pytest.mark.parametrize("imported", [None, "train", "val", "test"])
def test_two_photos_are_enough_for_both_sides(share, imported):
    for start in range(20):
        keys = names(22)[start : start + 2]
        splits = assign(keys, share, **dict.fromkeys(keys, imported))
        assert sorted(splits.values()) == ["train", "val"]


def test_imported_splits_stay_and_test_photos_are_never_drawn_on():
    imported = {"p0": "val", "p1": "train", "p2": "test"}
    assert assign(names(50), **imported).items() >= imported.items()
    splits = assign(names(3), p0="train", p1="train", p2="test")
    assert splits["p2"] == "test" and {splits["p0"], splits["p1"]} == {"train", "val"}


def test_a_training_set_that_came_alone_is_divided_as_new_photos_are():
    imported = dict.fromkeys(names(100), "train")
    assert assign(names(100), **imported).items() <= assign(names(105), **imported).items()
    assert set(assign(names(100), share=0, **imported).values()) == {"train"}


def test_a_videos_frames_stay_together_unless_it_is_the_only_one():
    videos = {key: f"clip {number % 3}" for number, key in enumerate(names(30))}
    splits = assign(names(30), videos=videos)
    assert len({(videos[key], splits[key]) for key in videos}) == 3 and "val" in splits.values()
    alone = assign(names(10), videos=dict.fromkeys(names(10), "clip"))
    assert list(alone.values()) == ["train"] * 8 + ["val"] * 2


def test_the_names_of_splits():
    folders = ["Train", "valid", "val2017", "obj_train_data", "testing", "trainval", "contest"]
    assert [split_of_folders([name]) for name in folders] == [
        *("train", "val", "val", "train", "test", None, None)
    ]
    stems = ["instances_val2017", "lvis_v1_train", "train_val", "interval", "_annotations.coco"]
    assert [split_of_name(stem) for stem in stems] == ["val", "train", None, None, None]


def test_an_export_lists_each_photo_on_one_side(make_photos, bring, tmp_path):
    frames = [f"clip.mp4.frames/{number}.png" for number in range(20)]
    keys, out = frames + [f"{number}.png" for number in range(20)], tmp_path / "out"
    folder = make_photos(*keys)
    bring(folder, {key.replace("png", "txt"): "0 .5 .5 .2 .2" for key in keys})
    export_annotations(Store(folder), "yolo", out)
    settings = yaml.safe_load((out / "data.yaml").read_text())
    train, val = ((out / settings[split]).read_text().split() for split in ("train", "val"))
    assert sorted(train + val) == sorted(f"./images/{key}" for key in keys) and train and val
    assert sum("clip" in line for line in val) in (0, 20)

    export_annotations(Store(folder), "yolo", out, val_share=0)
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert settings["train"] == settings["val"] and not (out / "val.txt").exists()


def test_the_command_takes_a_share_and_names_every_format(make_photos, bring, tmp_path):
    keys = [f"{number}.png" for number in range(20)]
    folder, out = make_photos(*keys), tmp_path / "out"
    bring(folder, {key.replace("png", "txt"): "" for key in keys})

    def embr(*arguments):
        return CliRunner().invoke(app, ["export", str(folder), "-o", str(out), *arguments])

    for share in ("0.5", "50%", "50"):
        assert embr("--format", "YOLO", "--val", share).exit_code == 0
        assert len((out / "val.txt").read_text().split()) == pytest.approx(10, abs=1)
    for wrong in (("--val", "0.5"), ("--format", "yolo", "--val", "nan"), ("--format", "x")):
        assert embr(*wrong).exit_code == 2
    assert set(re.findall(r"[\w-]+", _FORMATS_HELP)) >= set(WRITERS)
