import numpy as np
import pytest
from PIL import Image

from embr_engine.folder.importing import import_annotations
from embr_engine.formats.voc import PALETTE
from embr_engine.project.store import Store


def bands(*values, palette=False, dtype=np.uint8):
    """A 40×30 map whose first rows have these values."""
    indices = np.zeros((30, 40), dtype)
    indices[: len(values)] = np.array(values)[:, None]
    picture = Image.fromarray(indices)
    if palette:
        picture.putpalette(PALETTE.tobytes())
    return picture


def test_the_palette_is_vocs(shared_data):
    sample = next((shared_data / "voc2007" / "SegmentationClass").glob("*.png"))
    assert Image.open(sample).getpalette() == PALETTE.ravel().tolist()


def test_voc_objects_take_their_class_from_the_class_map(make_photos, bring, areas):
    folder = make_photos("JPEGImages/a.jpg", "JPEGImages/b.jpg")
    files = {
        "SegmentationObject/a.png": bands(1, 2, 2, 255, palette=True),
        "SegmentationClass/a.png": bands(15, 15, 15, 255, 8, palette=True),
        "SegmentationClass/b.png": bands(12, 0, 12, palette=True),
        "ImageSets/Segmentation/train.txt": "a\nb\n",
    }
    report = bring(folder, files)
    assert not report.problems and "void" in report.lines()[1]
    assert areas(folder, "JPEGImages/a.jpg") == [("person", 40), ("person", 80), ("cat", 40)]
    assert areas(folder, "JPEGImages/b.jpg") == [("dog", 80)]


@pytest.mark.parametrize("names", ["__ignore__\n_background_\nleaf\nstem", "leaf\r\nstem\r\n"])
def test_grey_maps_with_a_list_of_names(make_photos, bring, areas, names):
    folder = make_photos("a.jpg", "b.jpg")
    assert not bring(
        folder, {"a.png": bands(1), "b.png": bands(2, 1), "labels.txt": names}
    ).problems
    assert areas(folder, "a.jpg") == [("leaf", 40)]
    assert areas(folder, "b.jpg") == [("leaf", 40), ("stem", 40)]


def test_a_16_bit_map_keeps_its_values_apart(make_photos, bring, areas):
    folder = make_photos("a.jpg")
    names = "".join(f"class {number}\n" for number in range(1, 1002))
    bring(folder, {"a.png": bands(255, 1000, 1001, dtype=np.uint16), "class_names.txt": names})
    assert areas(folder, "a.jpg") == [("class 255", 40), ("class 1000", 40), ("class 1001", 40)]


def test_binary_masks_with_bad_ones_among_them(make_photos, bring, areas):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    files = {
        "a.png": bands(255, 128),
        "b_mask.PNG": bands(1, 1),
        "c.png": bands(255).crop((0, 0, 20, 15)),
        "d.png": bands(3, 9),
        "report.json": "{}",
    }
    wrong_size, not_a_mask = bring(folder, files).problems
    assert "20×15, but its photo is 40×30" in wrong_size and "values 0, 3, 9" in not_a_mask
    assert (areas(folder, "a.jpg"), areas(folder, "b.jpg")) == ([("object", 40)], [("object", 80)])


def test_masks_that_lie_among_the_photos(make_photos, areas):
    folder = make_photos("a.jpg", "b.png", "images/c.png", "alone.png")
    (folder / "masks").mkdir()
    for name in ("a.png", "b_mask.png", "masks/c.png"):
        bands(255).save(folder / name)
    report = import_annotations(Store(folder), folder)
    assert not report.problems and report.photos == 3
    assert all(areas(folder, key) == [("object", 40)] for key in ("a.jpg", "b.png", "images/c.png"))
