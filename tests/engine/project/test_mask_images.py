import numpy as np
import pytest
from PIL import Image

from embr_engine.project import mask_images
from embr_engine.project.scan import find_photos


def photo():
    return np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def cell_on_black():
    picture = np.zeros((30, 40), np.uint8)
    picture[5:15, 5:15] = photo()[:10, :10, 0]
    return picture


def mask(value=255, dtype=np.uint8):
    picture = np.zeros((30, 40, *np.shape(value)), dtype)
    picture[8:24, 8:24] = value
    return picture


def save(folder, pictures):
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / name)


@pytest.mark.parametrize(
    ("key", "name", "picture"),
    [
        ("JPEGImages/a.jpg", "SegmentationObject/a.png", mask(2)),
        ("images/train/a.png", "masks/train/a.png", mask()),
        ("train_img/a.tif", "train_GT/a.tif", mask(300, np.uint16)),
        ("a.jpg", "Ground Truth/a.jpg", mask()),
        ("a.jpg", "a.png", mask((250, 50, 83))),
        ("a.png", "a_mask.png", mask(0)),
        ("7_img.tif", "7_masks.tif", mask(70_000, np.int32)),
        ("image007.png", "mask007.png", mask()),
        ("a.jpg", "a_mask.jpg", mask()),
        ("leftImg8bit/x/x_1_leftImg8bit.png", "gtFine/x/x_1_gtFine_color.png", mask((9, 0, 99))),
        ("one/images/one.png", "one/masks/5f3a.png", mask()),
        ("images/a.png", "nuclei/a.png", mask(300, np.uint16)),
        ("seg_data/a.png", "seg_data/labels/a.png", mask(1)),
    ],
)
def test_a_mask_is_not_a_photo(tmp_path, key, name, picture):
    save(tmp_path, {key: photo(), name: picture})
    assert find_photos(tmp_path) == [key]


@pytest.mark.parametrize(
    "pictures",
    [
        {"mask/1.jpg": photo(), "plain/1.jpg": photo()},
        {"a.jpg": photo(), "a.png": photo(), "a_mask.png": cell_on_black()},
        {"labels/logo.png": mask(), "bottles/a.jpg": photo()},
        {"masks/a.png": mask(), "masks/b.png": mask()},
        {"train/1.png": mask(), "val/1.png": photo()},
    ],
)
def test_no_single_sign_hides_a_picture(tmp_path, pictures):
    save(tmp_path, pictures)
    assert set(find_photos(tmp_path)) == set(pictures)


def test_a_photo_among_many_masks_is_found_by_decoding_a_few(tmp_path, monkeypatch):
    save(tmp_path, {f"images/{n}.png": photo() for n in range(40)})
    save(tmp_path, {f"masks/{n}.png": photo() if n == 23 else mask() for n in range(40)})
    opened, open_image = [], mask_images.open_image
    monkeypatch.setattr(
        mask_images, "open_image", lambda p, **more: opened.append(p) or open_image(p, **more)
    )
    assert [key for key in find_photos(tmp_path) if "masks" in key] == ["masks/23.png"]
    assert len(opened) < 10


def test_a_mask_that_somebody_labelled_stays(tmp_path):
    save(tmp_path, {"a.jpg": photo(), "masks/a.png": mask()})
    (tmp_path / "masks/embr-annotations").mkdir()
    (tmp_path / "masks/embr-annotations/a.png.json").write_text("{}")
    assert find_photos(tmp_path) == ["a.jpg", "masks/a.png"]
