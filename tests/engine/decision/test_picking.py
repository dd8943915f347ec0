"""Every pick rule and the pooled list, on a real problem of each task."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine import EmbrError, ScribbleModel
from embr_engine.decision.calibration import calibration_for
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.losses import hamming_loss, iou_loss
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import load_reranker, shipped_reranker
from embr_engine.decision.risk import decide, softmax_weights
from embr_engine.decision.steering import steering_from
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.answers import answer_fields
from embr_engine.tasks.masks.consensus import blend_masks
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.samples import mask_sample
from embr_engine.tasks.scenes.edits import Edits, Segment
from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.proposals import Proposals
from embr_engine.tasks.scenes.scorer_file import load_scorer

PIN = 30.25, 70.5


@pytest.fixture(scope="module")
def photo():
    with Image.open(mask_sample().path) as file:
        return np.asarray(file.convert("RGB").resize((110, 110)))


def mask_problem(photo, **model):
    marks = np.zeros(photo.shape[:2], np.uint8)
    marks[60:80, 35], marks[5:40, 100] = 1, 2
    return build_problem(prepare_photo(photo, ScribbleModel(**model)), Hints(marks))


def scene_problem(seed):
    rng, masks = np.random.default_rng(seed), np.zeros((14, 12, 16), bool)
    for mask, (top, left) in zip(masks, rng.integers(0, 9, (14, 2)), strict=True):
        mask[top : top + rng.integers(3, 9), left : left + rng.integers(3, 9)] = True
    scorer, scores = load_scorer(), np.zeros((12, 20))
    scores[:, :3] = scorer.threshold + rng.normal(0, 0.04, (12, 3))
    scene = PreparedScene((12, 16), Proposals.from_masks(masks[2:], (12, 16)), scores, scorer)
    pinned, removed = (PixelMask.from_array(mask) for mask in masks[:2])
    edits = Edits((Segment("unicorn", pinned),), (Segment(scorer.classes[0], removed),))
    return build_scene_problem(scene, edits)


@pytest.fixture(scope="module")
def problems(photo):
    pose = build_pose_problem(prepare_person(photo, load_pose_model()), {"right_wrist": PIN})
    return {"segment": mask_problem(photo), "pose": pose, "paste": scene_problem(0)}


@pytest.fixture(scope="module", params=TASKS)
def listed(request, problems):
    steering = TASKS[request.param].default_steering("pooled", False).changed(candidates=20)
    return problems[request.param], find_candidates(problems[request.param], steering), steering


def test_the_papers_picks_are_unchanged(listed):
    problem, found, steering = listed
    for pick in ("embr", "map"):
        weighed, decision = settle(problem, found, steering.changed(pick=pick))
        plain = decide(found, steering.changed(pick=pick))
        assert weighed is found and decision.pick == plain.pick
        assert np.array_equal(decision.risks, plain.risks)


def test_a_pooled_list_starts_with_the_map_and_grows_at_its_end(listed):
    problem, found, steering = listed
    plain = find_candidates(problem, steering.changed(generator="divmbest"))
    shorter = find_candidates(problem, steering.changed(candidates=7))
    assert np.array_equal(found[0], plain[0]) and np.array_equal(found.scores[:7], shorter.scores)
    assert found.scores.tolist() == [problem.score(found[n]) for n in range(20)]
    assert {one.tobytes() for one in found.labellings} - {one.tobytes() for one in plain.labellings}
    for name, values in shorter.features().items():
        assert values == pytest.approx(found.features()[name][: len(values)], abs=1e-5), name


def test_the_reranker_gives_the_pick_or_the_weights(listed):
    problem, found, steering = listed
    scores = shipped_reranker(*problem.origin[:2]).score(found.features())[found.sequence]
    assert np.ptp(scores) > 0
    assert settle(problem, found, steering.changed(pick="rerank"))[1].pick == scores.argmax()
    decision = settle(problem, found, steering.changed(pick="rerank-embr"))[1]
    assert decision.weights == pytest.approx(softmax_weights(scores, steering.temperature))
    assert decision.risk == pytest.approx(decision.risks.min())


@pytest.mark.parametrize("pick", ["consensus", "rerank-consensus"])
@pytest.mark.parametrize("alpha", [1, 0.3])
def test_a_consensus_is_one_more_card_under_the_same_weights(listed, pick, alpha):
    problem, _, steering = listed
    for loss in problem.losses:
        asked = steering.changed(pick=pick, alpha=alpha, loss=loss, temperature=np.inf)
        found = find_candidates(problem, asked)
        weighed, decision = settle(problem, found, asked)
        assert len(weighed) == len(decision.risks) == 20 and decision.weights[-1] == 0
        assert np.array_equal(weighed.sequence[:19], found.sequence[:19])
        losses = problem.losses[loss](weighed.labellings)
        assert weighed.losses == pytest.approx(losses)
        risks = np.minimum(losses, alpha)[np.ix_(weighed.sequence, weighed.sequence[:19])].mean(1)
        assert decision.risks == pytest.approx(risks)
        assert (decision.pick == 19) == (weighed.consensus is not None)
        assert risks[19] <= risks.min() + 1e-9


def test_a_consensus_beats_the_list_and_keeps_the_hard_constraints(problems):
    steering = TASKS["segment"].default_steering("pooled", False).changed(pick="consensus")
    problem = problems["segment"]
    weighed, decision = settle(problem, find_candidates(problem, steering), steering)
    clamped = problem.clamps != 0
    assert weighed.consensus and decision.risk < decision.risks[:-1].min()
    assert np.array_equal(weighed[decision.pick][clamped], problem.clamps[clamped] > 0)

    steering = TASKS["pose"].default_steering("divmbest", False).changed(pick="consensus")
    problem = problems["pose"]
    weighed, decision = settle(problem, find_candidates(problem, steering), steering)
    assert weighed.consensus and problem.joints(weighed[decision.pick])[6].tolist() == list(PIN)


@pytest.mark.parametrize("loss", ["mean-iou", "hamming"])
def test_blended_scenes_against_enumeration(loss):
    closed = []
    for seed in range(8):
        problem, rng = scene_problem(seed), np.random.default_rng(seed)
        usable = np.flatnonzero(np.isfinite(problem.table[:, 1:4]).all(axis=1))[:6]
        if len(usable) < 5:
            continue
        every = np.zeros((2 ** len(usable), 12), np.int16)
        every[:, usable] = list(product([0, 1], repeat=len(usable))) * rng.integers(
            1, 4, len(usable)
        )
        chosen, weights = rng.choice(len(every), 7, replace=False), np.full(7, 1 / 7)
        risks = problem.losses[loss](every)[:, chosen] @ weights
        blend = problem.consensus(every[chosen], weights, risks[chosen].argmin(), loss, 1)
        (risk,) = risks[(every == blend).all(axis=1)]
        closed.append(risks[chosen].min() - np.array([risk, risks.min()]))
    assert np.min(closed) > -1e-9 and np.divide(*np.sum(closed, axis=0)) > 0.8


def test_a_consensus_keeps_to_the_users_answers(problems):
    steering = TASKS["segment"].default_steering("pooled", False).changed(pick="consensus")
    found = find_candidates(problems["segment"], steering)
    disputed = np.abs(found.labellings.mean(axis=0) - 0.25).argmin()
    weighed, decision = settle(problems["segment"], found, steering, found.labellings[:, disputed])
    assert weighed[decision.pick][disputed] and weighed[len(weighed) - 1][disputed]


@pytest.mark.parametrize("pick", PICKS)
def test_one_candidate_is_the_map_under_every_rule(listed, pick):
    problem, found, steering = listed
    decision = settle(problem, found, steering.changed(pick=pick, candidates=1))[1]
    assert (decision.pick, decision.risks.tolist()) == (0, [0])


def test_blended_masks_against_enumeration():
    every, closed = np.array(list(product([False, True], repeat=8))), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        chosen, sizes = rng.choice(256, 6, replace=False), rng.integers(1, 9, 8)
        weights = rng.dirichlet(np.ones(6))
        for name, loss in (("hamming", hamming_loss), ("iou", iou_loss)):
            risks = loss(every, sizes)[:, chosen] @ weights
            safest = risks[chosen].argmin()
            blend = blend_masks(every[chosen], sizes, weights, safest, name, 1)
            risk = risks[np.packbits(blend)[0]]
            assert risk <= risks[chosen].min() + 1e-12
            if name == "hamming":
                assert risk == pytest.approx(risks.min())
            else:
                closed.append((risks[chosen].min() - risk, risks[chosen].min() - risks.min()))
    assert np.divide(*np.sum(closed, axis=0)) > 0.8


@pytest.mark.parametrize("dial", ["threshold", "rise"])
def test_a_turned_dial_is_no_longer_the_calibrated_model(problems, dial):
    scene, steering = problems["paste"].scene, TASKS["paste"].default_steering(None, False)
    turned = replace(scene.scorer, **{dial: getattr(scene.scorer, dial) + 0.01})
    assert calibration_for(problems["paste"], steering)
    assert not calibration_for(build_scene_problem(replace(scene, scorer=turned)), steering)


def test_every_rule_gives_finite_figures_where_there_is_nothing_to_decide(problems, photo):
    person, scene = problems["pose"].person, problems["paste"].scene
    pixel, flat = (prepare_photo(each, ScribbleModel()) for each in (photo[:1, :1], 0 * photo[:9]))
    degenerate = [
        build_problem(pixel, Hints(np.ones((1, 1), np.uint8))),
        build_problem(flat, Hints(np.full(flat.shape, 2, np.uint8))),
        build_pose_problem(person, dict.fromkeys(BODY.joints, PIN)),
        build_scene_problem(replace(scene, scores=0 * scene.scores - 1)),
    ]
    for problem in degenerate:
        base = TASKS[problem.origin.task].default_steering("pooled", False).changed(candidates=5)
        found = find_candidates(problem, base)
        for pick, count, temperature in product(PICKS, (2, 3, 4), (0, np.inf)):
            steering = base.changed(pick=pick, candidates=count, temperature=temperature)
            weighed, decision = settle(problem, found, steering)
            assert np.isfinite(weighed.scores).all() and decision.risk == 0
            assert len(decision.weights) == count and decision.weights.sum() == pytest.approx(1)


def test_a_rerankers_certainty_does_not_pass_for_a_safe_answer(listed):
    problem, found, steering = listed
    task, cues, *_ = problem.origin
    sure = Reranker(task=task, cues=cues, weights=(("score", 1e9),))
    steering = steering.changed(pick="rerank-embr", reranker=sure)
    weighed, decision = settle(problem, found, steering)
    fields = answer_fields(problem, steering, weighed, decision)
    plain = decide(found, steering.changed(pick="embr"))
    assert decision.expected_loss < 1e-6 < fields["risk"] and fields["accuracy"] is None
    assert fields["risk"] == pytest.approx(plain.risks[decision.pick])


def test_a_stored_reranker_steers_the_pick(problems):
    largest = load_reranker(Path(__file__).with_name("reranker_v1.json"))
    problem, defaults = problems["segment"], TASKS["segment"].default_steering
    steering = steering_from(defaults, False, reranker=largest, pick="rerank")
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    areas = found.labellings @ problem.sizes
    assert found[decision.pick] @ problem.sizes == areas.max() > areas[0]
    unknown = Reranker(task="segment", cues="classic", weights=(("charm", 1.0),))
    with pytest.raises(EmbrError, match="'charm'"):
        settle(problem, found, replace(steering, reranker=unknown))


@pytest.mark.parametrize(("task", "deep"), list(product(TASKS.values(), (False, True))))
def test_the_papers_parameters_give_the_papers_method(task, deep):
    def method(**settings):
        steering = steering_from(task.default_steering, deep, **settings)
        return steering.generator, steering.pick

    usual = task.default_steering(None, deep)
    assert method(candidates=9, seed=None) == (usual.generator, usual.pick)
    for settings in ({"diversity": 0.1}, {"temperature": 0}, {"alpha": 0.5}, {"pick": "embr"}):
        assert method(**settings) == ("divmbest", "embr")
    assert method(diversity=0.1, pick="rerank") == ("divmbest", "rerank")
    assert method(diversity=0.1, generator="pooled") == ("pooled", "embr")


def test_only_the_shipped_model_at_its_usual_settings_has_a_calibration(problems, photo):
    for name, problem in problems.items():
        steering = TASKS[name].default_steering(None, False)
        calibration = calibration_for(problem, steering)
        assert 0 < calibration.accuracy(0.4) < calibration.accuracy(0)
        assert len(calibration.reliability) == 5
        assert calibration_for(problem, steering.changed(temperature=1234)) is None
    steering = TASKS["segment"].default_steering(None, False)
    assert calibration_for(mask_problem(photo, superpixels=100), steering) is None
