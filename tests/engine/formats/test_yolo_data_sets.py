"""YOLO data sets as trainers, tools and models lay them out."""

import numpy as np
import pytest
import yaml
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.formats.exchange import mask_object
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.store import Store

BOX = "0.5 0.5 0.5 0.4"
OTHER = "train: pets/images/train\nval: pets/images/val\nnames: [cat, dog]"


@pytest.fixture
def write(tmp_path):
    def run(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return run


def document(folder, key="a.png"):
    return Store(folder).open(key).document


@pytest.mark.parametrize(
    ("files", "named", "label"),
    [
        ({"set/My Set.YML": "names: [x, y]", "set/args.yaml": "epochs: 3"}, "set", "y"),
        ({"set/s.yaml": "nc: 2", "set/model.yaml": "nc: 9\nbackbone: []"}, "set", "class 1"),
        ({"set/s.yaml": "train: /content/gone/images\nnames: [x, y]"}, "set/labels", "y"),
        ({"set/config/s.yaml": "names: {1: y}"}, "set", "y"),
        ({"set/s.yaml": "names: [x, y]", "set/t.yaml": "names: [p, q]"}, "set/t.yaml", "q"),
        ({"set/s.yaml": "names: [x, y]", "data.yaml": OTHER}, "set/labels", "y"),
        ({"set/labels/classes.txt": "x\ny", "data.yaml": OTHER}, "set", "y"),
        ({"data.yaml": OTHER}, "set", "class 1"),
        ({"data.yaml": "names: [cat, dog]\nkpt_shape: [17, 3]"}, "set/labels", "class 1"),
        ({"data.yaml": "{damaged"}, "set", "class 1"),
        ({"data.yaml": "path: set\ntrain: images\nnames: [x, y]"}, "set/labels", "y"),
        ({"data.yaml": "path: set\ntrain: images\nnames: [x, y]"}, "data.yaml", "y"),
    ],
)
def test_the_settings_of_these_labels_are_found(make_photos, write, tmp_path, files, named, label):
    folder = make_photos("a.png")
    write(files | {"set/labels/a.txt": f"1 {BOX}"})
    assert not import_annotations(Store(folder), tmp_path / named).problems
    assert [item.label for item in document(folder).shapes] == [label]


def test_two_settings_that_disagree_are_not_guessed_between(make_photos, bring):
    files = {"a.txt": f"0 {BOX}", "s.yaml": "names: [x]", "t.yaml": "names: [y]"}
    with pytest.raises(EmbrError, match=r"s\.yaml.*t\.yaml.*Import from the YAML file"):
        bring(make_photos("a.png"), files)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([f"0 {BOX} 0.9", f"0 {BOX} 1"], [("box", 0.9, None), ("box", 1, None)]),
        ([f"0 {BOX} 1", f"0 {BOX} 12"], [("box", None, 1), ("box", None, 12)]),
        ([f"0 {BOX} 9e-05 1", f"0 {BOX} .8 2"], [("box", 9e-5, 1), ("box", 0.8, 2)]),
        (["0 0 0 1 0 1 1", "0 0 0 1 0 1 1 0.5"], [("polygon", None, None), ("polygon", 0.5, None)]),
        (["0 .5 .1 .8 .5 .5 .9 .2 .5 0.7"], [("oriented_box", 0.7, None)]),
        (["0 .5 .1 .9 .5 .5 .9 .2 .5"], [("polygon", None, None)]),
        ([f"0 {BOX}", "0 .5 .5 0 .2", "0 .1 .1", "0 .1 .1 .2 .2 .3 .3"], [("box", None, None)]),
    ],
)
def test_what_a_row_is(make_photos, bring, rows, expected):
    folder = make_photos("a.png")
    assert not bring(folder, {"a.txt": "\n".join(rows)}).problems
    assert [(item.form, item.score, item.track) for item in document(folder).shapes] == expected


