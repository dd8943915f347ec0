"""A task and its mode, added from outside with one registry line each, work in the whole window."""

import pytest
from PIL import Image

from embr_engine.tasks.registry import TASKS
from embr_gui import app
from embr_gui.inspector.dock import PAGES
from embr_gui.launch import main
from embr_gui.modes.registry import MODES, mode_class
from tests import toy_task

BRIGHT = (True, False, False, True)


@pytest.fixture
def photos(monkeypatch, tmp_path):
    monkeypatch.setitem(MODES, "quarters", "tests.toy_mode:QuartersMode")
    (folder := tmp_path / "toys").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(toy_task.quarters_photo(BRIGHT)).save(folder / name)
    with toy_task.registered():
        yield folder


def test_every_task_has_a_mode():
    assert [mode_class(name).task for name in MODES] == list(TASKS.values())


def test_the_command_line_offers_it(photos, monkeypatch):
    monkeypatch.setattr(app, "run", lambda path, kind, model, cues: kind)
    monkeypatch.setattr("sys.argv", ["embr-gui", "--mode", "quarters"])
    assert main() == "quarters"


def test_a_click_gives_a_saved_answer_and_a_card_changes_it(photos, launch):
    user = launch(photos)
    user.press("Ctrl+4")
    assert "threshold" in user.window.hint_bar.hint.text
    plain = user.pixel((15, 10))
    user.click(user.at((30, 20)))
    user.settle()
    (item,) = user.on_disk().objects
    assert (item.kind, item.bright, item.state) == ("quarters", BRIGHT, "picked")
    assert user.pixel((15, 10)) != plain

    user.set_number("diversity", "1")
    user.set_number("temperature", "inf")
    user.settle()
    row = next(n for n, card in enumerate(user.cards) if card.labelling != user.gallery.pick)
    rival = tuple(user.gallery.labelling(user.cards[row].labelling))
    picked = user.on_disk().objects[0].bright
    user.click(user.card(row))
    user.settle()
    assert user.on_disk().objects[0].bright == rival != picked
    user.press("Ctrl+Z")
    user.settle()
    user.press("Return")
    user.settle()
    accepted = user.on_disk("a.png")
    assert (accepted.status, accepted.objects[0].bright) == ("accepted", picked)
    assert launch(photos).editor.kind == "quarters"


def test_it_has_a_sample_and_an_inspector_without_asking(photos, launch):
    user = launch(None, "quarters")
    assert user.cards and len(user.editor.item.bright) == 4
    user.press("F9")
    for page in PAGES:
        user.window.research.dock.open_page(page)
        user.settle()
    assert not user.notices
