"""Accepting the rest, with a guarantee."""

import pytest

from embr_engine.project.sample import FILE, open_sample
from embr_engine.project.store import Store
from tests.dots import write_dots
from tests.gui.prelabel.helpers import answer_dialog, write_prelabels

ACTION, PHOTOS = "Accept the rest, with a guarantee…", 16


@pytest.fixture
def store(dots):
    store = Store(dots)
    for number, (key, masks) in enumerate(write_dots(dots, PHOTOS).items()):
        write_prelabels(store, key, masks[:1], [number / 100])
    return store


def draw(user):
    answer_dialog("Ctrl+A", "4", "0", "Return")
    user.menu(ACTION)
    user.settle()
    user.activate()


def judge(user, key):
    user.press(key)
    user.paint()
    user.settle()


def statuses(store):
    return [store.summary(f"{number}.png").status for number in range(PHOTOS)]


def test_a_sample_is_judged_over_two_sittings_and_the_outcome_undone(launch, dots, store):
    user = launch(dots)
    draw(user)
    drawn = open_sample(store).waiting
    assert user.app.listing.keys == drawn and user.app.navigator.key == drawn[0]
    judge(user, "Return")
    judge(user, "Ctrl+Z")
    assert open_sample(store).waiting == drawn
    judge(user, "F")
    judge(user, "A")
    assert user.app.navigator.key == drawn[0]
    judge(user, "Return")  # the verdict was a slip
    user.take_offer("Later")
    assert len(user.app.listing.keys) == PHOTOS and open_sample(store).waiting == drawn[1:]

    user = launch(dots)
    assert f"1 of {len(drawn)} judged" in user.notices
    user.take_offer("Go on judging")
    user.activate()
    for key in drawn[1:]:
        assert user.app.navigator.key == key
        judge(user, "Return")
    unseen = PHOTOS - len(drawn)
    assert f"Accepted {unseen} more photos unseen: with 95% confidence, at most 40%" in user.notices
    assert statuses(store) == ["accepted"] * PHOTOS and open_sample(store) is None
    assert {k for k, each in user.app.workspace.summaries.items() if not each.by_sample} == {*drawn}

    user.take_offer("Undo")
    assert statuses(store).count("draft") == unseen
    user.take_offer("Redo")
    user.menu("Take back what samples accepted")
    user.settle()
    assert statuses(store).count("draft") == unseen


def test_wrong_or_corrected_photos_vouch_for_nothing(launch, dots, store):
    user = launch(dots)
    draw(user)
    drawn = open_sample(store).waiting
    judge(user, "Del")
    assert user.app.navigator.key == drawn[0]
    judge(user, "Return")
    assert list(open_sample(store).is_wrong.values()) == [True]
    for _ in drawn[1:]:
        judge(user, "F")
    assert f"found {len(drawn)} wrong" in user.notices and "no other photo" in user.notices
    assert statuses(store).count("draft") == PHOTOS - len(drawn)


def test_a_small_folder_and_a_damaged_sample_are_explained(launch, dots, store):
    user = launch(dots)
    answer_dialog("Return", once_it_says="would save little work")
    user.menu(ACTION)
    user.settle()
    assert "to promise at most 5% wrong" in user.notices and open_sample(store) is None
    store.place_to_keep(FILE).write_text("{")
    user.menu(ACTION)
    user.take_offer("Discard the sample")
    assert open_sample(store) is None and statuses(store) == ["draft"] * PHOTOS
