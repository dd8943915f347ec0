"""VOC 2007's photos as a few-shot learner takes them, and draws of a few examples a class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from benchmarks.public_data import DATA
from embr_engine.fewshot.learner import Example, Known
from embr_engine.imaging.image import load_image
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.scenes import examples as scenes

Photo = TypeVar("Photo", Example, scenes.Example)


def voc_examples(*splits: str) -> list[Example]:
    return [
        Example(
            partial(load_image, each.photo),
            [Known(o.label, o.mask) for o in each.objects if isinstance(o, MaskObject) and o.mask],
            ignored=each.labels.void,
        )
        for each in scenes.read_examples(DATA / "voc2007", splits=splits).examples
    ]


def draw_examples(examples: Sequence[Photo], wanted: int, seed: int) -> list[Photo]:
    """Whole photos, until each class has ``wanted`` objects. The rarest classes choose first, since
    their photos bring common ones along."""
    shuffled = [examples[n] for n in np.random.default_rng(seed).permutation(len(examples))]
    totals = Counter(known.label for example in examples for known in example.objects)
    chosen, counts = list[Photo](), Counter[str]()
    for name in sorted(totals, key=totals.__getitem__):
        for example in shuffled:
            labels = [known.label for known in example.objects]
            if counts[name] < wanted and name in labels and example not in chosen:
                chosen.append(example)
                counts.update(labels)
    return chosen


def searches(
    examples: Sequence[Example], seed: int
) -> Iterator[tuple[Example, list[Known], list[Known]]]:
    """For each class that a photo has twice or more: the given objects, and the rest.

    Two of four or more are given, or else one. Larger ones are likelier, as they catch the eye.
    """
    rng = np.random.default_rng(seed)
    for example in examples:
        for label in sorted({known.label for known in example.objects}):
            own = [known for known in example.objects if known.label == label]
            if len(own) > 1:
                sizes = np.sqrt([known.mask.area for known in own])
                given = rng.choice(len(own), 1 + (len(own) > 3), False, sizes / sizes.sum())
                rest = [known for number, known in enumerate(own) if number not in given]
                yield example, [own[number] for number in given], rest
