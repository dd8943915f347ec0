"""The peers as interactive tools. Each is made for one photo, and then called after each stroke.

Their settings were the best of a few on the tuning half.
"""

import math
from dataclasses import astuple, dataclass, fields
from importlib.metadata import version
from typing import ClassVar

import cv2
import numpy as np
from skimage.color import rgb2lab
from skimage.segmentation import random_walker

from benchmarks.accuracy.effort_user import RULES, Turn, annotate, next_stroke
from benchmarks.grabcut import ITERATIONS, advance_grabcut
from benchmarks.scribble_sets import ScribbleCase
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.imaging.hints import BACKGROUND, UNMARKED, impose_marks
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import scaled_shape, shrink_marks, shrink_photo, stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam import INSIDE, OUTSIDE, encode_for_sam, stability
from embr_engine.project.marks import Stroke, rasterise


@dataclass
class GrabCut:
    """A correction goes on from the last mask, as in OpenCV's own sample."""

    library: ClassVar = "opencv-python-headless"
    image: np.ndarray
    later_iterations: int = 1

    def __post_init__(self) -> None:
        self._labels = np.full(self.image.shape[:2], cv2.GC_PR_BGD, np.uint8)

    def __call__(self, strokes: tuple[Stroke, ...]) -> np.ndarray:
        iterations = ITERATIONS if len(strokes) == 1 else self.later_iterations
        marks = rasterise(strokes, self.image.shape[:2])
        return advance_grabcut(self.image, self._labels, marks, iterations)


@dataclass
class RandomWalker:
    """It needs background from the start, and does better if the photo's frame stays so."""

    library: ClassVar = "scikit-image"
    image: np.ndarray
    beta: float = 1000
    scale: float = 0.5  # at full size a stroke takes seconds

    def __post_init__(self) -> None:
        shape = scaled_shape(self.image.shape[:2], self.scale)
        self._colours = rgb2lab(shrink_photo(self.image, shape)) / 100
        self._frame = np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=True)

    def __call__(self, strokes: tuple[Stroke, ...]) -> np.ndarray:
        marks = rasterise(strokes, self.image.shape[:2])
        seeds = shrink_marks(marks, self._frame.shape)
        seeds = np.where(self._frame & (seeds == UNMARKED), BACKGROUND, seeds)
        chances = random_walker(
            self._colours, seeds, self.beta, "bf", return_full_prob=True, channel_axis=-1
        )
        return impose_marks(stretched(chances[0], marks.shape) > 0.5, marks)


@dataclass
class Sam:
    """Gets the middle of each stroke, the ends of the first, and its own last mask.

    Its cards are its three masks.
    """

    image: np.ndarray
    shortest_for_ends: float = 20  # pixels
    least_stability: float = 0.98  # its authors' rule for trusting the single mask

    def __post_init__(self) -> None:
        self._encoded = encode_for_sam(self.image, DeepCues.sam)
        self._logits: np.ndarray | None = None
        self.expected: float | None = None

    def __call__(self, strokes: tuple[Stroke, ...]) -> np.ndarray:
        shape, ends = self.image.shape[:2], strokes[0].points[::2]
        points = [stroke.points[1] for stroke in strokes]
        kinds = [INSIDE if stroke.ink == "object" else OUTSIDE for stroke in strokes]
        if math.dist(*ends) >= self.shortest_for_ends:
            points, kinds = [*ends, *points], [INSIDE, INSIDE, *kinds]
        masks, qualities = self._encoded.all_masks(
            np.divide(points, shape[::-1]), np.array(kinds), self._logits
        )
        is_clear = len(points) > 1 and stability(masks[:1], 0.05)[0] >= self.least_stability
        self._answers, self._marks = (masks.clip(-32, 32), qualities), rasterise(strokes, shape)
        self.choose(-1 if is_clear else int(qualities[1:].argmax()))
        assert self._logits is not None
        return self._mask(self._logits)

    def cards(self) -> list[np.ndarray]:
        return [self._mask(logits) for logits in self._answers[0][1:]]

    def choose(self, index: int) -> None:
        """−1 is its single mask."""
        self._logits, self.expected = (column[1 + index] for column in self._answers)

    def _mask(self, logits: np.ndarray) -> np.ndarray:
        return impose_marks(stretched(logits, self._marks.shape) > 0, self._marks)


def peer_turns(peer: type[GrabCut | RandomWalker], case: ScribbleCase) -> list[Turn]:
    """Cached on disk with their times, for as long as the user and the peer stay the same."""
    image = load_image(case.photo)

    def compute() -> Arrays:
        return {"turns": np.array([astuple(turn) for turn in annotate(case, peer(image))])}

    settings = peer.__name__, version(peer.library), [f.default for f in fields(peer)[1:]]
    user = RULES, next_stroke(case, np.zeros_like(case.truth)).points
    key = cache_key("effort", settings, ITERATIONS, user, image, case.truth, case.ignored)
    return [Turn(*row) for row in cached(key, compute)["turns"].tolist()]
