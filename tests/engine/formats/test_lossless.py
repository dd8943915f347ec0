"""Import then export gives generated files back, and an edit changes only what was edited."""

import base64
import io
import json
import random
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco_mask

from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.project.classes import ClassList
from embr_engine.project.objects import ShapeObject
from embr_engine.project.shapes import as_mask_object
from embr_engine.project.store import Store

KEYS = ["a.png", "b.png", "sub/c.png", "sub/d.png"]
NAMES = ["shapes", "images", "no", "7", "犬", "a: b", "dog", "dog", "dog ", "", "_background_"]
WIDTH, HEIGHT = 40, 30
SEEDS = range(4)


def junk(dice, depth=2):
    """Fields that no tool has."""
    values = [None, True, 0, -3, 2**70, 0.1, 1e-9, "", "é\n\ud800", [1, [2]], float("inf")]
    names = dice.sample(["x", "shapes", "note", "größe", "uuid"], dice.randrange(3))
    return {n: junk(dice, depth - 1) if depth and n == "x" else dice.choice(values) for n in names}


def ring(dice, count=None):
    angles = np.linspace(0, 2 * np.pi, count or dice.randint(3, 7), endpoint=False)
    x, y, radius = dice.uniform(10, 30), dice.uniform(10, 20), dice.uniform(3, 9)
    points = np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])
    return points.round(dice.choice([0, 2, 9])).tolist()


def pixels(dice):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[3 : dice.randint(8, 20), 5 : dice.randint(9, 30)] = 1
    mask[5, 7] = 0
    return mask


def some(dice, **fields):
    return {name: value for name, value in fields.items() if dice.random() < 0.5}


def coco_file(dice, joints=0):
    numbers = dice.sample(range(900), 60)
    as_id = dice.choice([int, str])
    images = [
        {"id": as_id(numbers.pop()), "file_name": key, "width": WIDTH, "height": HEIGHT}
        | some(dice, license=2, attributes={"night": True, **junk(dice)})
        | junk(dice)
        for key in dice.sample(KEYS, len(KEYS))
    ]
    categories = [
        {"id": numbers.pop(), "name": name} | some(dice, supercategory="all") | junk(dice)
        for name in dice.sample(NAMES, 7)
    ]
    for category in categories if joints else ():
        category |= {"keypoints": [f"j{n}" for n in range(joints)], "skeleton": [[0, 1]]}
    annotations = []
    for _ in range(12):
        runs = coco_mask.encode(np.asfortranarray(pixels(dice)))
        regions = [
            [np.ravel(ring(dice)).tolist() for _ in range(dice.randint(1, 3))],
            {"size": runs["size"], "counts": runs["counts"].decode()},
            {"size": [HEIGHT, WIDTH], "counts": [50, 0, 0, 100, 1050]},
            [],
        ]
        flags = [dice.randrange(3) for _ in range(joints)]
        annotations.append(
            {"id": numbers.pop(), "image_id": dice.choice(images[1:])["id"]}
            | {"category_id": dice.choice(categories[:-1])["id"], "bbox": [1.1, 2.2, 10.1, 7.7]}
            | some(dice, segmentation=dice.choice(regions), area=dice.random(), iscrowd=1)
            | some(dice, score=dice.random(), track_id=dice.randrange(3), group_id=4)
            | some(dice, attributes={"occluded": True, "rotation": 0.0, **junk(dice)})
            | ({"keypoints": [n for v in flags for n in (7.25, 9, v)]} if joints else {})
            | junk(dice)
        )
    content = {"images": images, "categories": categories, "annotations": annotations}
    return (
        some(dice, info=junk(dice), licenses=[{"id": 2, "name": "CC"}]) | content | some(dice, z=1)
    )


