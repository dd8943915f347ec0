import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFilter

from embr_engine.base.errors import EmbrError
from embr_engine.formats.masks import (
    load_mask,
    load_scribbles,
    save_cutout,
    save_mask,
    save_scribbles,
)

SCRIBBLES = np.random.default_rng(0).integers(0, 3, (12, 20), np.uint8)
MASK = np.zeros((120, 200), bool)
MASK[32:96, 48:160] = True


def indexed(indices, palette):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(palette)
    return picture


def test_scribbles_however_they_were_saved(tmp_path):
    save_scribbles(tmp_path / "ours.png", SCRIBBLES)
    for mode in ("L", "LA", "RGB", "RGBA"):
        Image.fromarray(SCRIBBLES).convert(mode).save(tmp_path / f"{mode}.png")
    for factor in (1, 257):
        deep = SCRIBBLES.astype(np.uint16) * factor
        Image.fromarray(deep).save(tmp_path / f"grey{factor}.png")
        (tmp_path / f"rgb{factor}.png").write_bytes(imagecodecs.png_encode(np.dstack([deep] * 3)))
    indexed(2 - SCRIBBLES, [2, 2, 2, 1, 1, 1, 0, 0, 0]).save(tmp_path / "optimised.png")
    Image.fromarray(SCRIBBLES.astype(np.float32)).save(tmp_path / "float.tif")
    for path in tmp_path.iterdir():
        assert np.array_equal(load_scribbles(path, (12, 20)), SCRIBBLES), path.name


def test_exact_marks_are_saved_as_their_side(tmp_path):
    save_scribbles(tmp_path / "a.png", np.array([[0, 1, 2, 3, 4]], np.uint8))
    assert load_scribbles(tmp_path / "a.png").tolist() == [[0, 1, 2, 1, 2]]


def test_ambiguous_scribbles_say_what_was_found(tmp_path):
    Image.fromarray(SCRIBBLES * 100).save(tmp_path / "a.png")
    with pytest.raises(EmbrError, match=r"a\.png holds the values 0, 100, 200.*1 object"):
        load_scribbles(tmp_path / "a.png")
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png")
    with pytest.raises(EmbrError, match=r"colour, such as RGB \(255, 0, 0\).*1 object"):
        load_scribbles(tmp_path / "a.png")


def test_the_wrong_size_gives_both_sizes(tmp_path):
    save_scribbles(tmp_path / "a.png", SCRIBBLES)
    with pytest.raises(EmbrError, match=r"20×12, but its photo is 50×30\.$"):
        load_scribbles(tmp_path / "a.png", (30, 50))
    with pytest.raises(EmbrError, match=r"20×12, but its photo is 12×20.*EXIF rotation"):
        load_scribbles(tmp_path / "a.png", (20, 12))


def test_masks_however_they_were_saved(tmp_path):
    white = Image.fromarray(MASK * np.uint8(255))
    save_mask(tmp_path / "ours.png", MASK)
    save_cutout(tmp_path / "cutout.png", np.full((120, 200, 3), 30, np.uint8), MASK)
    for mode in ("1", "RGB", "RGBA"):
        white.convert(mode).save(tmp_path / f"{mode}.png")
    white.save(tmp_path / "lossy.jpg")
    white.filter(ImageFilter.GaussianBlur(0.4)).save(tmp_path / "smooth.png")
    Image.fromarray(MASK.astype(np.uint8)).save(tmp_path / "ones.png")
    Image.fromarray(MASK * np.uint16(65535)).save(tmp_path / "deep.png")
    indexed(MASK, [0, 0, 0, 128, 0, 0]).save(tmp_path / "indexed.png")
    indexed(~MASK, [255, 255, 255, 0, 0, 0]).save(tmp_path / "optimised.png")
    banded = MASK * np.uint8(255)
    banded[:32] = 128
    Image.fromarray(banded).save(tmp_path / "banded.png")
    for path in tmp_path.iterdir():
        assert np.array_equal(load_mask(path, MASK.shape), MASK), path.name


def test_a_map_of_classes_is_not_a_mask(tmp_path):
    Image.fromarray(SCRIBBLES).save(tmp_path / "a.png")
    with pytest.raises(EmbrError, match="holds the values 0, 1, 2"):
        load_mask(tmp_path / "a.png")


def test_a_cutout_keeps_nothing_of_the_background(tmp_path):
    save_cutout(str(tmp_path / "a.png"), np.full((120, 200, 3), 30, np.uint8), MASK)
    cutout = np.asarray(Image.open(tmp_path / "a.png"))
    assert (cutout[MASK] == (30, 30, 30, 255)).all() and not cutout[~MASK].any()


def test_a_failed_save_is_a_message_and_leaves_nothing(tmp_path):
    (tmp_path / "taken.png").mkdir()
    with pytest.raises(EmbrError, match=r"Cannot write .*taken\.png"):
        save_mask(tmp_path / "taken.png", MASK)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.png"]
