"""The cards that come with a model's object."""

import pytest
from PySide6.QtCore import Qt

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject, StoredCard
from embr_engine.project.store import Store


@pytest.fixture
def guess(folder, disc):
    whole, top = PixelMask.from_array(disc), PixelMask.from_array(disc[:50])
    bottom = PixelMask.from_array(disc[50:], top=50)
    readings = (whole,), (), (top, bottom), (top,)
    cards = tuple(StoredCard(masks=masks, chance=0.25, risk=0.1) for masks in readings)
    fields = {"label": "cup", "colour": "#3ddc84", "source": "model", "state": "picked"}
    item = MaskObject(id=2, start=whole, mask=whole, cards=cards, **fields)
    file = Store(folder).open("a.jpg")
    file.save(file.document.model_copy(update={"objects": (item,), "status": "draft"}))
    return item


def test_stepping_passes_through_the_cards_that_remove_and_split(launch, folder, guess):
    user = launch(folder)
    assert len(user.cards) == 4 and user.editor.item == guess
    user.move(user.card(1))
    hidden = user.pixel((88, 45))
    user.move(user.at((5, 5)))
    assert user.pixel((88, 45)) != hidden
    for card in guess.cards[1:]:
        user.wheel(user.at((5, 5)), -1, Qt.KeyboardModifier.ShiftModifier)
        assert tuple(item.mask for item in user.editor.objects) == card.masks
    user.press("1")
    user.settle()
    (item,) = user.on_disk().objects
    assert (item.id, item.mask, item.source) == (2, guess.mask, "person")
    user.press(*["Ctrl+Z"] * 4)
    assert user.editor.item == guess and len(user.cards) == 4


def test_a_stroke_goes_on_from_the_chosen_card_and_drops_the_cards(launch, folder, guess):
    user = launch(folder)
    user.click(user.card(3))
    user.draw((80, 55), (95, 55))
    user.settle()
    item = user.editor.item
    assert (item.cards, item.start) == ((), guess.cards[3].masks[0])
    assert item.mask.iou(item.start) < 1 and item.mask.shared_area(item.start) == item.start.area
    assert user.mask[55, 88] and user.gallery.cards


def test_the_status_bar_says_why_it_is_not_rated_and_reads_a_card(launch, folder, guess):
    user = launch(folder)
    verdict = user.window.status_bar.verdict
    assert verdict.text.startswith("Loss ") and "own estimate" in verdict.text
    user.move(user.card(2))
    assert verdict.text == "Card 3: 2 objects, 25% likely."