def png(array):
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def labelme_file(dice):
    kinds = {"polygon": 5, "rectangle": 2, "circle": 2, "line": 2, "linestrip": 4, "point": 1}
    kinds |= {"points": 3, "rotation": 4, "oriented_rectangle": 4, "cuboid": 8, "mask": 2}
    shapes = []
    for kind in dice.choices(list(kinds), k=dice.choice([0, 6, 14])):
        shapes.append(
            {"label": dice.choice([*NAMES, "__ignore__"]), "shape_type": kind}
            | {
                "points": ring(dice, 8)[1 : 1 + kinds[kind]]
                if kinds[kind] < 3
                else ring(dice, kinds[kind])
            }
            | some(dice, group_id=dice.choice([None, 0, 1, "g"]), description="why", score=0.5)
            | some(
                dice, flags={"big": True, "iscrowd": False}, attributes=junk(dice), difficult=True
            )
            | ({"mask": png(pixels(dice)[:9, :9] * 255)} if kind == "mask" else {})
            | junk(dice)
        )
        if kind == "rectangle":
            shapes[-1]["points"] = [[20.5, 18], [3, 4.25]]
    embedded = dice.choice([None, png(np.zeros((HEIGHT, WIDTH), np.uint8))])
    fields = {"imageData": embedded, "imageHeight": HEIGHT, "imageWidth": WIDTH, "shapes": shapes}
    return junk(dice) | some(dice, version="2.4", flags={"day": False}) | fields


def yolo_rows(dice, kind, has_scores, has_tracks):
    rows = []
    for _ in range(dice.choice([0, 3, 5])):
        box = [dice.uniform(0.3, 0.7), dice.uniform(0.3, 0.7), 0.25, dice.uniform(0.1, 0.3)]
        outline = (
            np.array(ring(dice, 4 if kind == "yolo-obb" else None)) / (WIDTH, HEIGHT)
        ).ravel()
        joints = [n for _ in range(3) for n in (dice.random(), dice.random(), dice.randrange(3))]
        numbers = {"yolo-boxes": box, "yolo-pose": box + joints}.get(kind, outline)
        words = [dice.choice(["{:g}", "{:.3f}", "{}"]).format(n) for n in numbers]
        words += [f"{dice.random():g}"] * has_scores + [str(dice.randint(2, 40))] * has_tracks
        rows.append(" ".join([str(dice.randrange(5)), *words]) + "\n")
    return "".join(rows)


@pytest.fixture
def store(make_photos):
    return Store(make_photos(*KEYS))


@pytest.fixture
def export(store, tmp_path):
    def run(format_name, folder=None):
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        assert not export_annotations(Store(folder or store.folder), format_name, out).problems
        return out

    return run


def read(path):
    return json.loads(path.read_text())


def edit(store, key, change):
    """Applies ``change`` to the photo's objects."""
    file = store.open(key)
    file.save(file.document.model_copy(update={"objects": tuple(change(*file.document.objects))}))


def moved(item, part=0):
    """With one vertex elsewhere."""
    parts = list(item.parts)
    parts[part] = ((1.0, 2.0), *parts[part][1:])
    return item.model_copy(update={"parts": tuple(parts)})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("joints", [0, 3])
def test_coco_comes_back(store, bring, export, seed, joints):
    content = coco_file(random.Random(seed), joints)
    assert not bring(store.folder, {"x.json": content}).problems
    out = export("coco-keypoints" if joints else "coco")
    assert read(out / ("keypoints.json" if joints else "instances.json")) == content


@pytest.mark.parametrize("seed", SEEDS)
def test_labelme_comes_back(store, bring, export, seed):
    dice = random.Random(seed)
    files = {key.replace("png", "json"): labelme_file(dice) for key in KEYS}
    assert not bring(store.folder, files).problems
    out = export("labelme")
    for key, (name, content) in zip(KEYS, files.items(), strict=True):
        written = read(out / name)
        assert ((out / name).parent / written.pop("imagePath")).resolve() == store.folder / key
        assert written == content


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["yolo", "yolo-boxes", "yolo-obb", "yolo-pose"])
def test_yolo_comes_back(store, bring, export, seed, kind):
    dice = random.Random(seed)
    files = {f"labels/{key[:-4]}.txt": yolo_rows(dice, kind, seed > 0, seed > 1) for key in KEYS}
    names = dice.sample(NAMES, 7)
    settings = [{"names": names, "nc": 7}, {"names": dict(enumerate(names))}, {"nc": 7}][seed]
    settings |= {"roboflow": {"license": "CC BY 4.0", "version": 2}, "on": False}
    settings |= {"kpt_shape": [3, 3], "flip_idx": [2, 1, 0]} if kind == "yolo-pose" else {}
    assert not bring(store.folder, files | {"any.yml": yaml.safe_dump(settings)}).problems
    for format_name in {kind, "yolo" if kind != "yolo-pose" else kind}:
        out = export(format_name)
        assert {name: (out / name).read_text() for name in files} == files
        written = yaml.safe_load((out / "data.yaml").read_text())
        assert written.keys() - settings.keys() == {"train", "val"}
        assert written.items() >= settings.items()


