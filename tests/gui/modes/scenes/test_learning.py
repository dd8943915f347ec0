import shutil
import threading

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.window.driver import RIGHT
from embr_engine.formats.exchange import instances_of
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, SceneObject
from embr_engine.project.store import Store
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.scenes.scorer_file import SHIPPED_SCORER, load_scorer
from embr_engine.tasks.scenes.task import LEARNED_FILES, SCENES
from embr_gui.launch import main
from embr_gui.modes.scenes import prelabelling

PRELABEL, LEARN = "Pre-label with the current model", "Learn from accepted images"
SIZE = 128, 96
COUNTS = {"disc": 8, "tile": 8, "star": 1}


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
        prelabelling.solve_objects,
    )

    def held(*arguments):
        reached.release()
        assert opened.acquire(timeout=30)
        return solve_objects(*arguments)

    monkeypatch.setattr(prelabelling, "solve_objects", held)
    yield (lambda: reached.acquire(blocking=False)), opened.release
    opened.release(99)


def test_prelabelling_leaves_all_work_alone(paster, yard, folder, picture):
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

    paster.take_offer("Only pre-label")
    finish(paster)
    assert "Pre-labelled 3 photos" in paster.notices and "1 photo failed" in paster.notices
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


def test_nothing_accepted_and_a_wrong_model_file_are_explained(launch, folder, answer, tmp_path):
    (folder / "embr-annotations").mkdir()
    (folder / "embr-annotations" / "paste-model.npz").write_bytes(b"half a file")
    user = launch(folder, "scene")
    user.settle()
    assert "The built-in model is used instead" in user.notices and user.cards
    user.menu(LEARN)
    finish(user)
    assert "nothing to learn from yet" in user.notices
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


def draw_photo(path, random, has_star):
    """A red disc and a blue square on a noisy ground, and each one's mask."""
    ground = random.integers(90, 150, 3) + random.integers(-12, 12, (*SIZE[::-1], 3))
    photo, masks = Image.fromarray(ground.astype(np.uint8)), {}
    shapes = [("disc", "ellipse", "red"), ("tile", "rectangle", "blue")]
    places = [(column + random.integers(4, 18), random.integers(4, 30), 40) for column in (0, 64)]
    random.shuffle(places)
    if has_star:
        shapes.append(("star", "ellipse", "yellow"))
        places.append((50, 72, 20))
    for (label, shape, colour), (x, y, side) in zip(shapes, places, strict=True):
        sheet = Image.new("1", SIZE)
        getattr(ImageDraw.Draw(sheet), shape)((x, y, x + side, y + side), fill=1)
        photo.paste(colour, mask=sheet)
        masks[label] = PixelMask.from_array(np.asarray(sheet))
    photo.save(path)
    return masks


def draw_folder(tmp_path):
    """Ten photos, of which eight are accepted."""
    folder, random = tmp_path / "shapes", np.random.default_rng(0)
    folder.mkdir()
    truth = {f"{n}.png": draw_photo(folder / f"{n}.png", random, n == 0) for n in range(10)}
    for key in list(truth)[:8]:
        file = Store(folder).open(key)
        objects = tuple(
            MaskObject(id=n, label=label, colour="#000000", mask=mask, start=mask, state="fixed")
            for n, (label, mask) in enumerate(truth[key].items())
        )
        file.save(file.document.model_copy(update={"status": "accepted", "objects": objects}))
    return folder, truth


def test_learning_keeps_the_deep_model_and_a_model_that_is_not_its_own(launch, tmp_path):
    folder, _ = draw_folder(tmp_path)
    classic, deep = (Store(folder).place_to_keep(name) for name in LEARNED_FILES.values())
    deep.write_bytes(b"an hour of learning")
    shutil.copy(SHIPPED_SCORER, classic)
    user = launch(folder, "scene")
    user.menu(LEARN)
    finish(user)
    assert f"{classic} is not recorded" in user.notices
    assert classic.read_bytes() == SHIPPED_SCORER.read_bytes()
    classic.unlink()
    user.menu(LEARN)
    finish(user)
    assert "Deep cues still use their earlier model" in user.notices
    assert set(load_scorer(classic).classes) == set(COUNTS)
    assert deep.read_bytes() == b"an hour of learning"


def test_the_whole_loop_on_a_drawn_folder(launch, tmp_path, answer):
    folder, truth = draw_folder(tmp_path)
    before = snapshot(folder)

    user = launch(folder, "scene")
    user.press("Ctrl+L")
    user.paint()
    [row] = user.window.job_bar.rows.values()
    user.click(user.within(row.stop))
    finish(user)
    assert "Learning was stopped" in user.notices and not list(folder.rglob("*.npz"))

    user.take_offer(LEARN)
    finish(user)
    assert "from 8 accepted photos" in user.notices and "star" in user.notices
    assert "Pre-labelled 2 photos" in user.notices
    assert snapshot(folder).items() > before.items()
    learned = load_scorer(folder / "embr-annotations" / "paste-model.npz")
    assert dict(zip(learned.classes, learned.examples, strict=True)) == COUNTS
    scene = SceneObject(id=1, source="model")
    blank = Document(width=SIZE[0], height=SIZE[1], status="draft", objects=(scene,))
    model = SCENES.learned_model(Store(folder))
    for key in list(truth)[8:]:
        solved = solve_objects(model, load_image(folder / key), blank, [1], user.editor.steering)
        assert user.on_disk(key) == solved
        pasted = user.on_disk(key).scene.pasted
        for label, mask in truth[key].items():
            assert max(item.mask.iou(mask) for item in pasted if item.label == label) > 0.7

    again = launch(folder)
    assert str(again.editor.model) == "Learned from this folder"
    again.menu("Built in: VOC’s classes")
    third = launch(folder)
    assert third.editor.model == SCENES.default_model
    answer("ask_file", folder / "embr-annotations" / "paste-model.npz")
    third.menu("Load a pasting model…")
    third.settle()
    third.app.navigator.go_to("9.png")
    third.settle()
    assert "disc" in third.gallery.search_result.problem.classes


def test_the_sample_goes_through_the_shipped_model(launch):
    user = launch(None, "scene")
    assert "person" in [item.label for item in instances_of(user.editor.document)]
    assert len(user.cards) > 1 and len(user.window.mode.gallery_header.names) > 1
    assert not user.notices
