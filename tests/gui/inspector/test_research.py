"""Presets, tuning and the guided tour."""

from dataclasses import replace

import pytest

from embr_engine.decision.presets import Preset, load_preset, save_preset
from embr_engine.evaluation import accepted
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.poses.defaults import default_steering as pose_steering
from embr_engine.tasks.samples import demo_sample
from embr_gui.inspector import tour as tour_module
from embr_gui.inspector.tour_script import STOPS


def test_a_preset_carries_the_steering_there_and_back(lab, answer, tmp_path):
    path, steering = tmp_path / "mine.json", lab.editor.steering
    answer("ask_to_save", path)
    answer("ask_file", path)
    lab.menu("Save a preset…")
    assert load_preset(path, "segment").steering == steering
    lab.panels.steering.generator.setCurrentText("Perturb-and-MAP")
    lab.menu("Load a preset…")
    assert lab.editor.steering == steering
    assert lab.panels.steering.generator.currentText() == "DivMBest"

    for task, changed, cause in (
        ("pose", pose_steering(), "task pose"),
        ("segment", replace(steering, generator="maxdiv"), "parts"),
        ("segment", replace(steering, loss="pck"), "loss"),
    ):
        save_preset(path, Preset(task=task, cues="classic", steering=changed))
        lab.menu("Load a preset…")
        assert cause in lab.notices and lab.editor.steering == steering
    save_preset(
        path, Preset(task="segment", cues="deep", steering=steering.changed(candidates=900))
    )
    lab.menu("Load a preset…")
    assert "deep cues" in lab.notices and lab.editor.steering.candidates == 200


def test_tuning_runs_behind_the_work_and_is_offered(lab, hold, picture, disc):
    tuning, folder = lab.bench.tuning, lab.studio.workspace.folder
    lab.menu("Tune on my accepted images")
    lab.settle()
    assert "at least 5 accepted" in lab.notices and not tuning.isVisible()

    mask = PixelMask.from_array(disc[::3, ::3])
    item = MaskObject(id=1, label="cup", colour="#000000", mask=mask, state="fixed")
    for number in range(5):
        picture.rotate(number).reduce(3).save(folder / f"t{number}.png")
        file = Store(folder).open(f"t{number}.png")
        file.save(file.document.model_copy(update={"objects": (item,), "status": "accepted"}))
    lab.set_number("candidates", "3")
    gate = hold("run_experiment", accepted)
    lab.menu("Tune on my accepted images")
    lab.wait_until(gate.reached.is_set)
    lab.set_number("diversity", "0.4")
    lab.wait_until(lambda: lab.board.is_complete)
    lab.click(lab.within(tuning.cancel_button))
    gate.opened.set()
    lab.settle()
    assert not (tuning.isVisible() or lab.notices)

    steering = lab.editor.steering
    lab.menu("Tune on my accepted images")
    lab.settle()
    assert "5 accepted photos" in lab.notices and lab.editor.steering == steering
    tuned = accepted.tune_on_accepted(
        Store(folder), "segment", lab.editor.model, None, steering, lambda *_: None
    )
    lab.take_offer("Use the tuned ones")
    assert lab.editor.steering == tuned.preset.steering


@pytest.fixture
def quick_tour(monkeypatch):
    monkeypatch.setattr(tour_module, "TICKS_A_LEG", 2)
    monkeypatch.setattr(tour_module, "STOPS", [stop for stop in STOPS if stop.kind != "scene"])


def test_the_tour_moves_each_slider_and_puts_everything_back(lab, quick_tour):
    lab.press("D")
    lab.scribble()
    session, stored, steering = lab.editor.session, lab.on_disk(), lab.editor.steering
    seen = set()
    lab.menu("Guided tour")
    tour = lab.bench.tour
    lab.editor.changed.connect(lambda: seen.add(lab.editor.steering))
    assert lab.editor.session.path == demo_sample().path
    while tour.next.isEnabled():
        lab.wait_until(lambda: not tour.is_moving)
        lab.paint()
        lab.click(lab.within(tour.next))
    for field in ("diversity", "temperature", "candidates", "alpha"):
        assert len({getattr(each, field) for each in seen if each.loss == "iou"}) > 2
    assert lab.editor.kind == "pose"
    lab.click(lab.within(tour.stop))
    lab.settle()
    assert (lab.editor.session, lab.editor.kind, lab.editor.steering) == (session, "mask", steering)
    assert lab.editor.settings["pose"].steering == pose_steering()
    assert lab.on_disk() == stored and session.history.count() == 2 and not lab.dock.isVisible()


def test_opening_a_folder_ends_the_tour_before_it_can_steer(lab, quick_tour):
    folder, stored, steering = lab.studio.workspace.folder, lab.on_disk(), lab.editor.steering
    lab.menu("Guided tour")
    lab.bench.tour.next.click()
    assert lab.bench.tour.is_moving and lab.editor.steering == default_steering("divmbest").changed(
        candidates=1
    )
    lab.open(folder)
    lab.pause(0.15)
    assert not (lab.bench.tour.isVisible() or lab.bench.tour.is_moving)
    assert lab.editor.steering == steering and lab.on_disk() == stored
