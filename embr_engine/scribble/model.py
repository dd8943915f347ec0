"""The settings of the scribble model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ScribbleModel:
    superpixels: int = 2500
    edge_weight: float = 1.0
    geodesic: float = 4.0


PAPER_MODEL = ScribbleModel(geodesic=0)
