"""The page on the architecture names what is there, and every task is in every table."""

import re
from pathlib import Path
from typing import get_args

from embr_engine.cli.main import COMMANDS
from embr_engine.decision.problem import TaskName
from embr_engine.project.review import MEASURES
from embr_engine.tasks.registry import TASKS
from embr_gui.modes.registry import MODES, mode_class

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def test_every_package_and_worker_is_on_the_page():
    packages = [path.parent.name for path in ROOT.glob("embr_[eg]*/*/__init__.py")]
    workers = re.findall(r'Worker\(self, "(\w+)"', (ROOT / "embr_gui/jobs/worker.py").read_text())
    assert packages and workers
    assert [name for name in packages + workers if f"`{name}`" not in PAGE] == []


def test_every_file_and_entry_on_the_page_exists():
    assert [p for p in re.findall(r"`(\w+/[\w/.]*)`", PAGE) if not (ROOT / p).exists()] == []
    rows = re.findall(r"\| `([\w/]+\.(?:py|toml))` \| (.*) \|", PAGE)
    assert rows
    for file, entries in rows:
        for name in re.findall(r"`(\w+)`", entries):
            assert re.search(rf"\b{name}\b", (ROOT / file).read_text("utf-8")), (file, name)


def test_the_tables_agree_on_the_tasks():
    assert set(TASKS) == set(get_args(TaskName)) <= set(COMMANDS)
    assert [mode_class(name).task for name in MODES] == list(TASKS.values())
    assert {task.kind for task in TASKS.values()} == set(MEASURES)
