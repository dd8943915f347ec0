"""The losses of ``select`` against their plain definitions, and the API around them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sacrebleu

from embr_engine import EmbrError, divmbest, select
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.losses import mean_iou_loss
from embr_engine.tasks.listed.pixel_losses import overlaps
from embr_engine.tasks.listed.problem import ListedProblem
from embr_engine.tasks.masks.defaults import default_steering


def iou(answer, truth, label=1):
    answered, true = (answer == label) & (truth != 255), truth == label
    return (answered & true).sum() / (answered | true).sum() if (answered | true).any() else np.nan


def mean_iou(answer, truth):
    return np.nanmean([iou(answer, truth, label) for label in range(5)])


PLAIN = {
    "iou": lambda answer, truth: np.nan_to_num(1 - iou(answer, truth)),
    "mean-iou": lambda answer, truth: 1 - mean_iou(answer, truth),
    "hamming": lambda answer, truth: (answer != truth)[truth != 255].mean(),
    "zero-one": lambda answer, truth: float((answer != truth).any()),
}


def assert_as_defined(given, loss, plain, meant=None):
    meant = given if meant is None else meant
    scores = np.random.default_rng(0).normal(size=len(given))
    weights = np.exp(scores / 2) / np.exp(scores / 2).sum()
    risks = np.minimum([[plain(a, b) for b in meant] for a in meant], 0.9) @ weights
    selection = select(given, scores, loss=loss, temperature=2, alpha=0.9)
    assert selection.risks == pytest.approx(risks, abs=1e-12)
    assert selection.weights == pytest.approx(weights)
    assert selection.pick == np.argmax(risks < risks.min() + 1e-12)


@pytest.mark.parametrize("shape", [(1,), (9000,), (70, 131), (3, 40, 65)])
@pytest.mark.parametrize("least_for_the_kernel", [0, np.inf])
def test_overlaps_are_exact_in_empty_full_and_edged_tiles(shape, least_for_the_kernel, monkeypatch):
    monkeypatch.setattr(
        "embr_engine.tasks.listed.pixel_losses.PAIRS_WORTH_A_KERNEL", least_for_the_kernel
    )
    rng = np.random.default_rng(0)
    density = rng.choice([0, 0.001, 0.5, 0.9997, 1], (301, 1))
    masks = rng.random((301, np.prod(shape))) < density
    for some in masks, masks[density[:, 0] == 0.9997], masks[:1]:
        assert np.array_equal(overlaps(some.reshape(-1, *shape)), some @ some.T.astype(float))


@pytest.mark.parametrize("loss", PLAIN)
@pytest.mark.parametrize("one", [True, np.uint8(1), np.uint8(255), np.int64(255), np.float32(1)])
def test_masks_in_every_encoding(loss, one):
    masks = np.random.default_rng(1).random((7, 9, 11)) < 0.4
    masks[2], masks[3], masks[4], masks[6] = False, False, True, masks[0]
    assert_as_defined(np.asfortranarray(masks * one), loss, PLAIN[loss], masks.astype(int))


@pytest.mark.parametrize(("loss", "classes"), [("iou", 2), ("mean-iou", 4), ("hamming", 4)])
@pytest.mark.parametrize("void", ["none", "shared", "differing"])
def test_label_maps_ignore_the_void_of_the_truth(loss, classes, void):
    rng = np.random.default_rng(2)
    maps = rng.integers(0, classes, (6, 8, 9), np.uint8)
    maps[:2] //= 2
    if void == "shared":
        maps[:, 3] = 255
    if void == "differing":
        maps[1:][rng.random(maps[1:].shape) < 0.2] = 255
    assert_as_defined(maps, loss, PLAIN[loss])


def test_mean_iou_of_variables_is_that_of_their_pixels():
    rng = np.random.default_rng(3)
    labellings, sizes = rng.integers(0, 5, (8, 6)), rng.integers(1, 9, 6)
    pixels = labellings.repeat(sizes, axis=1)
    expected = np.array([[1 - mean_iou(a, b) for b in pixels] for a in pixels])
    assert mean_iou_loss(labellings, sizes) == pytest.approx(expected)


def test_poses_of_any_skeleton_default_to_pck():
    poses = np.array([[[0, 0], [0, 99], [5, 50]]] * 3, float)
    poses[0, 2, 0] += 30
    selection = select(poses, [0, 0, 0])
    assert (selection.pick, selection.risks) == (1, pytest.approx([2 / 9, 1 / 9, 1 / 9]))


def test_pcp_counts_the_limbs_that_a_joint_spoils():
    poses = np.tile(np.random.default_rng(0).random((14, 2)) * 100, (2, 1, 1))
    poses[1, 1] += 1000  # a knee
    assert select(poses, [1, 0], loss="PCP", temperature=0).risks == pytest.approx([0, 0.2])


@pytest.mark.parametrize("loss", ["bleu", "chrf"])
def test_text_losses_equal_sacrebleu_with_the_answer_as_hypothesis(loss):
    rng = np.random.default_rng(4)
    words = ["the", "the", "cat", "sat", "Café,", "on", "a", "mat.", "3.5"]
    sentences = ["", "a", "zz", *(" ".join(rng.choice(words, n)) for n in rng.integers(1, 14, 14))]
    measure = getattr(sacrebleu, f"sentence_{loss}")
    assert_as_defined(sentences, loss, lambda a, b: 1 - measure(a, [b]).score / 100)


def test_repeats_keep_their_weight_and_ties_go_to_the_earlier():
    masks = np.eye(2, dtype=bool)[[0, 1, 1]]
    assert select(masks, [9, 0, 0], temperature=np.inf).pick == 1
    assert select(masks, [9, 0, 0], temperature=0).pick == 0
    assert select(masks, [0, -5, 1], temperature=0).pick == 1
    assert select(masks[:2], [0, 0]).pick == 0


@pytest.mark.parametrize("spelling", ["mIoU", "Mean IoU", "mean_iou", "0/1", "zero_one", "0-1"])
def test_spellings_of_a_loss(spelling):
    risk = select([[0, 2], [2, 2]], [1, 0], loss=spelling, temperature=0).risks[1]
    assert risk == (0.75 if "iou" in spelling.lower() else 1)


@pytest.mark.parametrize(
    ("candidates", "settings", "cause"),
    [
        ([[0, 1], [1]], {}, "same shape"),
        ([[0.3, 1], [1, 0]], {}, "Threshold"),
        ([[np.nan, 1], [1, 0]], {}, "holds the value nan"),
        ([[0, 2], [1, 0]], {"loss": "iou"}, "use mean-iou"),
        ([[0, 1], [1, 0]], {"loss": "pck"}, "M×J×2"),
        ([[0, 1], [1, 0]], {"loss": "bleu"}, "for sentences"),
        ([[0, 1], [1, 0]], {"loss": "dice"}, "must be one of"),
        ([[0, 1], [1, 0]], {"temperature": np.nan}, "temperature"),
        (np.full((2, 17, 2), 7.5), {"loss": "pcp"}, "14 joints"),
        (np.full((2, 17, 2), np.inf), {}, "infinite coordinate"),
        (np.zeros((2, 0, 4)), {}, "shape"),
        ([1, 4], {"loss": lambda a, b: abs(a - b)}, "from 0 to 1, but is 3"),
    ],
)
def test_bad_candidates_and_settings_name_the_cause(candidates, settings, cause):
    with pytest.raises(EmbrError, match=cause):
        select(candidates, [0, 0], **settings)


def test_a_search_replays_a_fixed_list():
    masks = np.eye(2, dtype=np.uint8)[[1, 0, 1]] * 255
    problem = ListedProblem(masks, [3, 2, 1])
    found = find_candidates(problem, default_steering())
    assert (found.sequence.tolist(), found.scores.tolist()) == ([0, 1, 0], [3, 2, 1])
    assert found.is_exhausted
    assert found.losses.tolist() == [[0, 1], [1, 0]]
    assert problem.answer(found[1]).tolist() == [True, False]


def test_divmbest_adds_up_its_penalties_and_keeps_forbidden_labels_out():
    unary = np.array([[2.5, 0, -np.inf], [0, 0.2, 0.5]])
    found = divmbest(lambda scores: scores.argmax(axis=1), unary, diversity=1, candidates=4)
    assert found.tolist() == [[0, 2], [0, 1], [0, 0], [1, 2]]
    assert unary[0, 0] == 2.5
    with pytest.raises(EmbrError, match="labels from 0 to 2"):
        divmbest(lambda scores: [0, 3], unary, diversity=1, candidates=2)


def test_the_manuals_examples_print_what_it_says_without_qt_or_numba():
    manual = (Path(__file__).parents[4] / "docs" / "python.md").read_text("utf-8")
    manual = manual.partition("## Your own model")[2]
    examples = re.findall(r"```python\n(.*?)```", manual, re.S)
    assert len(examples) == 2
    program = "\n".join(examples)
    expected = re.findall(r"^print\(.*\)  # (.*)", program, re.M)
    program += "import sys; print({'PySide6', 'numba', 'torch'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.splitlines() == [*expected, "set()"], run.stderr
