"""Every reader meets a damaged file with a clear error or a right result, and nothing else.

``EMBR_DAMAGE_ROUNDS=200 pytest tests/engine/damage`` searches further than the usual few rounds.
"""

import os
import random
import signal
import tracemalloc
import warnings
from contextlib import contextmanager

import pytest

from embr_engine.base.errors import EmbrError
from tests.engine.damage.readers import READERS

ROUNDS = int(os.environ.get("EMBR_DAMAGE_ROUNDS", 4))  # of each kind of damage
MAX_SECONDS = 20  # of the processor, which a busy machine does not stretch
MAX_MEGABYTES = 300
REFUSED = object()
# The rounds in which a longer search has found a fault.
FOUND = {
    "candidates": [("false header", 6)],
    "deep_pose_model": [("retype", 9)],
    "pasting_model": [("absurd", 23)],
    "scribble_model": [("drop", 4)],
    "labelme": [("twice", 11)],
    "yolo_pose_rows": [("absurd", 39)],
    "preset": [("twice", 6)],
    "track": [("retype", 4), ("retype", 17)],
    "unfinished_change": [("flip", 17)],
    "mp4": [("repeat", 4)],
    "avi": [("cut", 10)],
}


class Overdue(BaseException):
    """No reader's handler catches it."""


@contextmanager
def within_bounds():
    def interrupt(*_):
        raise Overdue

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            warnings.filterwarnings("ignore", module="PIL")  # it tells of damaged metadata
            yield
        assert tracemalloc.get_traced_memory()[1] < MAX_MEGABYTES * 1e6, "a huge allocation"
        assert not warned, f"a warning: {warned[0].message}"
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def outcome(read):
    with within_bounds():
        try:
            return read()
        except EmbrError as error:
            assert len(str(error).split()) > 3, "an error that names no cause"
            return REFUSED


def faults_of(reader, folder, rounds):
    path, read = reader.make(folder)
    data, sound = path.read_bytes(), read()
    assert sound == read()
    for kind, number in rounds:
        damaged, how = reader.harms[kind](data, random.Random(f"{kind} {number}"))
        path.write_bytes(damaged)
        try:
            result = outcome(read)
            is_right = result is REFUSED or kind not in reader.told or result == sound
            assert is_right, "a wrong result, silently"
        except (Exception, Overdue) as error:
            yield f"{kind} {number}, {how}: {error!r:.200}"


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_gives_a_clear_error_or_a_right_result(name, tmp_path):
    rounds = [(kind, number) for kind in READERS[name].harms for number in range(ROUNDS)]
    faults = list(faults_of(READERS[name], tmp_path, [*rounds, *FOUND.get(name, ())]))
    assert not faults, "\n".join(faults)
