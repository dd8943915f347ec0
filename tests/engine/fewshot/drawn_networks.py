"""Stand-ins for DINOv2 and SAM that go by colour, and photos of boxes for them."""

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.fewshot.learner import Example, Known
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam import SamImage

COLOURS = {"": (40, 40, 40), "red": (230, 50, 50), "green": (50, 230, 50), "pink": (230, 50, 90)}
_ANCHORS = np.random.default_rng(0).uniform(0, 255, (96, 3))


def boxes(*objects, shape=(150, 200)):
    """Each object is a colour, a top, a left and a side."""
    image, known = np.full((*shape, 3), COLOURS[""], np.uint8), []
    for label, top, left, side in objects:
        image[top : top + side, left : left + side] = COLOURS[label]
        known.append(Known(label, PixelMask.from_array(np.ones((side, side), bool), left, top)))
    return Example(lambda: image, known)


def encode_patches(image, name, grid):
    colours = np.asarray(Image.fromarray(image).resize(grid[::-1], Image.Resampling.BOX))
    patches = np.exp(-np.square((colours[..., None, :] - _ANCHORS) / 90).sum(axis=-1))
    return {"patches": 45 * patches / np.linalg.norm(patches, axis=-1, keepdims=True)}


def encode_for_sam(image, name, side):
    """Every mask is the patch of one colour under the prompt's middle."""
    cells = side // 4
    small = np.asarray(Image.fromarray(image).resize((cells, cells), Image.Resampling.NEAREST))

    def decode(embedding, prompts, on_step):
        masks = []
        for prompt in prompts:
            column, row = (cells * prompt.points.mean(axis=0)).astype(int).clip(0, cells - 1)
            patches, _ = ndimage.label((small == small[row, column]).all(axis=2))
            masks.append([np.where(patches == patches[row, column], 9.0, -9.0)] * 4)
        return np.array(masks, np.float32), np.full((len(prompts), 4), 0.95, np.float32)

    return SamImage(decode, {})


def use_drawn_networks(monkeypatch):
    package = "embr_engine.fewshot.patches"
    monkeypatch.setattr(f"{package}.views.encode_patches", encode_patches)
    monkeypatch.setattr(f"{package}.detector.encode_for_sam", encode_for_sam)
    monkeypatch.setattr(f"{package}.samples.encode_for_sam", encode_for_sam)
