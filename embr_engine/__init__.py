"""Diverse candidates and the Empirical Minimum Bayes Risk pick among them.

The names in ``__all__`` are the public API. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from embr_engine.errors import EmbrError
from embr_engine.version import VERSION as __version__

if TYPE_CHECKING:
    from embr_engine.deep.choice import DeepCues
    from embr_engine.formats.image import load_image
    from embr_engine.formats.masks import load_scribbles, save_cutout, save_mask
    from embr_engine.scribble.model import PAPER_MODEL, ScribbleModel
    from embr_engine.scribble.model_file import load_scribble_model
    from embr_engine.scribble.segmentation import Segmentation, segment
    from embr_engine.selection.api import Selection, divmbest, select

__all__ = [
    "PAPER_MODEL",
    "DeepCues",
    "EmbrError",
    "ScribbleModel",
    "Segmentation",
    "Selection",
    "__version__",
    "divmbest",
    "load_image",
    "load_scribble_model",
    "load_scribbles",
    "save_cutout",
    "save_mask",
    "segment",
    "select",
]

# Imported on first use, so that the window and the command start without SciPy and its kin.
_HOMES = {
    "PAPER_MODEL": "scribble.model",
    "DeepCues": "deep.choice",
    "ScribbleModel": "scribble.model",
    "Segmentation": "scribble.segmentation",
    "Selection": "selection.api",
    "divmbest": "selection.api",
    "load_image": "formats.image",
    "load_scribble_model": "scribble.model_file",
    "load_scribbles": "formats.masks",
    "save_cutout": "formats.masks",
    "save_mask": "formats.masks",
    "segment": "scribble.segmentation",
    "select": "selection.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