def test_poses_show_by_their_flags_and_a_models_by_its_settings(make_photos, bring):
    folder = make_photos("a.png", "b.png")
    bring(folder, {"a.txt": f"0 {BOX} .5 .5 2.000000 0 0 0"})
    assert document(folder).poses[0].keypoints().tolist() == [[20, 15, 2], [0, 0, 0]]
    files = {"m/b.txt": f"0 {BOX} .5 .5 .93 .1 .1 .2 0.8", "m/m.yaml": "nc: 1\nkpt_shape: [2, 3]"}
    bring(folder, files)
    (item,) = document(folder, "b.png").poses
    assert (item.score, item.keypoints().tolist()) == (0.8, [[20, 15, 2], [4, 3, 1]])


LAYOUTS = {
    "{kind}/{split}": "train: images/train\nval: [images/valid]",
    "{split}/{kind}": "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
    "{kind}/{split}/deep": "path: C:\\gone\ntrain: train.txt\nval: val.txt",
}


@pytest.fixture(params=LAYOUTS)
def twins(request, make_photos, write):
    """A data set whose two splits each have an ``a.png``. With where its parts lie."""

    def place(kind, split):
        return request.param.format(kind=kind, split=split)

    folder = make_photos(*(f"{place('images', s)}/a.png" for s in ("train", "valid")), folder="set")
    Image.effect_noise((40, 30), 50).save(folder / place("images", "valid") / "a.png")
    write({"set/s.yaml": f"{LAYOUTS[request.param]}\nnames: [x, y]"})
    for number, (split, name) in enumerate((("train", "train"), ("valid", "val"))):
        write({f"set/{place('labels', split)}/a.txt": f"{number} {BOX}\n"})
        write({f"set/{name}.txt": f"./{place('images', split)}/a.png\n"})
    return folder, place


@pytest.mark.parametrize("named", ["", "s.yaml"])
def test_photos_of_one_name_keep_their_labels_and_splits(twins, tmp_path, named):
    folder, place = twins
    assert not import_annotations(Store(folder), folder / named).problems
    export_annotations(Store(folder), "yolo", out := tmp_path / "out")
    settings = yaml.safe_load((out / "data.yaml").read_text())
    for number, (split, name) in enumerate((("train", "train"), ("valid", "val"))):
        assert settings[name] == place("images", split)
        assert (out / place("labels", split) / "a.txt").read_text() == f"{number} {BOX}\n"


def test_one_splits_labels_never_reach_the_others_photo(twins):
    folder, place = twins
    opened = folder / place("images", "valid")
    report = import_annotations(Store(opened), folder / place("labels", "train"))
    assert report.photos == 0 and "its photo is" in report.problems[0]
    assert not import_annotations(Store(folder), folder / place("labels", "train")).problems
    assert document(folder, f"{place('images', 'train')}/a.png").split == "train"
    assert not document(opened).objects


def test_an_outline_is_simplified_and_has_its_boxes(make_photos, tmp_path):
    store = Store(make_photos("a.png", size=(400, 300)))
    y, x = np.mgrid[:300, :400] + 0.5
    mask = PixelMask.from_array((abs(x + y - 350) < 100) & (abs(x - y - 50) < 40))
    file = store.open("a.png")
    file.save(file.document.with_object(mask_object("bar", mask)))

    def row(format_name):
        report = export_annotations(store, format_name, tmp_path / "out")
        words = (tmp_path / "out" / "labels" / "a.txt").read_text().split()
        return np.array(words[1:], float).reshape(-1, 2) * (400, 300), report

    ring, report = row("yolo")
    assert len(ring) <= 8 and 0.99 <= report.ious[0] <= 1
    assert np.allclose(row("yolo-boxes")[0], [(200, 150), (mask.width, mask.height)])
    corners = sorted(row("yolo-obb")[0].tolist())
    assert np.allclose(corners, [(130, 120), (170, 80), (230, 220), (270, 180)], atol=1.5)
