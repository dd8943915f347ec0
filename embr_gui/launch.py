"""The ``embr-gui`` command. Qt is imported late, so that its absence can be explained."""

import argparse
import sys
from collections.abc import Hashable
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.streams import prepare_streams
from embr_engine.base.version import VERSION
from embr_gui import cue_flags, system_check

KINDS = {"scribble": "mask", "pose": "pose", "paste": "scene"}  # each mode's kind of object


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
        "--mode", choices=KINDS, help="default: the one that the folder was last in, or scribble"
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a model for the mode; without --mode, a pose model (.npz or .mat)",
    )
    cue_flags.add_to(parser)
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    options = parser.parse_args()
    try:
        from PySide6 import QtWidgets  # noqa: F401
    except ImportError as error:
        print(system_check.explain_failure(str(error)), file=sys.stderr)
        return 1
    from embr_gui.app import run

    if options.model is None:
        return run(options.path, KINDS.get(options.mode, ""), cues=cue_flags.read(options))
    mode = options.mode or "pose"
    try:
        model, is_deep = _read_model(mode, options.model)
    except EmbrError as error:
        print(error, file=sys.stderr)
        return 1
    return run(options.path, KINDS[mode], model, cue_flags.read(options, is_deep))


def _read_model(mode: str, path: Path) -> tuple[Hashable, bool]:
    """The model, and whether it is for deep cues."""
    from embr_engine.tasks.masks.model import load_scribble_model
    from embr_gui.modes.poses.task import ModelFile
    from embr_gui.modes.scenes.models import SceneModel

    if mode == "scribble":  # its shelf goes by the file
        return path, load_scribble_model(path).learned_on == "deep"
    if mode == "paste":
        return (scorers := SceneModel.read(path)), scorers.is_deep_only
    return (file := ModelFile.at(path)), bool(file.backbone)
