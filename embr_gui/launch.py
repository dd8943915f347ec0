"""The ``embr-gui`` command. Qt is imported late, so that its absence can be explained."""

import argparse
import sys
from pathlib import Path

from embr_engine.version import VERSION
from embr_gui import system_check


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="embr-gui", description="Scribble on photos, see the candidate masks, and label."
    )
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        metavar="PATH",
        help="a photo or a folder of photos (default: a sample)",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    path = parser.parse_args().path
    try:
        from PySide6 import QtWidgets  # noqa: F401
    except ImportError as error:
        print(system_check.explain_failure(str(error)), file=sys.stderr)
        return 1
    from embr_gui.app import run

    return run(path)
