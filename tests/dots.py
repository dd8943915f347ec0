"""Photos of bright dots, and a learner for them that takes no time."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.fewshot.learner import Example, Findings, Found, Known
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject, StoredCard


def example_with_dots(random):
    rows, columns = np.indices((48, 96))
    dots = [np.hypot(rows - random.integers(10, 38), columns - x) < 6 for x in (12, 36, 60, 84)]
    grey = random.integers(20, 40, rows.shape) + 180 * np.any(dots, axis=0)
    image = np.dstack([grey] * 3).astype(np.uint8)
    return Example(lambda: image, [Known("dot", PixelMask.from_array(dot)) for dot in dots])


def write_dots(folder, count):
    """The masks of each photo, by its name."""
    folder.mkdir(exist_ok=True)
    truth = {}
    for number in range(count):
        example = example_with_dots(np.random.default_rng(number))
        Image.fromarray(example.photo()).save(folder / f"{number}.png")
        truth[f"{number}.png"] = [known.mask for known in example.objects]
    return truth


def accept_dots(store, key, masks, label="dot"):
    objects = tuple(
        MaskObject(id=number, label=label, colour="#e69f00", start=mask, mask=mask, state="fixed")
        for number, mask in enumerate(masks, 1)
    )
    file = store.open(key)
    file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))


@dataclass
class ThresholdDetector:
    label: str
    level: float

    def detect(self, image, checkpoint=None):
        ids, count = ndimage.label(image[..., 0] > self.level)
        masks = [PixelMask.from_array(ids == number + 1) for number in range(count)]
        absent = StoredCard(masks=(), chance=0.1, risk=0)
        cards = [(StoredCard(masks=(mask,), chance=0.9, risk=0.1), absent) for mask in masks]
        found = [Found(self.label, each[0].masks[0], 0.9, 0.1, each) for each in cards]
        return Findings(found, risk=0.1 if found else 1)

    def to_arrays(self):
        return {"label": np.array(self.label), "level": np.array(self.level)}


@dataclass
class ThresholdLearner:
    name: str = "threshold"
    is_blind: bool = False
    lessons: int = 0

    def learn(self, examples, unlabelled, cues, progress=None, *, quick=False):
        self.lessons += 1
        label = next(known.label for example in examples for known in example.objects)
        return ThresholdDetector(label, 255 if self.is_blind else 128)

    def from_arrays(self, arrays, cues):
        return ThresholdDetector(str(arrays["label"]), float(arrays["level"]))
