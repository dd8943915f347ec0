"""The machine that a figure was measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

from embr_engine.base.workers import core_count


def describe_machine() -> str:
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{_processor()}, {core_count()} cores, {gigabytes:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def _processor() -> str:
    if platform.system() == "Darwin":
        command = "sysctl", "-n", "machdep.cpu.brand_string"
        return subprocess.check_output(command, text=True).strip()
    name = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return name[1] if name else platform.machine()
