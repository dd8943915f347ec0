import numpy as np
import pytest

from embr_engine.fewshot.teaching import MAX_COMPARED, choose_photos, describe_photo


def clusters(*sizes):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(1).normal(0, 0.03, (len(kinds), 16))
    return (np.eye(16)[kinds] + noise).astype(np.float32), kinds


def test_each_kind_of_photo_is_chosen_before_any_twice_and_the_oddity_last():
    descriptors, kinds = clusters(10, 40, 1, 20)
    assert kinds[choose_photos(descriptors, 3)].tolist() == [1, 3, 0]


def test_a_kind_that_is_labelled_gives_way():
    descriptors, kinds = clusters(10, 40, 20)
    assert kinds[choose_photos(descriptors, 2, labelled=descriptors[10:12])].tolist() == [2, 0]


def test_a_few_risky_photos_are_found_in_a_large_folder():
    descriptors, kinds = clusters(17_000, 17_000, 15_900, 100)
    risks = np.where(kinds == 3, 0.9, 0.05)
    labelled = descriptors[[0, 1, 2, 17_000, 17_001, 17_002, 34_000, 34_001, 34_002]]
    assert kinds[choose_photos(descriptors, 1, labelled, risks)].tolist() == [3]


@pytest.mark.parametrize("total", [0, 1, 5, MAX_COMPARED + 7])
def test_asking_for_too_many_gives_each_once_even_if_all_are_alike(total):
    assert sorted(choose_photos(np.ones((total, 4), np.float32), total + 3)) == list(range(total))


@pytest.mark.parametrize("is_deep", [False, True])
def test_two_views_of_one_pattern_are_nearer_than_another_pattern(is_deep, deep_cues):
    stripes = np.zeros((90, 160, 3), np.uint8)
    stripes[:, np.arange(160) % 16 < 8] = 220, 40, 30
    noise = np.random.default_rng(0).integers(0, 255, (90, 120, 3), np.uint8)
    photos = stripes[:, :120], stripes[:, 35:], noise, np.zeros((1, 1, 3), np.uint8)
    one, shifted, other, tiny = (describe_photo(p, deep_cues if is_deep else None) for p in photos)
    assert one @ shifted > max(one @ other, one @ tiny) + 0.2
