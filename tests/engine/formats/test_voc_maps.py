import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from embr_engine.formats.label_maps import PALETTE
from embr_engine.project.store import Store
from tests.engine.formats.round_trips import Trip, blocks, square
from tests.engine.formats.samples import LABELMAP

RED, GREEN = (250, 50, 83), (61, 245, 61)
NOISE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
CLASSES, OBJECTS = "SegmentationClass/a.png", "SegmentationObject/a.png"


def test_a_voc_set_comes_back_with_its_numbers_void_and_splits(tmp_path):
    trip = Trip(tmp_path, "JPEGImages/a.jpg")
    classes = blocks(15, 15, 255, 8, 12, palette=PALETTE)
    classes.putpixel((1, 9), 8)
    files = {CLASSES: classes, OBJECTS: blocks(7, 3, 255, 0, 9, palette=PALETTE)}
    lists = {f"ImageSets/Segmentation/{name}.txt": "a\n" for name in ("trainval", "val")}
    trip.bring(files | lists)
    assert trip.found() == [("person", 64), ("person", 64), ("dog", 64), ("cat", 64)]
    assert trip.document().split == "val"
    trip.export("voc")
    assert all(np.array_equal(trip.pixels(name), files[name]) for name in files)
    assert all(trip.text(name) == "a\n" for name in lists)
    trip.add("kite", square(0, 20))
    trip.export("voc")
    assert (trip.pixels(CLASSES)[20, 0], trip.pixels(OBJECTS)[20, 0]) == (21, 1)
    assert all(np.array_equal(trip.pixels(n)[:20], np.asarray(files[n])[:20]) for n in files)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classification.txt", "__background__\nleaf\nstem\n"),
        ("_classes.csv", "value;class;\n1;leaf;\n2;stem;\n;;\n"),
        ("labelmap.txt", "leaf\nstem\n"),
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, leaf\n2, stem\n"),
    ],
)
def test_an_own_palette_and_its_names_come_back(tmp_path, name, text):
    trip, palette = Trip(tmp_path), [0, 0, 0, *RED, *GREEN]
    trip.bring({"a.png": blocks(2, palette=palette), name: text})
    assert trip.found() == [("stem", 64)]
    trip.export("voc")
    written = Image.open(trip.out / CLASSES)
    assert written.getpalette()[:9] == palette and np.array_equal(written, blocks(2))
    assert trip.text(name) == text


def test_cvat_colours_come_back_and_a_new_class_gets_another(tmp_path):
    trip = Trip(tmp_path)
    files = {CLASSES: blocks(RED, GREEN, GREEN), OBJECTS: blocks(*PALETTE[[2, 1, 3]])}
    trip.bring(files | {"labelmap.txt": LABELMAP})
    assert sorted(trip.found()) == [("aphid", 64), ("leaf: young", 64), ("leaf: young", 64)]
    assert Store(trip.folder).classes().colour_of("aphid") == "#fa3253"
    trip.export("voc")
    assert all(np.array_equal(trip.pixels(name), files[name]) for name in files)
    assert trip.text("labelmap.txt") == LABELMAP
    trip.add("mite", square(0, 20))
    trip.export("voc")
    colour = ",".join(map(str, trip.pixels(CLASSES)[20, 0]))
    assert {f"mite:{colour}::", "aphid:250,50,83:leg,wing:"} < {*trip.text("labelmap.txt").split()}


def as_jpeg(samples, quality=60):
    Image.fromarray(samples).save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        {"a.png": blocks(2, 1, palette=[0, 0, 0, *GREEN, *RED]), "labelmap.txt": LABELMAP},
        {
            "a.png": blocks(RED, GREEN),
            "label_colors.txt": "250 50 83\taphid\n61 245 61 leaf: young",
        },
        {"a.png": blocks((*RED, 255), (*GREEN, 255)), "labelmap.txt": LABELMAP},
    ],
)
def test_a_colour_names_its_class_however_it_is_stored(tmp_path, files):
    trip = Trip(tmp_path)
    assert not trip.bring(files).problems
    found = [(item.label, item.mask.left, item.mask.area) for item in trip.document().objects]
    assert found == [("aphid", 0, 64), ("leaf: young", 8, 64)]


def test_a_colour_map_saved_as_jpeg(tmp_path):
    trip, samples = Trip(tmp_path), np.zeros((30, 40, 3), np.uint8)
    samples[5:25, 3:20], samples[5:25, 20:37] = RED, GREEN
    trip.bring({"SegmentationClass/a.jpg": as_jpeg(samples, 90), "labelmap.txt": LABELMAP})
    assert [area for _, area in trip.found()] == pytest.approx([340, 340], rel=0.05)


def test_colours_without_a_table_and_one_that_it_lacks(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"a.png": blocks(RED, GREEN)})
    assert sorted(trip.found()) == [("colour #3df53d", 64), ("colour #fa3253", 64)]
    files = {"a.png": blocks(RED, (1, 2, 3)), "labelmap.txt": LABELMAP}
    assert "colour 1,2,3" in Trip(tmp_path / "other").bring(files).problems[0]


@pytest.mark.parametrize("colour", [255, (255, 255, 255), (255, 0, 0), 128])
def test_a_binary_mask_saved_as_jpeg_is_cut_halfway(tmp_path, colour):
    trip, rows, columns = Trip(tmp_path), *np.ogrid[:30, :40]
    disc = np.hypot(rows - 14, columns - 19) < 11
    samples = np.multiply.outer(disc, colour).astype(np.uint8)
    assert not trip.bring({"a_mask.jpg": as_jpeg(samples)}).problems
    (item,) = trip.document().objects
    assert item.label == "object" and (item.mask.to_array((30, 40)) != disc).sum() <= 12


def test_a_map_of_classes_saved_as_jpeg_is_refused(tmp_path):
    samples = np.repeat(np.uint8([[0, 120, 255, 0]]), 10, axis=1).repeat(30, axis=0)
    assert (
        "saved with loss" in Trip(tmp_path).bring({"a.jpg": as_jpeg(samples)}, "a.jpg").problems[0]
    )


@pytest.mark.parametrize("name", ["gt/7.png", "masks/mask_7.png", "img_7-seg.bmp", "7_masks.tif"])
def test_a_mask_finds_its_photo_and_comes_back(tmp_path, name):
    trip = Trip(tmp_path, "img_7.jpg", "img_8.jpg")
    trip.bring({name: blocks(255)})
    assert trip.found() == [("object", 64)]
    trip.export("binary-png")
    assert np.array_equal(trip.pixels("img_7.png"), blocks(255))


@pytest.mark.parametrize("values", [(1, 1), (255, 128), (1, 255)])
def test_a_binary_mask_keeps_its_value_and_its_uncertain_band(tmp_path, values):
    trip = Trip(tmp_path)
    trip.bring({"masks/a.png": blocks(*values), "images/a.png": NOISE})
    assert trip.found() == [("object", 64 * values.count(values[0]))]
    trip.export("binary-png")
    assert np.array_equal(trip.pixels("a.png"), blocks(*values))


def test_a_smoothed_edge_is_no_set_of_classes(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"a.png": Image.fromarray(blocks(0, 255, 255)).filter(ImageFilter.BoxBlur(0.4))})
    assert trip.found() == [("object", 128)]
