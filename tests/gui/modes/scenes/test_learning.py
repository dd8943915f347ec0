import shutil
import threading
from dataclasses import replace

import pytest

from benchmarks.window.driver import RIGHT
from embr_engine.folder import scene_drafts
from embr_engine.formats.exchange import instances_of
from embr_engine.project.photo_stamp import stamp_photo
from embr_engine.project.store import Store
from embr_engine.tasks.scenes.scorer_file import SHIPPED_SCORER
from embr_engine.tasks.scenes.task import SCENES
from embr_gui.launch import main

PRELABEL = "Pre-label with the pasting model"


def finish(user):
    user.wait_until(lambda: not user.app.jobs.running)
    user.settle()


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("embr-annotations/*.*.json")}


@pytest.fixture
def pause(monkeypatch):
    """Holds pre-labelling inside each photo until the test lets it through."""
    reached, opened, solve_objects = (
        threading.Semaphore(0),
        threading.Semaphore(0),
        scene_drafts.solve_objects,
    )

    def held(*arguments):
        reached.release()
        assert opened.acquire(timeout=30)
        return solve_objects(*arguments)

    monkeypatch.setattr(scene_drafts, "solve_objects", held)
    yield (lambda: reached.acquire(blocking=False)), opened.release
    opened.release(99)


def test_prelabelling_leaves_all_work_alone(paster, yard, folder, picture, monkeypatch):
    for name in ("d.png", "e.png"):
        picture.save(folder / name)
    (folder / "broken.png").write_bytes(b"no photo")
    paster.open(folder)
    paster.press("Return")
    paster.settle()
    paster.draw(yard.cat, button=RIGHT)
    paster.press("D", "F")
    paster.settle()
    before = snapshot(folder)
    assert len(before) == 3

    threads = set()  # a stamp decodes the photo, which would stall the window
    monkeypatch.setattr(
        "embr_engine.project.store.stamp_photo",
        lambda photo: threads.add(threading.current_thread()) or stamp_photo(photo),
    )
    paster.menu(PRELABEL)
    finish(paster)
    assert "Pre-labelled 3 photos" in paster.notices and "1 photo failed" in paster.notices
    assert threads and threading.main_thread() not in threads
    assert snapshot(folder).items() > before.items()
    for key in ("d.png", "e.png", "sub/c.png"):
        document = paster.on_disk(key)
        assert document.is_prelabelled and document.risk > 0
        assert yard.labels(instances_of(document)) == {"dog": "dog", "cat": "cat"}
    paster.take_offer("Show the queue")
    risks = [paster.on_disk(key).risk for key in paster.app.listing.keys]
    assert len(risks) == 5 and risks == sorted(risks, reverse=True)


def test_edits_made_meanwhile_win_and_a_stop_is_at_once(paster, yard, folder, pause):
    has_reached, let_through = pause
    paster.menu(PRELABEL)
    paster.wait_until(has_reached)
    paster.draw(yard.cat, button=RIGHT)  # on the very photo that is being pre-labelled
    paster.wait_until(lambda: paster.app.is_settled)
    let_through()

    paster.wait_until(has_reached)
    file = Store(folder).open("a.png")  # as another window would
    file.save(file.document.model_copy(update={"status": "accepted"}))
    let_through()

    paster.wait_until(has_reached)
    let_through()
    paster.wait_until(has_reached)
    [row] = paster.window.job_bar.rows.values()
    paster.press("Ctrl+1")
    paster.wait_until(lambda: (row.bar.value(), row.bar.maximum()) == (3, 4))
    paster.paint()
    paster.click(paster.within(row.stop))
    assert "Stopped. Pre-labelled 1 photo." in paster.notices
    let_through()
    paster.settle()
    assert yard.labels(instances_of(paster.on_disk("a.jpg"))) == {"dog": "dog"}
    assert paster.on_disk("a.png").objects == paster.on_disk("sub/c.png").objects == ()
    assert paster.on_disk("b.png").is_prelabelled


def test_a_wrong_model_file_is_explained(launch, folder, answer, tmp_path):
    (folder / "embr-annotations").mkdir()
    (folder / "embr-annotations" / "paste-model.npz").write_bytes(b"half a file")
    user = launch(folder, "scene")
    user.settle()
    assert "The built-in model is used instead" in user.notices and user.cards
    answer("ask_file", folder / "a.png")
    user.menu("Load a pasting model…")
    user.settle()
    assert "not a pasting model" in user.notices and user.editor.model == SCENES.default_model


def test_a_model_named_on_the_command_line_outranks_the_folders(launch, folder, monkeypatch):
    (folder / "embr-annotations").mkdir()
    shutil.copy(SHIPPED_SCORER, folder / "embr-annotations" / "paste-model.npz")
    user = launch(folder)
    assert str(user.editor.settings["scene"].model) == "Learned from this folder"
    monkeypatch.setattr("embr_gui.app.run", lambda *arguments, cues: user.window.start(*arguments))
    flags = ["--mode", "paste", "--model", str(SHIPPED_SCORER)]
    monkeypatch.setattr("sys.argv", ["embr-gui", str(folder), *flags])
    main()
    user.settle()
    assert (user.editor.kind, user.editor.model.classic) == ("scene", SHIPPED_SCORER)


def test_the_model_chosen_for_a_folder_is_remembered(launch, folder):
    (folder / "embr-annotations").mkdir()
    shutil.copy(SHIPPED_SCORER, folder / "embr-annotations" / "paste-model.npz")
    user = launch(folder, "scene")
    assert str(user.editor.model) == "Learned from this folder"
    user.menu("Built in: VOC’s classes")
    assert launch(folder).editor.model == SCENES.default_model


def test_an_empty_prelabel_of_a_model_that_nobody_checked_is_not_rated(yard, launch, folder):
    yard.scorer = replace(yard.scorer, threshold=100.0)
    user = launch(folder, "scene")
    user.menu(PRELABEL)
    finish(user)
    scene = user.on_disk("b.png").scene
    assert not scene.pasted and scene.risk == 0
    assert user.panels.files.list.status_of("b.png")[2] == "Draft, not rated"


def test_the_sample_goes_through_the_shipped_model(launch):
    user = launch(None, "scene")
    assert "person" in [item.label for item in instances_of(user.editor.document)]
    assert len(user.cards) > 1 and len(user.window.mode.gallery_header.names) > 1
    assert not user.notices
