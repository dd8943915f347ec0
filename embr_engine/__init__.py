"""Diverse candidates and the Empirical Minimum Bayes Risk pick among them.

The names in ``__all__`` are the public API. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from embr_engine.base.errors import EmbrError
from embr_engine.base.registration import registering_modules as _registering_modules
from embr_engine.base.version import VERSION as __version__

if TYPE_CHECKING:
    from embr_engine.api.folder import Folder, open_folder
    from embr_engine.api.labels import Annotation, LabelledPhoto
    from embr_engine.api.outcome import Outcome
    from embr_engine.api.tracking import Tracked, track
    from embr_engine.formats.masks import load_scribbles, save_cutout, save_mask
    from embr_engine.imaging.image import load_image
    from embr_engine.networks.cues import DeepCues
    from embr_engine.tasks.listed.api import Selection, divmbest, select
    from embr_engine.tasks.masks.model import PAPER_MODEL, ScribbleModel, load_scribble_model
    from embr_engine.tasks.masks.segmentation import MaskCard, Segmentation, segment

__all__ = [
    "PAPER_MODEL",
    "Annotation",
    "DeepCues",
    "EmbrError",
    "Folder",
    "LabelledPhoto",
    "MaskCard",
    "Outcome",
    "ScribbleModel",
    "Segmentation",
    "Selection",
    "Tracked",
    "__version__",
    "divmbest",
    "load_image",
    "load_scribble_model",
    "load_scribbles",
    "open_folder",
    "save_cutout",
    "save_mask",
    "segment",
    "select",
    "track",
]

# So that a document is never refused for a kind of object whose task is yet to be imported.
_registering_modules.append("embr_engine.tasks.registry")

# Imported on first use, so that the window and the command start without SciPy and its kin.
_HOMES = {
    "PAPER_MODEL": "tasks.masks.model",
    "Annotation": "api.labels",
    "DeepCues": "networks.cues",
    "Folder": "api.folder",
    "LabelledPhoto": "api.labels",
    "MaskCard": "tasks.masks.segmentation",
    "Outcome": "api.outcome",
    "ScribbleModel": "tasks.masks.model",
    "Segmentation": "tasks.masks.segmentation",
    "Selection": "tasks.listed.api",
    "Tracked": "api.tracking",
    "divmbest": "tasks.listed.api",
    "load_image": "imaging.image",
    "load_scribble_model": "tasks.masks.model",
    "load_scribbles": "formats.masks",
    "open_folder": "api.folder",
    "save_cutout": "formats.masks",
    "save_mask": "formats.masks",
    "segment": "tasks.masks.segmentation",
    "select": "tasks.listed.api",
    "track": "api.tracking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
