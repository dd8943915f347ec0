"""Whatever the user does while the solver is busy, the right mask ends up with its object."""

import threading

import numpy as np
import pytest

from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MaskTask, complete
from embr_engine.tasks.poses.task import PoseTask
from embr_gui.inspector.tour import STOPS
from embr_gui.jobs.worker import Worker


def solved_afresh(document, image):
    """The first object's mask by the engine alone, with the default steering."""
    item = document.objects[0].model_copy(update={"state": "pending"})
    return complete(document.with_object(item), image).objects[0].mask


@pytest.mark.parametrize("stage", ["make_problem", "finish"])
def test_accepting_in_mid_run_stores_that_photos_mask(user, hold, stage):
    image, gate = user.canvas.pyramid.image, hold(stage)
    user.mark_table()
    user.mark_cup()
    user.wait_until(gate.reached.is_set)
    user.press("Return")
    user.set_number("candidates", "1")  # belongs to the next photo
    assert user.app.navigator.key == "a.png"
    gate.opened.set()
    user.settle()

    assert not user.cards and user.window.mode.overlay.drawing.mask is None
    assert not user.editor.document.objects
    stored = user.on_disk("a.jpg")
    assert (stored.status, stored.objects[0].state) == ("accepted", "fixed")
    assert stored.objects[0].mask == solved_afresh(stored, image)


def test_a_late_result_for_older_strokes_never_shows(user, hold):
    user.scribble()
    shown, gate = [], hold("make_problem")
    search = user.app.search
    search.changed.connect(lambda: search.gallery and shown.append(search.gallery))
    user.draw((40, 80), (60, 95))
    user.wait_until(gate.reached.is_set)
    user.draw((120, 95), (130, 80))
    assert not user.cards
    gate.opened.set()
    user.settle()
    assert {
        len(gallery.search_result.problem_key.document.objects[0].marks) for gallery in shown
    } == {4}
    assert len(shown[0].search_result.candidates) == 1  # the first mask did not wait for the rest


def test_a_result_that_lands_after_undo_is_no_step_and_keeps_redo(user, hold):
    gate = hold("finish")
    user.mark_cup()
    user.mark_table()
    user.press("Ctrl+Z")
    gate.opened.set()
    user.settle()
    history, image = user.editor.session.history, user.canvas.pyramid.image
    assert (history.index(), history.count()) == (1, 2)
    assert user.editor.item.mask == solved_afresh(user.editor.document, image)
    user.press("Ctrl+Shift+Z")
    user.settle()
    assert len(user.editor.item.marks) == 2
    assert user.editor.item.mask == solved_afresh(user.editor.document, image)


def test_a_choice_then_an_exact_mark_then_a_new_object_all_land(user, hold):
    user.scribble()
    row = user.rival_row()
    expected, gate = user.refined(user.cards[row].labelling), hold("finish")
    user.click(user.card(row))
    user.press("X", *["["] * 9)
    user.draw((170.5, 60.5))
    user.press("N")
    gate.opened.set()
    user.settle()
    expected[60, 170] = True
    assert np.array_equal(user.on_disk().objects[0].mask.to_array(expected.shape), expected)


def test_closing_in_mid_run_waits_without_blocking(launch, folder, hold):
    user = launch(folder)
    image, gate = user.canvas.pyramid.image, hold("make_problem")
    user.mark_cup()
    user.wait_until(gate.reached.is_set)
    user.press("Ctrl+Q")
    user.pause(0.05)
    assert user.window.isVisible()
    gate.opened.set()
    user.wait_until(user.window.isHidden)
    stored = Store(folder).open("a.jpg").document
    assert stored.objects[0].mask == solved_afresh(stored, image)


@pytest.mark.parametrize("way", ["tour", "own photo"])
def test_a_mask_is_saved_while_a_pose_waits_for_its_kernels(user, hold, monkeypatch, way):
    monkeypatch.setattr(PoseTask, "warm_up", lambda _: None)
    gate = hold("warm_up", PoseTask)
    if way == "tour":
        user.menu("Tour of the method")
        user.window.research.tour.go_to(len(STOPS) - 2)
    else:
        user.press("Ctrl+2", "R")
        user.draw((40, 10), (140, 110))
    user.wait_until(lambda: user.app.answer_queue._running and gate.reached.is_set())
    if way == "tour":
        user.click(user.within(user.window.research.tour.stop))
        assert user.app.answer_queue.is_idle  # or an export would wait for the sample
    else:
        user.press("Ctrl+1", "D")
    user.mark_cup()
    user.wait_until(lambda: [item for item in user.on_disk().masks if item.mask], seconds=20)
    assert user.app.solver.warming
    monkeypatch.setattr(PoseTask, "make_problem", lambda *_: 1 / 0)  # to spare the compiling


def test_an_engine_error_is_a_message_and_the_strokes_are_solved_later(user, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(MaskTask, "make_problem", lambda *_: 1 / 0)
        user.scribble()
    assert "ZeroDivisionError" in user.notices
    assert user.on_disk().objects[0].state == "pending"
    user.press("D", "A")
    user.settle()
    assert user.on_disk().objects[0].state == "picked" and user.cards


def test_a_replaced_job_delivers_nothing_even_if_it_had_finished(qtbot):
    worker, delivered, ran = Worker(None, "test"), [], threading.Event()
    worker.submit("slot", lambda _: "old", delivered.append)
    worker.submit("other", lambda _: ran.set())
    assert ran.wait(30)  # so the old result is in the event queue
    worker.submit("slot", lambda _: "new", delivered.append)
    qtbot.waitUntil(lambda: worker.is_idle)
    worker.stop()
    assert delivered == ["new"]


def test_an_urgent_job_interrupts_another_which_then_runs_again(qtbot):
    worker, delivered = Worker(None, "test"), []
    started, urgent_ran = threading.Event(), threading.Event()

    def patient(job):
        started.set()
        while not urgent_ran.wait(0.001):
            job.checkpoint()
        return "patient"

    worker.submit("a", patient, delivered.append, rank=1)
    assert started.wait(30)
    worker.submit("b", lambda _: urgent_ran.set() or "urgent", delivered.append)
    qtbot.waitUntil(lambda: worker.is_idle)
    worker.stop()
    assert delivered == ["urgent", "patient"]
