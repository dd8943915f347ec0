"""Find the rest."""

import pytest
from PySide6.QtCore import QPoint

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.matching import instance_f1
from embr_engine.fewshot.similar import SimilarSearch
from embr_engine.project.shapes import shape_mask
from embr_engine.project.store import Store
from tests.dots import accept_dots, write_dots
from tests.gui.prelabel.helpers import centre


@pytest.fixture
def masks(dots):
    """Of the first photo, on which the first is labelled."""
    masks = write_dots(dots, 2)["0.png"]
    accept_dots(Store(dots), "0.png", masks[:1])
    return masks


@pytest.fixture
def rejections(masks, monkeypatch):
    """The other dots are 0.9, 0.6 and 0.3 alike."""
    heard = []

    def find(search, objects, rejected, checkpoint):
        heard.append(rejected)
        pairs = zip(masks[1:], (0.9, 0.6, 0.3), strict=True)
        return [Found("dot", mask, score, 0.1) for mask, score in pairs if mask not in rejected]

    monkeypatch.setattr(SimilarSearch, "find", find)
    return heard


def test_the_slider_and_clicks_decide_what_enter_keeps(launch, dots, masks, rejections):
    user = launch(dots)
    bar, brush = user.window.prelabelling.find_bar, user.canvas.tool
    plain = [user.pixel(centre(mask)) for mask in masks]

    def tinted():
        return [n for n in (1, 2, 3) if user.pixel(centre(masks[n])) != plain[n]]

    user.press("Shift+F")
    user.settle()
    assert tinted() == [1, 2] and "Found 2 more objects" in bar.words.text
    user.click(user.within(bar.slider, QPoint(10, bar.slider.height() // 2)))
    assert tinted() == [1, 2, 3]
    user.draw(centre(masks[1]))
    user.draw(centre(masks[2]))
    user.draw(centre(masks[1]))  # which brings it back
    user.settle()
    assert rejections[-1] == [masks[2]] and len(user.on_disk().objects) == 1

    user.press("Return")
    user.settle()
    document = user.on_disk("0.png")
    assert [item.mask for item in document.masks] == [masks[0], masks[1], masks[3]]
    assert document.status == "draft" and not document.unreviewed
    assert user.canvas.tool is brush and user.window.hint_bar.isVisible() and bar.isHidden()
    user.press("Ctrl+Z")
    user.settle()
    assert (len(user.on_disk().objects), user.on_disk().status) == (1, "accepted")


def test_leaving_it_keeps_nothing(launch, dots, masks, rejections):
    user = launch(dots)
    brush, finder = user.canvas.tool, user.window.prelabelling.finder
    for key in "Esc", "E", "D":
        user.press("B", "Shift+F")
        user.settle()
        assert finder.shown
        user.press(key)
        user.settle()
        assert not finder.shown and (user.canvas.tool is brush) == (key != "E")
    assert len(user.on_disk("0.png").objects) == 1
    user.press("Shift+F")
    assert "Label one or two objects first" in user.notices and user.canvas.tool is brush


def test_from_a_box_the_real_search_gives_boxes(launch, dots):
    masks = write_dots(dots, 1)["0.png"]
    user, first = launch(dots), masks[0]
    user.press("Shift+R")
    user.draw((first.left, first.top), (first.left + first.width, first.top + first.height))
    user.press("Shift+F")
    user.settle()
    user.press("Return")
    user.settle()
    shapes = user.on_disk().shapes
    assert [item.form for item in shapes] == ["box"] * 4 and not user.on_disk().unreviewed
    assert instance_f1(masks, [shape_mask(item, (48, 96)) for item in shapes]) == 1
