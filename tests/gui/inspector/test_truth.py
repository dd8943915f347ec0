"""True accuracies on the cards, from files and from accepted work."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from embr_engine.folder.exporting import export_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import pck
from embr_engine.project.document import MaskObject
from embr_engine.project.store import Store


def ious(lab, truth, counted=True):
    problem, labellings = lab.board.findings.problem, lab.board.findings.candidates.labellings
    masks = [problem.coarse_mask(labelling) for labelling in labellings]
    return [(mask & truth & counted).sum() / ((mask | truth) & counted).sum() for mask in masks]


def test_a_mask_of_any_name_grades_the_cards_and_draws_the_curves(lab, answer, disc, tmp_path):
    levels = np.where(disc, 255, 0).astype(np.uint8)
    levels[70:80] = 128
    Image.fromarray(levels).save(tmp_path / "whatever.png")
    answer("ask_file", tmp_path / "whatever.png")
    before = lab.panels.gallery.grab().toImage()
    lab.menu("From a file…")
    lab.settle()
    expected = np.array(ious(lab, disc, levels != 128))
    assert lab.grades.accuracies == pytest.approx(expected, abs=1e-5)
    assert lab.panels.gallery.deck.oracle == expected.argmax()
    assert lab.panels.gallery.grab().toImage() != before
    lab.panels.gallery.order.setCurrentText("By truth")
    assert lab.cards[0].labelling == expected.argmax()

    plot = lab.turn_to("Search").exhibits[2]
    curves, sequence = plot.curves, lab.board.decision.sequence
    assert curves["oracle"] == pytest.approx(100 * np.maximum.accumulate(expected[sequence]), 1e-4)
    for count in (1, 7, 12):
        lab.click(lab.on(plot, plot.to_pixels(np.array(count), curves["MAP"][0])))
        assert lab.editor.steering.candidates == count
        assert curves["EMBR"][count - 1] == pytest.approx(100 * expected[lab.board.pick], 1e-4)

    page = lab.turn_to("Generators")
    assert page.right.grid.deck.grades.accuracies[0] == lab.grades.accuracies[0]
    lab.menu("None")
    assert lab.grades is None and lab.panels.gallery.order.currentText() == "By risk"


def test_exported_labels_of_each_format_serve_as_the_truth(lab, answer, disc, picture, tmp_path):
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
    (lab.studio.workspace.folder / "a.png").unlink()  # or else "a" could mean either photo
    lab.open(lab.studio.workspace.folder)
    for name in ("coco", "labelme", "voc", "yolo"):
        export_annotations(Store(other), name, tmp_path / name)
        answer("ask_folder", tmp_path / name)
        lab.menu("From a folder…")
        lab.settle()
        assert lab.bench.lab.grader.source.title == name
        assert lab.grades.accuracies == pytest.approx(ious(lab, disc), abs=0.03)
    lab.press("D")
    lab.scribble()
    assert lab.grades is None
    assert "no labels for b.png" in lab.turn_to("Search").exhibits[2].placeholder


def test_a_truth_that_does_not_fit_gets_a_message(lab, answer, tmp_path):
    Image.new("L", (20, 30), 255).save(tmp_path / "small.png")
    (tmp_path / "cut.json").write_text('{"annotations": [')
    (tmp_path / "empty.mat").touch()
    causes = {"small.png": "20×30", "cut.json": "damaged", "empty.mat": "PARSE", "no": "Cannot"}
    for name, cause in causes.items():
        answer("ask_file", tmp_path / name)
        lab.menu("From a file…")
        lab.settle()
        assert cause in lab.notices and lab.grades is None


def test_accepted_work_stays_the_truth_after_a_new_stroke(lab):
    lab.menu("From the accepted objects")
    lab.settle()
    assert "not accepted" in lab.notices
    lab.press("Return", "A")
    lab.settle()
    accepted = lab.mask
    assert lab.grades.accuracies == pytest.approx(ious(lab, accepted), abs=1e-5)
    lab.draw((140, 60), (150, 90))
    lab.settle()
    assert lab.on_disk().status == "draft"
    assert lab.grades.accuracies == pytest.approx(ious(lab, accepted), abs=1e-5)


@pytest.fixture
def people(people):
    return (people / "a.png").rename(people / "im0001.png")


def test_poses_are_graded_against_the_joints_of_lsp(poser, answer, people):
    joints = poser.board.findings.problem.body.joints(poser.board.labelling(3))
    path = people.with_name("joints.mat")
    savemat(path, {"joints": np.vstack([joints.T + 1, np.zeros(14)])[..., None]})
    answer("ask_file", path)
    poser.menu("From a file…")
    poser.settle()
    poses = poser.board.findings.problem.body.joints(poser.board.findings.candidates.labellings)
    assert poser.grades.accuracies == pytest.approx(pck(poses, joints))
    assert poser.grades.words(3) == "PCK 100.0%"
