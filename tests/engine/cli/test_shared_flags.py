import shutil
from pathlib import Path

import pytest

from embr_engine.cli import models
from embr_engine.networks import runtime
from embr_engine.networks.weights import UnreachableError
from embr_engine.tasks.masks.defaults import default_steering

SEGMENT = "segment set/images --scribbles set/scribbles --superpixels 100 -o out"


@pytest.fixture(autouse=True)
def inputs(run, scribble_set):
    scribble_set(1)
    shutil.copy(Path(__file__).with_name("preset_v1.json"), "preset.json")


def steering_in(report):
    names = "generator", "lambda", "temperature", "candidates", "alpha", "loss"
    return [report["settings"][name] for name in names]


def test_flags_override_a_preset_of_version_1(run, report_in):
    assert run(f"{SEGMENT} --preset preset.json --alpha 0.5")[0] == 0
    assert steering_in(report_in("out")) == ["boundary", 0.25, "inf", 3, 0.5, "hamming"]


def test_another_generator_does_not_take_the_presets_strength(run, report_in):
    run(f"{SEGMENT} --preset preset.json --generator perturb")
    usual = default_steering("perturb")
    expected = ["perturb", usual.diversity, usual.temperature, 3, 0.7, "hamming"]
    assert steering_in(report_in("out")) == expected


def test_a_distance_is_reached_and_reported(run, report_in):
    assert run(f"{SEGMENT} --distance 0.05 --candidates 2")[0] == 0
    (entry,), settings = report_in("out")["images"], report_in("out")["settings"]
    assert (settings["generator"], settings["lambda"]) == ("bisection", 0.05)
    assert entry["distances"][0] is None and entry["distances"][1] >= 0.05 and entry["lambdas"][1]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{SEGMENT} --distance 0.1 --lambda 1", "leave out --lambda"),
        (f"{SEGMENT} --distance 40", "share from 0 to 1"),
        (f"{SEGMENT} --distance 0.1 --generator perturb", "bisection or subgradient"),
        (f"{SEGMENT} --generator maxdiv", "made of parts"),
        (f"{SEGMENT} --cues classic --dino other", "networks of deep cues"),
        (f"{SEGMENT} --preset set/images/00.png", "is not a preset"),
        (f"{SEGMENT} --jobs 99999", "limit"),
        ("pose set/images -o out --preset preset.json", "for the task segment, not for pose"),
        ("paste set/images -o out --generator mbest", "exact solver"),
        ("paste set/images -o out --model preset.json", "not a pasting model"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, command, words):
    status, _, said = run(command)
    assert status == 1 and words in said and not Path("out").exists()


@pytest.fixture
def offline(monkeypatch):
    """The weights are not here and the hub does not answer."""

    def fail(name, on_bytes):
        raise UnreachableError(f"{name} is not on this computer.")

    monkeypatch.delenv("EMBR_CUES")
    monkeypatch.setattr(models, "local_weights", lambda name: None)
    monkeypatch.setattr(models, "fetch_weights", fail)


@pytest.mark.parametrize("flag", ["", "--cues deep"])
@pytest.mark.parametrize("command", [SEGMENT, "pose set/images -o out", "paste set/images -o out"])
def test_deep_cues_without_weights_fail_and_name_the_way_on(run, offline, command, flag):
    status, _, said = run(f"{command} {flag}")
    assert status == 1 and "is not on this computer" in said and "--cues classic" in said
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", ["--model paper --candidates 2", "--preset preset.json"])
def test_the_papers_model_and_a_classic_preset_ask_for_no_networks(run, offline, flags):
    status, _, said = run(f"{SEGMENT} {flags}")
    assert status == 0 and "Downloading" not in said and "with classic cues" in said


@pytest.mark.parametrize("command", [SEGMENT, "pose set/images -o out", "paste set/images -o out"])
def test_the_cpu_can_be_asked_for(run, offline, command):
    assert "auto, cpu" in run(f"{command} --device tpu")[2]
    assert runtime.asked_device() == "auto"
    run(f"{command} --device CPU")
    assert runtime.asked_device() == "cpu"


def test_fetch_prints_the_folders_of_the_networks(run, deep_cues):
    status, printed, _ = run("fetch")
    folders = [Path(line) for line in printed.splitlines()]
    assert status == 0 and len(set(folders)) == 2
    assert all((folder / "model.safetensors").is_file() for folder in folders)


def test_fetch_fails_offline(run, offline):
    status, printed, said = run("fetch")
    assert status == 1 and not printed and "is not on this computer" in said


def test_without_torch_only_deep_pose_training_is_refused(run, offline, monkeypatch):
    monkeypatch.setattr("embr_engine.tasks.poses.training.learning.find_spec", lambda name: None)
    status, _, said = run("train pose set/images -o pose.npz --cues deep")
    assert status == 1 and 'pip install ".[train]"' in said and "Training with" not in said
    said = run("train pose set/images -o pose.npz")[2]
    assert 'pip install ".[train]"' in said and "Training with classic cues" in said
