"""``report.json``: what a batch decided, and the settings that made it."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from embr_engine.decision.steering import Steering
from embr_engine.files import naming_failures, write_atomically
from embr_engine.version import VERSION

REPORT_NAME = "report.json"
FORMAT_VERSION = 1


def steering_flags(steering: Steering) -> dict[str, Any]:
    """The steering under the names of its flags. JSON has no infinity, so that one is a string."""
    flags = asdict(steering)
    flags["lambda"] = flags.pop("diversity")
    if math.isinf(steering.temperature):
        flags["temperature"] = "inf"
    return flags


def write_report(
    out: Path,
    task: str,
    settings: dict[str, Any],
    images: list[dict[str, Any]],
    failures: list[str],
) -> None:
    report = {
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "task": task,
        "settings": settings,
        "images": images,
        "failures": failures,
    }
    with naming_failures("write", out / REPORT_NAME):
        write_atomically(out / REPORT_NAME, json.dumps(report, indent=1, allow_nan=False).encode())
