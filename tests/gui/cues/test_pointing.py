"""The preview of the object under the pointer."""

import threading

import numpy as np
import pytest

from embr_engine.decision.candidates import CandidateSearch

LEFT_HALF, RIGHT_HALF = (40, 60), (140, 60)


class Decoder:
    """Sees two objects, the photo's halves, once the test lets it."""

    def __init__(self):
        self.may_end, self.asked = threading.Event(), []

    def __call__(self, photo, x, y, longest_side):
        assert threading.current_thread() is not threading.main_thread()
        self.asked.append(x)
        assert self.may_end.wait(30)
        return (np.indices(photo.shape)[1] < 90) == (x < 90)


@pytest.fixture
def decoder(networks, monkeypatch):
    monkeypatch.setattr("embr_engine.tasks.masks.preview.preview_mask", fake := Decoder())
    fake.may_end.set()
    yield fake
    fake.may_end.set()


@pytest.fixture
def user(decoder, networks, launch, folder):
    networks.encoding.set()
    user = launch(folder)
    user.window.cues.preset("deep")
    user.settle_fully()
    return user


def point_at(user, place):
    user.move(user.at(place))
    user.settle()


def previewed(user):
    mask = user.mode("mask").overlay.drawing.mask
    return [place for place in (LEFT_HALF, RIGHT_HALF) if mask and mask.at(*place)]


def test_pointing_previews_and_stores_nothing(user):
    plain = user.pixel((20, 20))
    assert "Point at an object" in user.window.hint_bar.hint.text
    point_at(user, LEFT_HALF)
    assert previewed(user) == [LEFT_HALF] and user.pixel((20, 20)) != plain
    point_at(user, RIGHT_HALF)
    assert previewed(user) == [RIGHT_HALF] and user.pixel((20, 20)) == plain
    user.move(user.within(user.window.menuBar()))
    assert previewed(user) == [] and not user.editor.document.objects


def test_a_late_preview_is_never_shown_and_moves_do_not_pile_up(user, decoder):
    point_at(user, RIGHT_HALF)
    decoder.may_end.clear()
    decoder.asked.clear()
    shown, preview = [], user.mode("mask").pointing
    user.move(user.at(LEFT_HALF))
    assert previewed(user) == []
    user.wait_until(lambda: decoder.asked)
    preview.changed.connect(lambda: shown.extend(previewed(user)))
    for x in range(100, 141, 10):
        user.move(user.at((x, 60)))
    decoder.may_end.set()
    user.settle()
    assert shown == [RIGHT_HALF] and len(decoder.asked) == 2


def test_a_preview_does_not_reach_a_photo_that_is_not_encoded(user, decoder, networks, picture):
    networks.encoding.clear()
    picture.rotate(180).save(other := user.app.workspace.folder.parent / "other.png")
    decoder.may_end.clear()
    user.move(user.at(LEFT_HALF))
    user.window.commands.opener.open([other])
    user.wait_until(lambda: user.editor.session and user.editor.session.path == other)
    decoder.may_end.set()
    point_at(user, (41, 60))
    assert previewed(user) == []
    networks.encoding.set()
    user.settle_fully()
    assert previewed(user) == [LEFT_HALF]  # without another move


def hold_up_the_search(monkeypatch):
    may_search, advance = threading.Event(), CandidateSearch.advance
    monkeypatch.setattr(CandidateSearch, "advance", lambda it: may_search.wait(30) and advance(it))
    return may_search


def test_a_click_takes_it_and_the_next_object_is_previewed_again(user, monkeypatch):
    preview, may_search = user.mode("mask").pointing, hold_up_the_search(monkeypatch)
    point_at(user, LEFT_HALF)
    user.draw(LEFT_HALF)
    assert preview.mask is not None  # until the cards are there
    may_search.set()
    point_at(user, RIGHT_HALF)
    assert preview.mask is None and user.mask[60, 40] and user.cards
    user.press("N")
    user.settle()
    assert previewed(user) == [RIGHT_HALF]
    user.press("R")
    assert previewed(user) == []


def test_a_finished_object_is_not_previewed_again_until_the_pointer_moves(user):
    user.draw(LEFT_HALF)
    user.settle()
    user.press("N")
    user.settle()
    assert previewed(user) == []
    point_at(user, (44, 60))
    assert previewed(user) == [LEFT_HALF]


def preview_another_than_the_pick(user, monkeypatch, seeing_seconds=0):
    user.set_number("diversity", "0.3")
    user.set_number("temperature", "inf")
    user.draw(LEFT_HALF)
    user.settle_fully()
    losses = user.gallery.candidates.losses[user.gallery.pick]
    other = max(user.gallery.cards, key=lambda card: losses[card])
    assert losses[other] > 0.5
    seen = user.refined(other)
    user.press("Ctrl+Z")
    monkeypatch.setattr("embr_engine.tasks.masks.preview.preview_mask", lambda *_: seen)
    monkeypatch.setattr("embr_gui.modes.masks.pointing.SEEING_SECONDS", seeing_seconds)
    point_at(user, RIGHT_HALF)
    point_at(user, LEFT_HALF)
    return seen


@pytest.mark.parametrize("key", ["N", "Return"])
def test_what_was_seen_is_stored_though_the_user_moves_on_before_the_cards(user, monkeypatch, key):
    seen, session = preview_another_than_the_pick(user, monkeypatch), user.editor.session
    may_search = hold_up_the_search(monkeypatch)
    user.draw((41, 60))  # beside the earlier click, whose search is still kept
    user.press(key)
    may_search.set()
    user.settle_fully()
    item = session.document.objects[0]
    mask = item.mask.to_array(seen.shape)
    assert item.state == "fixed" and (mask & seen).sum() > 0.9 * (mask | seen).sum()


@pytest.mark.parametrize("seeing_seconds", [0, 1000])
def test_a_click_takes_what_was_seen_though_the_pick_is_another(user, monkeypatch, seeing_seconds):
    seen = preview_another_than_the_pick(user, monkeypatch, seeing_seconds)
    user.draw(LEFT_HALF)
    user.settle_fully()
    assert np.array_equal(user.mask, seen) == (seeing_seconds == 0)
    user.press("Ctrl+Z")
    assert not user.editor.document.objects


def test_a_stroke_hides_it(user):
    point_at(user, LEFT_HALF)
    with user.holding([user.at(LEFT_HALF), user.at((50, 70))]):
        assert previewed(user) == []


def test_the_ground_is_not_previewed_over_labels(user, monkeypatch, disc):
    monkeypatch.setattr("embr_engine.tasks.masks.preview.preview_mask", lambda *_: ~disc)
    point_at(user, LEFT_HALF)
    assert previewed(user)
    user.press("Shift+R")
    user.draw((70, 30), (100, 60))
    user.press("B", "N")
    point_at(user, RIGHT_HALF)
    assert user.mode("mask").pointing.is_available and not previewed(user)
