"""The settings of the scribble model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ScribbleModel:
    superpixels: int = 2500
    edge_weight: float = 1.0
    geodesic: float = 4.0


DEFAULT_MODEL = ScribbleModel()
PAPER_MODEL = ScribbleModel(geodesic=0)
MODELS = {"default": DEFAULT_MODEL, "paper": PAPER_MODEL}
CUE_NAMES = ("geodesic",)
LOSSES = ("iou", "hamming", "zero-one")
