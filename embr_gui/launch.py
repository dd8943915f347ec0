"""The ``embr-gui`` command. Qt is imported late, so that its absence can be explained."""

import argparse
import sys
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.streams import prepare_streams
from embr_engine.base.version import VERSION
from embr_engine.networks.cues import CUE_KINDS, DeepCues, default_kind
from embr_engine.networks.runtime import DEVICES, ask_for_device, asked_device
from embr_engine.networks.weights import normal_name
from embr_gui import system_check
from embr_gui.modes.registry import MODES, mode_class


def main() -> int:
    prepare_streams()
    parser = argparse.ArgumentParser(
        prog="embr-gui", description="Label masks, poses and scenes by choosing among candidates."
    )
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        metavar="PATH",
        help="a photo, a folder of photos, a video or a candidates file (default: a sample)",
    )
    parser.add_argument(
        "--mode",
        choices=MODES,
        help="the window's Masks, Poses or Scenes (default: as the folder was last, or scribble)",
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a model for the mode; without --mode, a pose model (.npz or .mat)",
    )
    parser.add_argument(
        "--cues",
        choices=CUE_KINDS,
        help="default: as last chosen in the window, or deep",
    )
    for flag, usual in (("--sam", DeepCues.sam), ("--dino", DeepCues.dino)):
        parser.add_argument(
            flag,
            default="",
            type=normal_name,
            metavar="NAME",
            help=f"a folder or a name on the hub, in place of {usual}; implies --cues deep",
        )
    parser.add_argument(
        "--device",
        choices=DEVICES,
        help="where the networks run; auto prefers a GPU (default: as last chosen, or auto)",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    options = parser.parse_args()
    # PySide inspects each module that is imported after it, which can break pydantic's lazy ones.
    import embr_engine.base.record  # noqa: F401

    try:
        from PySide6 import QtWidgets  # noqa: F401
    except ImportError as error:
        print(system_check.explain_failure(str(error)), file=sys.stderr)
        return 1
    from embr_gui.app import run

    mode = options.mode or ("pose" if options.model else "")
    task = mode_class(mode).task if mode else None
    try:
        if options.device:
            ask_for_device(options.device)
        asked_device()  # a mistake in EMBR_DEVICE is refused here, before a window opens
        model = task.load_model(options.model) if task and options.model else None
        cues = _cues(options, model.trained_for if model else None)
    except EmbrError as error:
        print(error, file=sys.stderr)
        return 1
    return run(options.path, task.kind if task else "", model, cues=cues)


def _cues(options: argparse.Namespace, needed: str | None) -> tuple[str, str, str]:
    """The kind of cues and the two networks, each empty if not given."""
    kind = options.cues or ("deep" if options.sam or options.dino else "")
    default_kind()  # a mistake in EMBR_CUES is refused here, before a window opens
    if kind == "classic" and (options.sam or options.dino):
        raise EmbrError("--sam and --dino name the networks of deep cues, not of classic ones.")
    if kind and needed and kind != needed:
        raise EmbrError(f"The model {options.model} works with {needed} cues, not {kind} ones.")
    return "deep" if needed == "deep" else kind, options.sam, options.dino
