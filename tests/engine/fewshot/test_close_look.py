import numpy as np
import pytest

from embr_engine.base.workers import Workers
from embr_engine.fewshot import choice
from embr_engine.fewshot.close_look import CloseLook, class_doubts, look_closely
from embr_engine.fewshot.learner import Known
from embr_engine.fewshot.matching import union
from embr_engine.fewshot.patches.views import unit
from embr_engine.folder import auditing, prelabelling, second_opinion
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from tests.dots import ThresholdLearner, accept_dots, write_dots
from tests.engine.fewshot.drawn_networks import boxes, encode_for_sam, use_drawn_networks


def test_a_label_among_another_class_is_doubted_unless_its_class_is_on_no_other_photo():
    kinds = [0, 0, 0, 1, 1, 1, 1, 1]
    looks = np.eye(2)[kinds] + np.random.default_rng(0).normal(0, 0.05, (8, 2))
    labels = ["cat"] * 3 + ["dog"] * 3 + ["cat", "rare"]
    rivals, doubts = zip(*class_doubts(looks, labels, list("abcdefgh")), strict=True)
    assert np.flatnonzero(np.array(doubts) > 0.2).tolist() == [6] and rivals[6] in ("dog", "rare")


def test_labels_of_one_photo_do_not_vouch_for_each_other():
    looks, labels = np.eye(2)[[0, 1, 1, 1, 1, 1]], ["cat", "dog", "dog", "cat", "cat", "cat"]
    assert all(doubt == 1 for _, doubt in class_doubts(looks, labels, list("abcddd"))[3:])


@pytest.mark.parametrize("is_blind", [True, False])
def test_the_networks_rank_the_labels_only_where_the_model_is_weak(tmp_path, monkeypatch, is_blind):
    truth, store = write_dots(tmp_path, 4), Store(tmp_path)
    right = truth["2.png"][1]
    shifted = PixelMask.from_array(right.crop(), right.left + 5, right.top)
    for key, masks in truth.items():
        accept_dots(store, key, [shifted if mask is right else mask for mask in masks])
    looked_at = []

    def looking(image, labels, cues):
        looked_at.append(image)
        outlines = [right if known.mask == shifted else known.mask for known in labels]
        pairs = zip(labels, outlines, strict=True)
        return [
            CloseLook(np.ones(2), mask, known.mask.iou(mask), 50, 0.15) for known, mask in pairs
        ]

    monkeypatch.setattr(choice, "PIXELS", ThresholdLearner(is_blind=is_blind))
    monkeypatch.setattr(second_opinion, "look_closely", looking)
    monkeypatch.setattr(
        auditing,
        "learn_examples",
        lambda store, examples, others, _, progress: prelabelling.learn_examples(
            store, examples, others, None, progress
        ),
    )
    monkeypatch.setitem(choice.LEARNERS, "threshold", choice.PIXELS)
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path / ".cache"))
    (suspect,) = auditing.audit_folder(store, DeepCues(), Workers()).suspects
    assert (suspect.key, suspect.object_id, suspect.fault) == ("2.png", 2, "bad outline")
    assert suspect.fix[0].mask == right and bool(looked_at) == is_blind


def test_a_close_look_doubts_a_label_that_takes_in_its_neighbour(monkeypatch):
    use_drawn_networks(monkeypatch)
    monkeypatch.setattr("embr_engine.fewshot.close_look.encode_for_sam", encode_for_sam)
    example = boxes(("red", 20, 20, 50), ("green", 20, 75, 50), ("red", 90, 120, 45))
    red, green, other = example.objects
    both = Known("red", PixelMask.from_array(union([red.mask, green.mask], (150, 200))))
    speck = Known("red", PixelMask.from_array(np.ones((1, 1), bool), 40, 40))
    looks = look_closely(example.photo(), [red, green, other, both, speck], DeepCues())
    assert [look.outline_doubt > 0.2 for look in looks[:4]] == [False, False, False, True]
    cosines = unit(np.array([look.look for look in looks])) @ unit(looks[0].look)
    assert min(cosines[[2, 4]]) > cosines[1]
