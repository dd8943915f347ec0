import numpy as np
import pytest
from PIL import Image, ImageDraw

from embr_engine.formats.voc import PALETTE

SIZE = 96, 72


def draw_scene(seed):
    """A red disc (1) and a striped blue block (2) on noisy green, and their class map."""
    rng = np.random.default_rng(seed)
    sheet = Image.new("L", SIZE)
    pen = ImageDraw.Draw(sheet)
    for number, left in zip(rng.permutation([1, 2]).tolist(), (4, 52), strict=True):
        x, y, side = left + rng.integers(8), rng.integers(4, 34), rng.integers(22, 32)
        (pen.ellipse if number == 1 else pen.rectangle)([x, y, x + side, y + side], number)
    labels = np.array(sheet)
    image = np.array([(70, 140, 60), (210, 50, 40), (40, 70, 200)], float)[labels]
    image[(labels == 2) & (np.indices(labels.shape)[0] % 4 < 2)] += 25
    return (image + rng.normal(0, 5, image.shape)).clip(0, 255).astype(np.uint8), labels


@pytest.fixture(scope="session")
def drawn_scene():
    return draw_scene


@pytest.fixture
def voc_set(tmp_path):
    """Five drawn photos to train on, and one to test on."""
    root = tmp_path / "set"
    for folder in ("JPEGImages", "SegmentationClass", "ImageSets/Segmentation"):
        (root / folder).mkdir(parents=True)
    for seed in range(6):
        image, labels = draw_scene(seed)
        labels[0] = 255
        Image.fromarray(image).save(root / "JPEGImages" / f"p{seed}.png")
        picture = Image.fromarray(labels)
        picture.putpalette(PALETTE.tobytes())
        picture.save(root / "SegmentationClass" / f"p{seed}.png")
    (root / "labels.txt").write_text("background\ndisc\nblock\n")
    (root / "ImageSets/Segmentation/train.txt").write_text("p0\np1\np2\np3\np4\n")
    (root / "ImageSets/Segmentation/test.txt").write_text("p5\n")
    return root