def test_labelmes_own_examples_come_back(shared_data, tmp_path):
    store = Store(shared_data / "labelme", tmp_path / "kept")
    assert not import_annotations(store, store.folder).problems
    export_annotations(store, "labelme", tmp_path / "out")
    for path in store.folder.glob("*.json"):
        assert read(tmp_path / "out" / path.name) | {"imagePath": 0} == read(path) | {
            "imagePath": 0
        }


def test_cocos_two_files_imported_together_each_come_back(shared_data, tmp_path):
    store = Store(shared_data / "coco" / "train2017", tmp_path / "kept")
    assert not import_annotations(store, shared_data / "coco").problems
    for format_name, name, given in (
        ("coco", "instances", "instances"),
        ("coco-keypoints", "keypoints", "person_keypoints"),
    ):
        export_annotations(store, format_name, tmp_path / "out")
        content = read(shared_data / "coco" / f"{given}_train2017.json")
        assert read(tmp_path / "out" / f"{name}.json") == content


SQUARE = [2, 2, 12, 2, 12, 12, 2, 12]


def test_a_coco_edit_changes_only_what_was_edited(store, bring, export):
    content = coco_file(random.Random(0))
    image = next(each["id"] for each in content["images"] if each["file_name"] == "a.png")
    first, second = (each["id"] for each in content["categories"][:2])
    fields = {"image_id": image, "category_id": first, "segmentation": [SQUARE], "area": 1.5}
    fields |= {"bbox": [2, 2, 10, 10], "own": [1], "attributes": {"a": 1, "b": 2, "track_id": 5}}
    content["annotations"] = [fields | {"id": number} for number in (30, 10, 50, 20, 99)]
    bring(store.folder, {"x.json": content})

    def change(vertex, relabelled, attributes, masked, deleted):
        yield moved(vertex)
        yield relabelled.model_copy(update={"label": store.classes().names[1]})
        yield attributes.model_copy(update={"attributes": {"a": 3}, "track": 6})
        yield as_mask_object(masked, (HEIGHT, WIDTH))
        yield vertex.model_copy(update={"id": 9})

    edit(store, "a.png", change)
    written = read(export("coco") / "instances.json")
    assert written | {"annotations": 0} == content | {"annotations": 0}
    vertex, copy, relabelled, attributes, masked = written["annotations"]
    geometry = {"segmentation": [[1, *SQUARE[1:]]], "bbox": [1, 2, 11, 10], "area": 105}
    assert vertex == fields | geometry | {"id": 30}
    assert copy == fields | {"id": 100}
    assert relabelled == fields | {"id": 10, "category_id": second}
    assert attributes == fields | {"id": 50, "attributes": {"a": 3, "track_id": 6}}
    assert coco_mask.area(masked["segmentation"]) == 100
    assert masked == fields | {"id": 20, "area": 100, "segmentation": masked["segmentation"]}


def test_a_moved_joint_leaves_the_others_as_they_were_spelled(store, bring, export):
    row = "1 0.5 0.5 0.9 0.9 0.1234567 0.5 2.000000 0.7 0.7 0 0.25 0.25 1"
    settings = "names: [a, b]\nkpt_shape: [3, 3]\nflip_idx: [2, 1, 0]"
    bring(store.folder, {"labels/a.txt": row, "pose.yaml": settings})
    edit(store, "a.png", lambda item: [item.with_pins({2: (20, 15)})])
    out = export("yolo-pose")
    assert (out / "labels/a.txt").read_text() == row[:-11] + "0.500000 0.500000 1\n"
    assert yaml.safe_load((out / "data.yaml").read_text())["flip_idx"] == [2, 1, 0]


def test_a_yolo_edit_changes_only_what_was_edited(store, bring, export):
    rows = "1 0.1 0.1 0.9166667 0.1 0.5 0.9 0.75\n0 0.2 0.2 0.4 0.2 0.3 0.5 0.5\n"
    bring(store.folder, {"a.txt": rows, "classes.txt": "cat\ndog"})
    edit(store, "a.png", lambda one, two: [moved(one), two.model_copy(update={"label": "ape"})])
    out = export("yolo")
    assert (out / "labels/a.txt").read_text() == (
        "1 0.025000 0.066667 0.9166667 0.1 0.5 0.9 0.75\n2 0.2 0.2 0.4 0.2 0.3 0.5 0.5\n"
    )
    assert yaml.safe_load((out / "data.yaml").read_text())["names"] == {
        0: "cat",
        1: "dog",
        2: "ape",
    }


