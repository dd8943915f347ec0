import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import no_progress
from embr_engine.evaluation.accepted import tune_on_accepted
from embr_engine.evaluation.data_sets import accepted_cases, read_cases
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject, PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.cases import DataSource
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.task import MaskModel
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.poses.training.sources import read_people
from embr_engine.tasks.scenes.examples import read_examples

MODEL = MaskModel(settings=ScribbleModel(superpixels=100))
STEERING = default_steering().changed(candidates=4)
ROWS, COLUMNS = np.indices((40, 50))
DISC = np.hypot(ROWS - 20, COLUMNS - 28) < 12


def stroke(ink, x, y):
    return Stroke(ink=ink, points=[(x, y), (x, y + 2)], radius=1)


def disc(*marks):
    mask = PixelMask.from_array(DISC)
    return MaskObject(id=1, label="a", colour="#000000", marks=marks, mask=mask, state="fixed")


def annotate(folder, item, statuses):
    store = Store(folder)
    for number, status in enumerate(statuses):
        noise = np.random.default_rng(number).normal(0, 25, (40, 50, 3))
        pixels = (70 + 90 * DISC[..., None] + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        document = Document(width=50, height=40, status=status, objects=[item])
        store.open(f"{number}.png").save(document)
    return store


def test_only_accepted_photos_count_and_corrections_are_withheld(tmp_path):
    item = disc(stroke("object", 28, 20), stroke("background", 3, 5), stroke("object", 20, 20))
    store = annotate(tmp_path, item, ["accepted"] * 5 + ["draft", "flagged"])
    cases, failures = accepted_cases(store, MODEL)
    assert [case.photo.stem for case in cases] == list("01234") and not failures
    labels = cases[0].read_labels()
    assert labels.hints.marks[[20, 5, 20], [28, 3, 20]].tolist() == [1, 2, 0]
    assert np.array_equal(labels.mask, DISC)


def test_an_imported_mask_is_prompted_by_its_box(tmp_path):
    store = annotate(tmp_path, disc(), ["accepted"] * 5)
    hints = accepted_cases(store, MODEL)[0][0].read_labels().hints
    assert hints.box == (17, 9, 40, 32) and hints.start is None


def test_an_accepted_pose_is_the_truth_and_its_pins_are_withheld(tmp_path):
    points = [(10.0 + n, 2.0 * n) for n in range(14)]
    fields = {"points": points, "visibility": ["visible"] * 14, "box": (0, 0, 50, 40), "pins": [0]}
    item = PoseObject(id=1, label="a", colour="#000000", skeleton=BODY, state="fixed", **fields)
    store, model = annotate(tmp_path, item, ["accepted"] * 5), POSES.default_model
    labels = accepted_cases(store, model)[0][0].read_labels()
    assert np.array_equal(labels.joints, points)
    assert np.isnan(labels.set_up(np.zeros((40, 50, 3), np.uint8), model)[0].pins).all()


def test_too_few_photos_are_refused(tmp_path):
    store = annotate(tmp_path, disc(), ["accepted"] * 2)
    with pytest.raises(EmbrError, match=r"at least 5 accepted photos with a mask, but .* has 2"):
        tune_on_accepted(store, MODEL, STEERING, lambda *_: None)


def test_tuning_can_be_cancelled_and_goes_on_where_it_stopped(tmp_path):
    item = disc(stroke("object", 28, 20), stroke("background", 3, 5))
    store, seen = annotate(tmp_path, item, ["accepted"] * 5), []
    steering = STEERING.changed(diversity=0, loss="hamming")

    def cancel(done, total, stage=""):
        if done == 3 and not stage:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        tune_on_accepted(store, MODEL, steering, cancel)
    tuned = tune_on_accepted(store, MODEL, steering, lambda *at: seen.append(at))
    assert seen.count((2, 5)) == 1 < seen.count((3, 5)) and seen[-1] == (5, 5)
    assert (tuned.preset.task, tuned.preset.cues) == ("segment", "classic")
    assert (tuned.preset.steering.loss, tuned.preset.steering.candidates) == ("hamming", 4)
    assert "On 5 accepted photos" in tuned.summary


def test_evaluation_and_the_trainers_keep_the_labels_of_a_renamed_photo(tmp_path):
    points = [(10.0 + n, 2.0 * n) for n in range(14)]
    fields = {"points": points, "visibility": ["visible"] * 14, "state": "fixed"}
    pose = PoseObject(id=1, label="a", colour="#000000", skeleton=BODY, **fields)

    def renamed(name, item):
        (folder := tmp_path / name).mkdir()
        annotate(folder, item, ["accepted"] * 5)
        (folder / "0.png").rename(folder / "z.png")
        return folder

    moved = ["0.png is now z.png, and keeps its labels."]
    cases, notes = read_cases(DataSource(renamed("cases", disc())), MODEL)
    assert [case.photo.stem for case in cases] == list("1234z") and notes == moved
    found = read_examples(renamed("scenes", disc()))
    assert len(found.examples) == 5 and found.notes == moved
    people, notes = read_people(renamed("poses", pose), None, False, no_progress)
    assert len(people) == 5 and notes == moved
