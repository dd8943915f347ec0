"""The window calls an answer right, or accepts it in bulk, only if it is rated."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def picture():
    """A plain object under the usual strokes."""
    rows, columns = np.indices((120, 180))
    is_disc = np.hypot(rows - 48, columns - 88) < 40
    image = np.where(is_disc[..., None], (220, 130, 40), (40, 80, 150))
    return Image.fromarray(np.random.default_rng(0).normal(image, 4).astype(np.uint8))


def test_a_mask_on_a_blank_photo_is_not_rated_and_leads_the_queue(launch, folder):
    Image.fromarray(np.full((120, 180, 3), 128, np.uint8)).save(folder / "b.png")
    user = launch(folder)
    verdict, files = user.window.status_bar.verdict, user.panels.files.list
    user.scribble()
    assert verdict.text.startswith("Risk") and files.status_of("a.jpg")[2].endswith("%")

    user.press("D", "D")
    user.scribble()
    assert "Not rated (the photo has little contrast)" in verdict.text
    assert files.status_of("b.png")[2] == "Draft, not rated"

    user.press("Ctrl+R")
    assert user.app.listing.keys == ["b.png", "a.jpg"]


def test_a_chosen_card_is_not_rated(user):
    user.scribble()
    assert user.editor.item.checked
    user.press("0", "Right")
    user.settle()
    assert user.panels.files.list.status_of("a.jpg")[2] == "Draft, not rated"


def test_a_box_that_the_user_drew_leaves_the_photo_rated(user):
    user.scribble()
    rating = user.panels.files.list.status_of("a.jpg")[2]
    user.press("Shift+R")
    user.draw((140, 10), (170, 50))
    user.settle()
    assert len(user.editor.objects) == 2
    assert user.panels.files.list.status_of("a.jpg")[2] == rating and rating.endswith("%")
