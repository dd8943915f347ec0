"""Handing freed memory back to the system."""

import ctypes
import platform


def trim_heap() -> None:
    """glibc gives each thread a heap of its own, and keeps it as large as it ever was."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
