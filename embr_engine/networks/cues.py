"""Which cues to use. Throughout the engine, ``cues`` is a DeepCues, or None for the classic."""

import os
from dataclasses import dataclass, replace
from typing import Literal

from embr_engine.base.errors import check_choice

CueKind = Literal["classic", "deep"]
CUE_KINDS = ("classic", "deep")


@dataclass(frozen=True, kw_only=True)
class DeepCues:
    """The networks, each a name on the Hugging Face hub or a folder of such a model's files."""

    sam: str = "facebook/sam2.1-hiera-tiny"
    dino: str = "facebook/dinov2-small"


def kind_of(cues: DeepCues | None) -> CueKind:
    return "classic" if cues is None else "deep"


def cues_of_model(asked: DeepCues | None, backbone: str) -> DeepCues:
    """A model runs on the backbone that its file names, unless another was asked for."""
    cues = asked or DeepCues()
    return replace(cues, dino=backbone) if cues.dino == DeepCues.dino else cues


def kind_in_environment() -> str:
    """What EMBR_CUES asks for, if anything."""
    kind = os.environ.get("EMBR_CUES", "").strip().lower()
    if kind:
        check_choice("EMBR_CUES", kind, CUE_KINDS)
    return kind


def default_kind() -> str:
    return kind_in_environment() or "deep"


def choose_cues(
    kind: str | None, sam: str | None = None, dino: str | None = None
) -> DeepCues | None:
    """Naming a network asks for deep cues."""
    if kind is None:
        kind = "deep" if sam or dino else default_kind()
    check_choice("cues", kind, CUE_KINDS)
    if kind == "classic":
        return None
    return DeepCues(sam=sam or DeepCues.sam, dino=dino or DeepCues.dino)
