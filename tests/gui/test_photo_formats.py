import numpy as np
import pytest
import tifffile
from PIL import Image

from embr_engine.imaging.image import load_image
from embr_gui.panels.files import Thumbnails
from embr_gui.widgets import dialogs

NAMES = ["a.heic", "b.avif", "c.jp2", "d.tif", "e.tif", "f.jpg"]


@pytest.fixture
def folder(tmp_path, picture):
    (photos := tmp_path / "photos").mkdir()
    for name in ("a.heic", "b.avif", "c.jp2", "f.jpg"):
        picture.save(photos / name)
    (photos / "f.jpg").write_bytes((photos / "f.jpg").read_bytes()[:-2])
    deep = np.asarray(picture, np.uint16) * 3 + 7600
    Image.fromarray(deep[..., 1]).save(photos / "d.tif")
    channels = np.moveaxis(deep[..., :2], 2, 0)
    tifffile.imwrite(photos / "e.tif", channels, imagej=True, metadata={"axes": "CYX"})
    return photos


def test_every_format_shows_with_a_thumbnail_and_takes_strokes(user, folder):
    thumbnails = user.window.findChild(Thumbnails)
    for name in NAMES:
        assert user.app.navigator.key == name and f"*{(folder / name).suffix}" in dialogs.IMAGES
        assert np.allclose(user.pixel((90.5, 42.5)), load_image(folder / name)[42, 90], atol=20)
        user.wait_until(lambda name=name: thumbnails.get(folder, name))
        user.mark_cup()
        user.settle()
        assert user.mask.any()
        user.press("D")
        user.settle()


def test_a_picture_that_cannot_be_read_is_listed(launch, folder):
    (folder / "raw.CR2").touch()
    assert "raw.CR2" in launch(folder).notices
