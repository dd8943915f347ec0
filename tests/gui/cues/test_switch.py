"""Choosing the cues and the networks, and what happens when those cannot be had."""

import sys
import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from embr_engine.networks import runtime
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.graph import Graph
from embr_engine.networks.loading import load_network
from embr_engine.networks.weights import CONFIG, WEIGHTS, UnreachableError
from embr_engine.tasks.masks.task import MASKS, MaskTask
from embr_gui import app
from embr_gui import launch as launcher
from embr_gui.jobs import encoding


def test_a_switch_is_remembered_and_changes_only_the_selected_draft_undoably(
    networks, launch, folder, said
):
    networks.encoding.set()
    user = launch(folder)
    user.scribble()
    user.press("N")
    user.draw((130, 60), (140, 80))
    user.settle_fully()
    deep = user.on_disk()
    user.menu("Classic cues")
    user.settle_fully()
    assert user.on_disk().objects[0] == deep.objects[0]
    assert user.on_disk().objects[1].cues == "classic" and "solved again" in user.notices
    user.press("Ctrl+Z")
    user.settle_fully()
    assert user.on_disk() == deep and said(user) == "Stored: deep cues  ·  candidates: classic"

    user.press("Return", "A")
    user.settle()
    accepted = user.on_disk()
    for title in ("Deep cues", "Classic cues"):
        user.menu(title)
        user.settle_fully()
        assert user.on_disk() == accepted
    assert launch(folder).editor.wanted_cues is None


def test_work_of_an_earlier_day_is_left_alone_by_deep_cues(networks, launch, folder, said):
    first = launch(folder)
    first.scribble()
    stored = first.on_disk()
    first.window.close()
    first.wait_until(first.window.isHidden)
    networks.encoding.set()
    user = launch(folder)
    user.settle_fully()
    assert user.on_disk() == stored and said(user) == "Stored: classic cues  ·  candidates: deep"


def test_each_kind_of_cues_has_its_own_steering(networks, launch, folder, monkeypatch):
    classic = MASKS.default_steering()
    deep = replace(classic, diversity=0.5, temperature=3)
    monkeypatch.setattr(MaskTask, "default_steering", lambda *asked: deep if asked[2] else classic)
    user = launch(folder)
    user.menu("Classic cues")
    user.set_number("temperature", "7")
    user.menu("Deep cues")
    assert user.panels.steering.boxes["temperature"].text() == "3"
    user.scribble()
    assert user.gallery.steering == classic
    user.set_number("diversity", "1")
    user.settle()
    assert user.gallery.steering == replace(classic, diversity=2 * classic.diversity)
    networks.encoding.set()
    user.settle_fully()
    assert user.gallery.steering == replace(deep, diversity=1)
    user.menu("Classic cues")
    assert user.editor.steering == replace(classic, temperature=7)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_failed_gpu_is_reported_and_the_cpu_can_be_chosen_for_good(
    networks, launch, folder, monkeypatch
):
    def load(name, family):
        graph = Graph()
        graph.compile(graph.input("x", None) * 2.0)

    # This build of the library lacks the provider, so it cannot be started.
    offered = ["DmlExecutionProvider", runtime.CPU_PROVIDER]
    monkeypatch.setattr(runtime.onnxruntime(), "get_available_providers", lambda: offered)
    monkeypatch.setattr(runtime, "_failed_providers", set())
    monkeypatch.setattr(encoding, "load_network", load)
    networks.encoding.set()
    user = launch(folder)
    user.scribble()
    user.settle_fully()
    assert "the networks run on the CPU" in user.notices
    assert user.on_disk().objects[0].cues == "deep"
    user.take_offer("Always use the CPU")
    monkeypatch.setenv("EMBR_DEVICE", "")
    user = launch(folder)
    assert runtime.asked_device() == "cpu"
    user.menu("Run the networks on the CPU only")
    assert runtime.asked_device() == "auto"


def test_a_download_shows_its_progress_and_can_be_cancelled(
    networks, launch, folder, said, monkeypatch
):
    stopped = threading.Event()

    def download(name, report):
        try:
            while not stopped.wait(0.01):
                report(40_000_000, 156_000_000)
        finally:
            stopped.set()

    monkeypatch.setattr(encoding, "fetch_weights", download)
    user = launch(folder)
    user.wait_until(lambda: f"{DeepCues.sam} for the deep cues: 40 of 156 MB" in user.notices)
    user.scribble()
    stored = user.on_disk()
    user.press("Ctrl+2")
    user.paint()
    user.press("Ctrl+1")
    user.settle()
    assert not stopped.is_set()
    user.take_offer("Cancel the download")
    user.wait_until(stopped.is_set)
    assert user.notices == "Download cancelled. EMBR is using the classic cues instead."
    assert user.on_disk() == stored and said(user) == "Classic cues" and not networks.loaded


def test_offline_gives_classic_cues_until_the_next_try(networks, launch, folder, said, monkeypatch):
    def refuse(name, report):
        raise UnreachableError("The hub cannot be reached.")

    networks.encoding.set()
    with monkeypatch.context() as offline:
        offline.setattr(encoding, "fetch_weights", refuse)
        user = launch(folder)
        user.settle_fully()
    user.scribble()
    assert user.notices == "The hub cannot be reached. EMBR is using the classic cues instead."
    assert said(user) == "Classic cues" and user.on_disk().objects[0].mask
    user.take_offer("Try again")
    user.settle_fully()
    assert user.on_disk().objects[0].cues == "deep"


def test_the_dialog_checks_and_remembers_a_folder_and_a_broken_one_gives_classic_cues(
    networks, launch, folder, tmp_path, said, monkeypatch
):
    (weights := tmp_path / "my sam").mkdir()
    networks.encoding.set()
    user, verdicts = launch(folder), []
    user.settle_fully()
    monkeypatch.setattr(encoding, "load_network", load_network)

    def fill_in():
        dialog = QApplication.activeModalWidget()
        box = dialog.boxes["sam"]
        QTest.keyClicks(box, f'"{weights}"')
        verdicts.append((dialog.verdicts["sam"].text(), dialog.use.isEnabled()))
        for file in (CONFIG, WEIGHTS):
            (weights / file).write_text("half a downl")
        QTest.keyClicks(box, " ")
        verdicts.append((dialog.verdicts["sam"].text(), dialog.use.isEnabled()))
        dialog.use.click()

    QTimer.singleShot(0, fill_in)
    user.menu("Networks…")
    user.settle_fully()
    assert verdicts == [
        (f"The folder {weights} holds no network: it lacks {CONFIG}.", False),
        ("On this computer.", True),
    ]
    assert f"{weights / CONFIG} is damaged" in user.notices and said(user) == "Classic cues"
    assert launch(folder).editor.depths.networks == DeepCues(sam=str(weights))


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        ([], ("", "", "")),
        (["--cues", "classic"], ("classic", "", "")),
        (["--dino", "some/name"], ("deep", "", "some/name")),
        (["--cues", "classic", "--sam", "some/name"], "not of classic ones"),
    ],
)
def test_the_flags(monkeypatch, capsys, flags, outcome):
    monkeypatch.setattr(sys, "argv", ["embr-gui", *flags])
    monkeypatch.setattr(app, "run", lambda *_, cues: cues)
    if isinstance(outcome, str):
        assert launcher.main() == 1 and outcome in capsys.readouterr().err
    else:
        assert launcher.main() == outcome
