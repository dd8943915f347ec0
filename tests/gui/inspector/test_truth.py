"""True accuracies on the cards, from files and from accepted work."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from embr_engine.decision.problem import Hypothesis
from embr_engine.folder.exporting import export_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import pck
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_gui.inspector.plots.figure import candidate_name


def ious(context, truth, counted=True):
    problem, labellings = (
        context.gallery.search_result.problem,
        context.gallery.search_result.candidates.labellings,
    )
    masks = [problem.coarse_mask(labelling) for labelling in labellings]
    return [(mask & truth & counted).sum() / ((mask | truth) & counted).sum() for mask in masks]


def test_a_mask_of_any_name_grades_the_cards_and_draws_the_curves(context, answer, disc, tmp_path):
    levels = np.where(disc, 255, 0).astype(np.uint8)
    levels[70:80] = 128
    Image.fromarray(levels).save(tmp_path / "whatever.png")
    answer("ask_file", tmp_path / "whatever.png")
    before = context.panels.gallery.grab().toImage()
    context.menu("From a file…")
    context.settle()
    expected = np.array(ious(context, disc, levels != 128))
    assert context.grades.accuracies == pytest.approx(expected, abs=1e-5)
    assert context.panels.gallery.deck.oracle == expected.argmax()
    assert context.panels.gallery.grab().toImage() != before
    context.press("0")
    context.panels.gallery.order.setCurrentText("By truth")
    assert context.cards[0].labelling == expected.argmax()

    plot = context.turn_to("Search").exhibits[2]
    curves, sequence = plot.curves, context.gallery.decision.sequence
    assert curves["oracle"] == pytest.approx(100 * np.maximum.accumulate(expected[sequence]), 1e-4)
    for count in (1, 7, 12):
        context.click(context.on(plot, plot.to_pixels(np.array(count), curves["MAP"][0])))
        assert context.editor.steering.candidates == count
        assert curves["EMBR"][count - 1] == pytest.approx(
            100 * expected[context.gallery.pick], 1e-4
        )

    page = context.turn_to("Generators")
    assert page.right.grid.deck.grades.accuracies[0] == context.grades.accuracies[0]
    context.menu("None")
    assert context.grades is None and context.panels.gallery.order.currentText() == "By loss"


def test_exported_labels_of_each_format_serve_as_the_truth(
    context, answer, disc, picture, tmp_path
):
    (other := tmp_path / "other").mkdir()
    picture.save(other / "a.jpg")
    corner = np.zeros_like(disc)
    corner[100:, :30] = True
    file = Store(other).open("a.jpg")
    objects = tuple(
        MaskObject(
            id=n, label=f"c{n}", colour="#000000", mask=PixelMask.from_array(m), state="fixed"
        )
        for n, m in enumerate((corner, disc), 1)
    )
    file.save(file.document.model_copy(update={"objects": objects, "status": "draft"}))
    (context.app.workspace.folder / "a.png").unlink()  # or else "a" could mean either photo
    context.open(context.app.workspace.folder)
    for name in ("coco", "labelme", "voc", "yolo"):
        export_annotations(Store(other), name, tmp_path / name)
        answer("ask_folder", tmp_path / name)
        context.menu("From a folder…")
        context.settle()
        assert context.bench.context.grader.source.title == name
        assert context.grades.accuracies == pytest.approx(ious(context, disc), abs=0.03)
    context.press("D")
    context.scribble()
    assert context.grades is None
    assert "no labels for b.png" in context.turn_to("Search").exhibits[2].placeholder


def test_a_truth_that_does_not_fit_gets_a_message(context, answer, tmp_path):
    Image.new("L", (20, 30), 255).save(tmp_path / "small.png")
    (tmp_path / "cut.json").write_text('{"annotations": [')
    (tmp_path / "empty.mat").touch()
    causes = {"small.png": "20×30", "cut.json": "damaged", "empty.mat": "PARSE", "no": "Cannot"}
    for name, cause in causes.items():
        answer("ask_file", tmp_path / name)
        context.menu("From a file…")
        context.settle()
        assert cause in context.notices and context.grades is None


def test_accepted_work_stays_the_truth_after_a_new_stroke(context):
    context.menu("From the accepted objects")
    context.settle()
    assert "not accepted" in context.notices
    context.press("Return", "A")
    context.settle()
    accepted = context.mask
    assert context.grades.accuracies == pytest.approx(ious(context, accepted), abs=1e-5)
    context.draw((140, 60), (150, 90))
    context.settle()
    assert context.on_disk().status == "draft"
    assert context.grades.accuracies == pytest.approx(ious(context, accepted), abs=1e-5)


@pytest.fixture
def people(people):
    return (people / "a.png").rename(people / "im0001.png")


def test_poses_are_graded_against_the_joints_of_lsp(poser, answer, people):
    joints = poser.gallery.search_result.problem.body.joints(poser.gallery.labelling(3))
    path = people.with_name("joints.mat")
    savemat(path, {"joints": np.vstack([joints.T + 1, np.zeros(14)])[..., None]})
    answer("ask_file", path)
    poser.menu("From a file…")
    poser.settle()
    poses = poser.gallery.search_result.problem.body.joints(
        poser.gallery.search_result.candidates.labellings
    )
    assert poser.grades.accuracies == pytest.approx(pck(poses, joints))
    assert poser.grades.words(3) == "PCK 100.0%"


@pytest.mark.parametrize("pick", ["embr", "consensus"])
@pytest.mark.parametrize("count", ["1", "6"])
def test_the_picks_rival_has_its_own_grade(poser, answer, people, monkeypatch, pick, count):
    problem = poser.gallery.search_result.problem
    rival = poser.gallery.labelling(-1)
    monkeypatch.setattr(type(problem), "rival", lambda *_: Hypothesis(rival, 0.4))
    joints, path = problem.body.joints(rival), people.with_name("joints.mat")
    savemat(path, {"joints": np.vstack([joints.T + 1, np.zeros(14)])[..., None]})
    answer("ask_file", path)
    poser.menu("From a file…")
    poser.window.research.context.steer(pick=pick)
    poser.set_number("candidates", count)
    poser.settle()
    deck, labellings = poser.panels.gallery.deck, poser.gallery.candidates.labellings
    assert deck.grades.accuracies == pytest.approx(pck(problem.body.joints(labellings), joints))
    assert deck.grades.words(len(labellings) - 1) == "PCK 100.0%"
    assert poser.gallery.identity(len(labellings) - 1) == rival.tobytes()


@pytest.mark.parametrize("blend", ["new", "repeat"])
def test_neither_a_consensus_nor_a_rival_counts_as_found(poser, monkeypatch, blend):
    problem, last = poser.gallery.search_result.problem, poser.gallery.labelling(-1)
    blends = {"new": poser.gallery.labelling(-2), "repeat": poser.gallery.labelling(0)}
    monkeypatch.setattr(type(problem), "rival", lambda *_: Hypothesis(last, 0.4))
    monkeypatch.setattr(type(problem), "consensus", lambda *_: blends[blend])
    poser.window.research.context.steer(pick="consensus")
    poser.set_number("candidates", "6")
    poser.settle()
    gallery = poser.gallery
    assert gallery.found == 5 and len(gallery.added) == (2 if blend == "new" else 1)
    assert sum(group.count for group in gallery.groups) == 5 + len(gallery.added)
    names = [candidate_name(gallery, index) for index in (4, 5, 6)]
    assert names == ["Candidate 5", "The consensus", "The pick, read the other way"]

    search = poser.window.research.context.search
    search.hover(gallery.rival)
    poser.window.research.context.steer(candidates=4)
    poser.settle()
    assert poser.gallery.rival != gallery.rival
    assert np.array_equal(poser.gallery.labelling(search.hovered), last)
