"""``embr-gui --cues``, ``--sam`` and ``--dino``. Needs no Qt."""

import sys
from argparse import ArgumentParser, Namespace

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import CUE_KINDS, DeepCues, default_kind, require_extra
from embr_engine.networks.weights import normal_name


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cues",
        choices=CUE_KINDS,
        help="default: as last chosen in the window, or deep if embr[deep] is installed",
    )
    for flag, usual in (("--sam", DeepCues.sam), ("--dino", DeepCues.dino)):
        parser.add_argument(
            flag,
            default="",
            type=normal_name,
            metavar="NAME",
            help=f"a folder or a name on the hub, in place of {usual}; implies --cues deep",
        )


def read(options: Namespace, model_is_deep: bool | None = None) -> tuple[str, str, str]:
    """The kind of cues and the two networks, each empty if not given. Exits if they cannot be."""
    kind = options.cues or ("deep" if options.sam or options.dino else "")
    needed = "" if model_is_deep is None else CUE_KINDS[model_is_deep]
    try:
        default_kind()  # a mistake in EMBR_CUES is refused here, before a window opens
        if kind == "classic" and (options.sam or options.dino):
            raise EmbrError("--sam and --dino name the networks of deep cues, not of classic ones.")
        if kind and needed and kind != needed:
            raise EmbrError(f"The model {options.model} works with {needed} cues, not {kind} ones.")
        if kind == "deep":
            require_extra()
    except EmbrError as error:
        sys.exit(str(error))
    return "deep" if model_is_deep else kind, options.sam, options.dino
