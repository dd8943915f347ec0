"""Opening torch's large library without stopping Python's other threads."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def preload_torch() -> None:
    """``import torch`` holds the GIL for a third of a second in dlopen. A foreign call does not.

    The order and the flags are torch's own. Whatever fails here is left to the import.
    """
    if sys.platform != "linux" or "torch" in sys.modules:
        return
    spec, dlopen = find_spec("torch"), getattr(ctypes.CDLL(None), "dlopen", None)
    if not (spec and spec.origin and dlopen):
        return
    dlopen.restype, folder = ctypes.c_void_p, Path(spec.origin).with_name("lib")
    if dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):
        dlopen(bytes(folder / "libtorch.so"), os.RTLD_NOW)