def test_a_labelme_edit_changes_only_what_was_edited(store, bring, export):
    square = np.reshape(SQUARE, (4, 2)).tolist()
    polygon = {"label": "cat", "points": square, "shape_type": "polygon", "group_id": 3, "own": 1}
    shapes = [
        polygon,
        polygon | {"shape_type": "rectangle", "group_id": None, "flags": {"a": True, "b": True}},
        polygon | {"points": [[20, 20], [30, 20], [30, 28]], "own": 2},
    ]
    bring(store.folder, {"a.json": {"shapes": shapes}})

    def change(group, box):
        yield moved(group, part=1)
        yield box.model_copy(update={"parts": (((0, 0), (5, 6)),), "attributes": {"a": False}})
        yield ShapeObject(id=7, label="cat", colour="#000000", form="polygon", parts=group.parts)

    edit(store, "a.png", change)
    *old, new, its_part = read(export("labelme") / "a.json")["shapes"]
    assert old == [
        shapes[0],
        shapes[1] | {"points": [[0, 0], [5, 0], [5, 6], [0, 6]], "flags": {"a": False}},
        shapes[2] | {"points": [[1, 2], [30, 20], [30, 28]]},
    ]
    assert new["group_id"] == its_part["group_id"] == 4


@pytest.mark.parametrize("opened", ["..", "sub"])
def test_numbers_and_flip_idx_hold_whichever_folder_is_opened(store, bring, export, opened):
    settings = {"names": ["a", "b", "b", "c"], "kpt_shape": [2, 2], "flip_idx": [1, 0]}
    row = "2 0.5 0.5 0.5 0.5 0.4 0.4 0.6 0.6\n"
    bring(store.folder, {"labels/sub/c.txt": row, "data.yaml": yaml.safe_dump(settings)})
    out = export("yolo-pose", store.folder / opened)
    assert [path.read_text() for path in (out / "labels").rglob("*.txt")] == [row]
    assert yaml.safe_load((out / "data.yaml").read_text()).items() >= settings.items()


@pytest.mark.parametrize("opened", [".", "sub"])
def test_a_renamed_class_keeps_its_number_and_a_deleted_one_moves_none(
    store, bring, export, opened
):
    bring(store.folder, {"sub/c.txt": "2 .5 .5 .5 .5", "classes.txt": "ant\nbee\ncat"})
    store.update_classes(
        lambda classes: ClassList.without(classes, ["ant"]).changed("cat", name="kit")
    )
    edit(store, "sub/c.png", lambda item: [item.model_copy(update={"label": "kit"})])
    out = export("yolo", store.folder / opened)
    assert next((out / "labels").rglob("c.txt")).read_text() == "2 .5 .5 .5 .5\n"
    assert list(yaml.safe_load((out / "data.yaml").read_text())["names"].values())[1:] == [
        "bee",
        "kit",
    ]


@pytest.mark.parametrize("opened", ["..", "sub"])
def test_a_class_made_here_keeps_its_number_in_another_folder(store, export, opened):
    store.update_classes(lambda classes: classes.with_names(["ant", "bee"]))
    box = ShapeObject(id=1, label="bee", colour="#000000", form="box", parts=[[(0, 0), (9, 9)]])
    edit(store, "sub/c.png", lambda: [box])
    out = export("yolo", store.folder / opened)
    assert next((out / "labels").rglob("c.txt")).read_text().startswith("1 ")


def test_what_a_format_cannot_hold_is_counted(store, bring, tmp_path):
    polygon = {"label": "cat", "points": [[2, 2], [9, 2], [9, 9]], "score": 0.5, "track_id": 2}
    polygon["flags"] = {"iscrowd": True, "old": True}
    shapes = [polygon, {"label": "cat", "shape_type": "point", "points": [[3, 3]]}]
    bring(store.folder, {"a.json": {"shapes": shapes, "flags": {"day": True}}})
    text = " ".join(export_annotations(store, "yolo-boxes", tmp_path / "out").lines())
    for loss in ("Crowd flags", "Scores", "Track ids", "Objects whose attributes were"):
        assert f"{loss} lost: 1." in text
    assert "Photos whose attributes were lost: 1." in text and "Points left out" in text
    assert "the box around them: 1." in text and "that they came in holds: 1." in text
