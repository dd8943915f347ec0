import numpy as np
import pytest

from embr_engine.base.workers import Workers
from embr_engine.fewshot import choice
from embr_engine.fewshot.close_look import CloseLook, class_doubts
from embr_engine.folder import auditing, prelabelling, second_opinion
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from tests.dots import ThresholdLearner, accept_dots, write_dots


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

    def look_closely(image, labels, cues):
        looked_at.append(image)
        outlines = [right if known.mask == shifted else known.mask for known in labels]
        pairs = zip(labels, outlines, strict=True)
        return [CloseLook(np.ones(2), mask, known.mask.iou(mask), 50) for known, mask in pairs]

    monkeypatch.setattr(choice, "PIXELS", ThresholdLearner(is_blind=is_blind))
    monkeypatch.setattr(second_opinion, "look_closely", look_closely)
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
