import csv
from pathlib import Path

import numpy as np
import pytest

from embr_engine.base.progress import Cancelled
from embr_engine.base.workers import Workers
from embr_engine.fewshot import choice
from embr_engine.fewshot.matching import instance_f1
from embr_engine.folder.prelabelling import prelabel_folder
from embr_engine.networks.cues import DeepCues
from embr_engine.project.sample import Sample, save_sample
from embr_engine.project.store import Store
from tests.dots import ThresholdLearner, accept_dots, example_with_dots, write_dots


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """The masks of set/0.png to 5.png, of which the first three are accepted."""
    monkeypatch.setattr(choice, "PIXELS", learner := ThresholdLearner())
    monkeypatch.setitem(choice.LEARNERS, learner.name, learner)
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path / "cache"))
    truth = write_dots(tmp_path / "set", 6)
    for key in list(truth)[:3]:
        accept_dots(Store(tmp_path / "set"), key, truth[key])
    return truth


def stored():
    return {path.name: path.read_bytes() for path in Path("set").rglob("*.png.json")}


def test_it_labels_the_rest_as_drafts_that_export_holds_back(run, truth):
    before = stored()
    code, _, said = run("prelabel set --jobs 2")
    assert code == 0 and "Learned 1 class from 12 objects on 3 photos" in said
    assert "Pre-labelled 3 photos with 12 objects" in said
    assert before.items() < stored().items()
    document = Store("set").open("4.png").document
    assert instance_f1(truth["4.png"], [item.mask for item in document.masks]) == 1
    assert document.is_prelabelled and len(document.unreviewed) == 4
    assert "12 objects on 3 photos" in run("export set -o out")[2]


def test_a_stopped_run_goes_on_without_learning_again(run, truth):
    def stop(done=0, total=0, stage=""):
        if stage == "Pre-labelling":
            raise Cancelled

    with pytest.raises(Cancelled):
        prelabel_folder(Store("set"), None, Workers(), stop)
    said = run("prelabel set")[2]
    assert "Pre-labelled 2 photos" in said and "earlier labels on 1 photo" in said
    assert choice.PIXELS.lessons == 1


def test_a_new_model_replaces_guesses_but_no_edit_and_no_sampled_photo(run, truth):
    run("prelabel set")
    store = Store("set")
    file = store.open("3.png")
    file.save(file.document.without_object(1))
    save_sample(store, Sample(tolerance=0.05, photos=[("4.png", "")], limits=[1], drawn=[0]))
    accept_dots(store, "0.png", truth["0.png"][:3])
    before = stored()
    run("prelabel set")
    assert [name for name, data in stored().items() if data != before[name]] == ["5.png.json"]


def test_a_damaged_photo_costs_only_itself(run, truth):
    Path("set/4.png").write_bytes(Path("set/4.png").read_bytes()[:60])
    code, _, said = run("prelabel set")
    assert code == 1 and "Pre-labelled 2 photos" in said and "4.png" in said.split("1 failed")[1]


def test_it_says_what_to_label_first(run, truth, tmp_path):
    write_dots(tmp_path / "new", 3)
    code, _, said = run("prelabel new")
    assert code == 1 and "Start with 0.png, 1.png, 2.png" in said
    Store("set").update_classes(lambda classes: classes.with_names(["dot", "weed"]))
    assert "until you accept a photo of each: weed." in run("prelabel set")[2]


def test_the_audit_ranks_a_missing_label_first_and_changes_nothing(run, truth):
    accept_dots(Store("set"), "1.png", truth["1.png"][1:], label="=dot")
    for key in "0.png", "2.png":
        accept_dots(Store("set"), key, truth[key], label="=dot")
    before = stored()
    code, listed, _ = run("audit set -o audit.csv")
    assert code == 0 and listed.split()[1:] == ["missing", "object", "1.png", "=dot"]
    rows = list(csv.DictReader(Path("audit.csv").read_text().splitlines()))
    assert len(rows) == 12 and (rows[0]["fault"], rows[0]["class"]) == ("missing object", "'=dot")
    assert stored() == before and choice.PIXELS.lessons == 3


@pytest.mark.parametrize("photos", [1, 4])
@pytest.mark.parametrize("winner", ["PIXELS", "PATCHES"])
def test_the_learner_that_does_best_on_unseen_labels_is_chosen(monkeypatch, photos, winner):
    for name in "PIXELS", "PATCHES":
        monkeypatch.setattr(choice, name, ThresholdLearner(is_blind=name != winner))
    examples = [example_with_dots(np.random.default_rng(seed)) for seed in range(photos)]
    assert choice.choose_learner(examples, DeepCues()) is getattr(choice, winner)
