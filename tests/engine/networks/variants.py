"""Networks with random weights, and inputs, that are the same wherever they are made."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

FROZEN = Path(__file__).with_name("frozen")
POINTS = np.array([[0.2, 0.05], [0.7, 0.9], [0.44, 0.3], [0.1, 0.2]])
KINDS = np.array([2, 3, 1, 0])
DINO_SHAPES = (42, 98), (70, 70), (140, 28)  # one axis shrunk and one stretched, or as trained


def noise(name, shape):
    """NumPy keeps the stream of RandomState for ever."""
    generator = np.random.RandomState(zlib.crc32(name.encode()))
    return generator.standard_normal(shape).astype(np.float32)


def photo(height, width):
    return (128 + 50 * noise("photo", (height, width, 3))).clip(0, 255).astype(np.uint8)


def panning(picture, side, count=4):
    """Frames, and a mask for the first."""
    frames = [picture[6 * at : 6 * at + side, 9 * at : 9 * at + side] for at in range(count)]
    return frames, np.hypot(*(np.indices((side, side)) / side - [[[0.3]], [[0.55]]])) < 0.17


def random_weights(shapes):
    def tensor(name, shape):
        if len(shape) == 1:
            return noise(name, shape) * 0.3 + (not name.endswith("bias"))
        is_table = ("embed" in name and not name.endswith("projection.weight")) or "token." in name
        return noise(name, shape) * (0.5 if is_table else float(np.prod(shape[1:])) ** -0.5)

    return {name: tensor(name, shape) for name, shape in shapes.items()}


def sample(array):
    """Enough values, from all over an array, to tell a wrong one."""
    return array.ravel()[np.random.RandomState(0).randint(array.size, size=300)]


def expected(variant):
    with np.load(FROZEN / f"{variant}.npz") as arrays:
        return dict(arrays)


def make(variant, folder):
    """Writes the variant's two files."""
    frozen = expected(variant)
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_bytes(frozen["config"].item())
    save_file(random_weights(json.loads(frozen["shapes"].item())), folder / "model.safetensors")
    return folder
