"""Presets, tuning and the guided tour."""

from dataclasses import replace

import pytest

from embr_engine.decision.presets import Preset, load_preset, save_preset
from embr_engine.evaluation import accepted
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.poses.defaults import default_steering as pose_steering
from embr_engine.tasks.samples import mask_sample
from embr_gui.inspector import tour as tour_module
from embr_gui.inspector.tour import STOPS


def test_a_preset_carries_the_steering_there_and_back(context, answer, tmp_path):
    path, steering = tmp_path / "mine.json", context.editor.steering
    answer("ask_to_save", path)
    answer("ask_file", path)
    context.menu("Save a preset…")
    assert load_preset(path, "segment").steering == steering
    context.menu("Perturb-and-MAP")
    context.menu("Load a preset…")
    assert context.editor.steering == steering
    assert context.checked("generators") == "DivMBest"

    for task, changed, cause in (
        ("pose", pose_steering(), "task pose"),
        ("segment", replace(steering, generator="maxdiv"), "parts"),
        ("segment", replace(steering, loss="pck"), "loss"),
    ):
        save_preset(path, Preset(task=task, cues="classic", steering=changed))
        context.menu("Load a preset…")
        assert cause in context.notices and context.editor.steering == steering
    save_preset(
        path, Preset(task="segment", cues="deep", steering=steering.changed(candidates=900))
    )
    context.menu("Load a preset…")
    assert "deep cues" in context.notices and context.editor.steering.candidates == 200


def test_tuning_runs_behind_the_work_and_is_offered(context, hold, picture, disc):
    rows, folder = context.window.job_bar.rows, context.app.workspace.folder
    context.menu("Tune on my accepted images")
    context.settle()
    assert "at least 5 accepted" in context.notices and not rows

    mask = PixelMask.from_array(disc[::3, ::3])
    item = MaskObject(id=1, label="cup", colour="#000000", mask=mask, state="fixed")
    for number in range(5):
        picture.rotate(number).reduce(3).save(folder / f"t{number}.png")
        file = Store(folder).open(f"t{number}.png")
        file.save(file.document.model_copy(update={"objects": (item,), "status": "accepted"}))
    context.set_number("candidates", "3")
    gate = hold("run_experiment", accepted)
    context.menu("Tune on my accepted images")
    context.wait_until(gate.reached.is_set)
    context.set_number("diversity", "0.4")
    context.wait_until(lambda: context.gallery.is_complete)
    context.click(context.within(next(iter(rows.values())).stop))
    gate.opened.set()
    context.settle()
    assert not (rows or context.notices)

    steering = context.editor.steering
    context.menu("Tune on my accepted images")
    context.settle()
    assert "5 accepted photos" in context.notices and context.editor.steering == steering
    tuned = accepted.tune_on_accepted(
        Store(folder), context.editor.model, steering, lambda *_: None
    )
    context.take_offer("Use the tuned ones")
    assert context.editor.steering == tuned.preset.steering


@pytest.fixture
def quick_tour(monkeypatch):
    monkeypatch.setattr(tour_module, "TICKS_A_LEG", 2)
    monkeypatch.setattr(tour_module, "STOPS", [stop for stop in STOPS if stop.kind != "scene"])


def test_the_tour_moves_each_slider_and_puts_everything_back(context, quick_tour):
    context.press("D")
    context.scribble()
    session, stored, steering = context.editor.session, context.on_disk(), context.editor.steering
    seen = set()
    context.menu("Tour of the method")
    tour = context.bench.tour
    context.editor.changed.connect(lambda: seen.add(context.editor.steering))
    assert context.editor.session.path == mask_sample().path
    while tour.next.isEnabled():
        context.wait_until(lambda: not tour.mover.isActive())
        context.paint()
        context.click(context.within(tour.next))
    for field in ("diversity", "temperature", "candidates", "alpha"):
        assert len({getattr(each, field) for each in seen if each.loss == "iou"}) > 2
    assert context.editor.kind == "pose"
    context.click(context.within(tour.stop))
    context.settle()
    assert (context.editor.session, context.editor.kind, context.editor.steering) == (
        session,
        "mask",
        steering,
    )
    assert context.editor.settings["pose"].steering == pose_steering()
    assert (
        context.on_disk() == stored
        and session.history.count() == 2
        and not context.dock.isVisible()
    )


def test_opening_a_folder_ends_the_tour_before_it_can_steer(context, quick_tour):
    folder, stored, steering = (
        context.app.workspace.folder,
        context.on_disk(),
        context.editor.steering,
    )
    context.menu("Tour of the method")
    context.bench.tour.next.click()
    assert context.bench.tour.mover.isActive() and context.editor.steering == default_steering(
        "divmbest"
    ).changed(candidates=1)
    context.open(folder)
    context.pause(0.15)
    assert not (context.bench.tour.isVisible() or context.bench.tour.mover.isActive())
    assert context.editor.steering == steering and context.on_disk() == stored
