"""The two registries agree. ``lint-imports`` checks the layers."""

from embr_engine.tasks.registry import TASKS
from embr_gui.modes.registry import MODES, mode_class


def test_every_task_has_a_mode():
    assert [mode_class(name).task for name in MODES] == list(TASKS.values())
