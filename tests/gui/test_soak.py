"""A short run of the monkey, and a planted fault of each kind that it must notice."""

import signal
import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QWidget

from benchmarks.soak.faults import EXCEPTION, HANG, LOST, STALE, Hung
from benchmarks.soak.killed_window import State, missing_actions
from benchmarks.soak.monkey import monkey_at_work
from benchmarks.soak.moves import MOVES
from benchmarks.soak.recall import Results
from benchmarks.soak.vitals import Vitals
from benchmarks.soak.world import World
from embr_engine.folder import next_photos, prelabelling
from embr_engine.folder.class_edits import delete_class
from embr_engine.project.document import Document
from embr_engine.project.store import DocumentFile
from embr_engine.tasks.masks.task import MaskTask
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands import classes
from embr_gui.modes.masks.tools import Brush
from embr_gui.state.editor import Editor


@pytest.fixture
def monkey(qapp, tmp_path):
    with monkey_at_work(World.made_in(tmp_path), seed=1, moves=MOVES, cues="classic") as monkey:
        monkey.driver.set_number("candidates", "5")
        monkey.driver.draw((40, 20), (50, 40))
        monkey.rest()
        yield monkey


def do(monkey, *moves):
    """The kind and the last line of each fault that these moves bring to light."""
    monkey.faults.clear()
    for move in moves:
        monkey.act(move)
        monkey.rest()
    return {(fault.kind, fault.text.strip().splitlines()[-1]) for fault in monkey.faults}


def test_a_short_run_finds_no_fault(monkey):
    for _ in range(120):
        monkey.act()
    monkey.act("close_and_reopen")
    monkey.rest()
    assert not monkey.faults, monkey.faults[0]
    assert monkey.ledger.answers_checked and len(monkey.done) > 15


def test_an_exception_on_any_thread_is_noticed_and_comes_with_the_way_to_it(monkey, monkeypatch):
    def fail(*_):
        raise RuntimeError(threading.current_thread().name)

    monkeypatch.setattr(MaskTask, "prepare", fail)
    monkey.driver.app.photos.clear()
    monkey.act("stroke")
    monkey.driver.settle()
    monkeypatch.setattr(Brush, "release", fail)
    monkey.act("stroke")
    (thread := threading.Thread(target=fail, name="other")).start()
    thread.join()
    monkeypatch.undo()
    told = {fault.text.split()[-1] for fault in monkey.faults if fault.kind == EXCEPTION}
    assert told >= {"MainThread", "embr-solver", "other"}
    assert "--seed 1" in str(monkey.faults[0]) and "a.png mask: stroke" in str(monkey.faults[0])


def test_a_worker_that_hangs_is_noticed(hold, monkey):
    gate = hold("make_problem")
    monkey.act("stroke")
    assert gate.reached.wait(30)
    monkey.delay = 0.3
    with pytest.raises(Hung):
        monkey.rest()
    gate.opened.set()
    assert monkey.faults[0].kind == HANG and "embr-solver" in monkey.faults[0].text


def test_a_window_that_hangs_is_noticed(monkey, monkeypatch):
    def freeze(_):
        signal.setitimer(signal.ITIMER_REAL, 0.1)  # so that the monkey's patience ends soon
        threading.Event().wait()

    monkeypatch.setattr(Brush, "release", freeze)
    with pytest.raises(Hung):
        monkey.act("stroke")
    assert monkey.faults[0].kind == HANG and "in freeze" in monkey.faults[0].text


@pytest.mark.parametrize("move", ["review_by_object", "edit_classes"])
def test_a_dialog_that_a_folder_closes_as_it_opens_is_no_hang(monkey, monkeypatch, move):
    working_in, were_closed = monkey.working_in, []

    def after_the_folder(dialog):
        monkey.driver.open(monkey.world.folder)
        were_closed.append(dialog.isHidden())
        return working_in(dialog)

    monkeypatch.setattr(monkey, "working_in", after_the_folder)
    monkey.delay = 20
    assert not do(monkey, move) and were_closed == [True]


