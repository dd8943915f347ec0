"""The settings of the scribble model. ``python -m benchmarks.tune`` chose the defaults."""

from dataclasses import dataclass
from numbers import Integral

from embr_engine.errors import EmbrError

CUE_NAMES = ("colour", "texture", "svm", "geodesic", "contrast", "boundary")
LOSSES = ("iou", "hamming", "zero-one")
MOST_SUPERPIXELS = 20_000
LARGEST_WEIGHT = 1000


@dataclass(frozen=True, kw_only=True)
class ScribbleModel:
    """How a photo and its strokes become a CRF. A weight of 0 turns its cue off.

    Attributes:
        superpixels: About how many to make, whatever the photo's size.
        edge_weight: The price of a boundary, against unaries that are probabilities.
        colour: The weight of colour among the transductive SVM's features.
        texture: The weight of texture among them.
        svm: The weight of the SVM's output in the unary.
        geodesic: The weight in the unary of what paths to the strokes say.
        contrast: How much a difference in colour lowers the price of a boundary.
        boundary: How much the learned boundary detector lowers it.
    """

    superpixels: int = 2500
    edge_weight: float = 1.0
    colour: float = 1.0
    texture: float = 1.0
    svm: float = 0.1
    geodesic: float = 0.5
    contrast: float = 1.0
    boundary: float = 4.0

    def __post_init__(self) -> None:
        count = self.superpixels
        if not (isinstance(count, Integral) and 1 <= count <= MOST_SUPERPIXELS):
            raise EmbrError(
                f"superpixels must be a whole number from 1 to the limit of {MOST_SUPERPIXELS:,}, "
                f"not {count}."
            )
        for name in ("edge_weight", *CUE_NAMES):
            if not 0 <= (weight := getattr(self, name)) <= LARGEST_WEIGHT:
                raise EmbrError(
                    f"{name} must be from 0 to the limit of {LARGEST_WEIGHT}, not {weight}."
                )


DEFAULT_MODEL = ScribbleModel()
PAPER_MODEL = ScribbleModel(edge_weight=4.0, svm=4.0, geodesic=0.0, contrast=1.0, boundary=0.0)
MODELS = {"default": DEFAULT_MODEL, "paper": PAPER_MODEL}
