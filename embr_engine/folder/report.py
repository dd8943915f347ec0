"""``report.json``: what a command found, and the settings that made it."""

import json
from pathlib import Path
from typing import Any

from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.base.version import VERSION
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Problem
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering

REPORT_NAME = "report.json"
FORMAT_VERSION = 1

Entry = dict[str, Any]


def decided(
    problem: Problem, steering: Steering, candidates: Candidates, decision: Decision
) -> Entry:
    """What every task's entries have."""
    return {
        "pick": decision.pick,
        "risk": decision.risk,
        "expected_accuracy": rate(problem, steering, candidates, decision).accuracy,
        "scores": candidates.scores.tolist(),
        "weights": decision.weights.tolist(),
        "risks": decision.risks.tolist(),
        **candidates.search_report(),
    }


def write_report(out: Path, task: str, settings: dict[str, Any], **findings: Any) -> None:
    report = {
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "task": task,
        "settings": settings,
        **findings,
    }
    with naming_failures("write", out / REPORT_NAME):
        write_atomically(out / REPORT_NAME, json.dumps(report, indent=1, allow_nan=False).encode())