def test_stale_cards_answers_and_pictures_are_noticed(monkey, monkeypatch):
    assert not do(monkey, "stroke")
    with monkeypatch.context() as planted:
        planted.setattr(Editor, "_follow_settings", Editor._announce)
        monkey.driver.set_number("candidates", "1")
        monkey.rest()
        assert "not the answer of a fresh solve" in monkey.faults[-1].text
    with monkeypatch.context() as planted:
        planted.setattr(MaskTask, "question", lambda *_: "always the same")
        monkey.driver.set_number("candidates", "5")
        assert (STALE, "The cards are not those of a fresh solve.") in do(monkey, *["stroke"] * 3)
    monkeypatch.setattr(Canvas, "redraw_overlay", Canvas.update)
    monkeypatch.setattr(Canvas, "redraw_all", lambda canvas: setattr(canvas, "_scene", None))
    assert (STALE, "The canvas changes when it is drawn again.") in do(monkey, "stroke")


def test_an_edit_that_is_dropped_or_never_written_is_noticed(monkey, monkeypatch):
    assert not do(monkey, "stroke")
    with monkeypatch.context() as planted:
        planted.setattr(Brush, "release", Brush.cancel)
        assert do(monkey, "stroke") == {(LOST, "A stroke was not added to the selected object.")}
    monkeypatch.setattr(DocumentFile, "save", lambda *_: None)
    monkey.act("stroke")
    assert (LOST, "a.png lacks work.") in do(monkey, "close_and_reopen")


def test_a_model_or_a_folder_job_that_takes_a_persons_work_is_noticed(monkey, monkeypatch):
    driver = monkey.driver
    driver.press("Return")
    monkey.rest()
    assert not do(monkey, "stroke")
    driver.press("A")
    monkeypatch.setattr(prelabelling, "is_free", lambda _: True)
    monkeypatch.setattr(next_photos, "is_untouched", lambda _: True)
    driver.press("Ctrl+L")
    assert do(monkey, "wait") == {(LOST, "b.png lacks work.")}
    monkeypatch.setattr(classes, "rename_class", lambda s, old, _, p: delete_class(s, old, p))
    driver.window.commands.classes.rename(driver.editor.item.label, "cat")
    assert (LOST, "a.png lacks work.") in do(monkey, "wait")


def test_a_leak_is_told_from_ups_and_downs(qtbot):
    qtbot.addWidget(window := QWidget())
    steady, leaking, kept, end = Vitals(), Vitals(), [], threading.Event()
    for reading in range(8):
        passing = [QWidget() for _ in range(reading % 2 * 50)]
        steady.read(window)
        del passing
    for _ in range(4):
        kept += [np.ones(40_000_000, np.uint8), *(QWidget(window) for _ in range(50))]
        threading.Thread(target=end.wait).start()
        leaking.read(window)
    end.set()
    assert steady.trends()["widgets"].is_flat
    rising = {name for name, trend in leaking.trends().items() if not trend.is_flat}
    assert rising >= {"resident MB", "widgets", "Qt objects", "threads"}


def test_a_kill_may_cost_only_what_did_not_yet_count_as_saved(tmp_path):
    new, draft, flagged = (
        Document(width=9, height=9, status=status) for status in ("new", "draft", "flagged")
    )
    path = tmp_path / "a.png"
    states = [State(path, new), State(path, draft, 1, False), State(path, flagged, 2, False)]
    assert [missing_actions(states, each) for each in (flagged, draft, new)] == [set(), {2}, {1, 2}]
    states.insert(2, State(path, draft, 1, is_saved=True))
    assert missing_actions(states, new) is None and missing_actions(states, draft) == {2}


def test_a_result_is_recalled_as_a_copy_and_only_for_equal_inputs(tmp_path):
    model, calls = object(), []

    def double(values):
        calls.append(values)
        return 2 * values, model

    recall = Results(tmp_path).recalling(double, lambda values: ([values], [model]))
    first, again, other = (recall(np.arange(count)) for count in (3, 3, 4))
    assert len(calls) == 2 and again[1] is model and len(other[0]) == 4
    assert again[0] is not first[0] and again[0].tolist() == [0, 2, 4]
