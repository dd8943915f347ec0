"""Standard output and error that take any text."""

import io
import os
import sys


def prepare_streams() -> None:
    """Windows gives a pipe or a file a code page such as cp1252, which lacks λ and most names.

    Those get UTF-8, unless PYTHONIOENCODING asks otherwise. What an encoding lacks is escaped.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # pythonw has none
            is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
