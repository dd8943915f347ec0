from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import embr_engine
from embr_engine.project.scan import find_photos

COMMAND = "segment photos --scribbles dots -o out --cues classic --temperature inf --lambda 0.1"


@pytest.fixture(autouse=True)
def rings(tmp_path):
    """A dot on the innermost of three discs, any of which may be meant."""
    rows, columns = np.indices((90, 90))
    distance = np.hypot(rows - 45, columns - 45)[..., None]
    pixels = 60 + 45 * (distance < [[[12, 22, 34]]]).sum(axis=2, keepdims=True)
    pixels = pixels + np.random.default_rng(0).normal(0, 4, (90, 90, 3))
    dot = np.zeros((90, 90))
    dot[45, 45] = 1
    for folder, picture in (("photos", pixels), ("dots", dot)):
        (tmp_path / folder).mkdir()
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / folder / "a.b.png")


def names():
    return sorted(path.name for path in Path("out/a.b.cards").glob("*"))


def test_the_command_and_python_give_the_same_cards(run, report_in):
    assert run(f"{COMMAND} --cards 3")[0] == 0
    [entry] = report_in("out")["images"]
    image, dot = (
        embr_engine.load_image("photos/a.b.png"),
        embr_engine.load_scribbles("dots/a.b.png"),
    )
    result = embr_engine.segment(image, dot, temperature=float("inf"), diversity=0.1)
    cards = result.cards(3)
    assert names() == ["1.png", "2.png", "3.png"]
    assert Path("out/a.b.cards/1.png").read_bytes() == Path("out/a.b.png").read_bytes()
    assert np.array_equal(cards[0].mask, result.mask)
    for listed, card in zip(entry["cards"], cards, strict=True):
        assert np.array_equal(np.array(Image.open(Path("out", listed["mask"]))) > 0, card.mask)
        assert (listed["chance"], listed["risk"]) == (card.chance, card.risk)
    assert sum(card.chance for card in cards) == pytest.approx(1)
    with pytest.raises(embr_engine.EmbrError, match="cards must be"):
        result.cards(0)


def test_the_loss_that_chooses_the_pick_does_not_hide_the_alternatives():
    rows, columns = np.indices((200, 200))
    distance = np.hypot(rows - 45, columns - 45)[..., None]
    image = (60 + 60 * (distance < [[[12, 20]]]).sum(axis=2)).astype(np.uint8)
    dot = (distance[..., 0] < 2).astype(np.uint8)
    dot[distance[..., 0] > 24] = 2
    result = embr_engine.segment(
        image, dot, temperature=float("inf"), diversity=0.1, loss="hamming"
    )
    assert len(result.cards()) > 1


def test_cards_that_are_refined_to_the_same_mask_are_given_once(run, monkeypatch):
    image, dot = (
        embr_engine.load_image("photos/a.b.png"),
        embr_engine.load_scribbles("dots/a.b.png"),
    )
    result = embr_engine.segment(image, dot, temperature=float("inf"), diversity=0.1)
    assert len(result.cards()) > 1
    monkeypatch.setattr(
        "embr_engine.tasks.masks.problem.MaskProblem.refine", lambda *_: result.mask
    )
    assert [card.chance for card in result.cards()] == [pytest.approx(1)]


def test_stale_cards_go_unless_they_were_edited(run, report_in):
    run(f"{COMMAND} --cards 3")
    Path("out/a.b.cards/3.png").write_bytes(b"mine")
    status, _, said = run(f"{COMMAND} --cards 3")
    assert status and "was changed after EMBR wrote it" in " ".join(said.split())
    assert run(f"{COMMAND} --cards 1")[0] == 0
    assert names() == ["1.png", "3.png"]
    Path("out/a.b.cards/3.png").unlink()
    assert run(COMMAND)[0] == 0
    assert not Path("out/a.b.cards").exists()
    assert "cards" not in report_in("out")["images"][0]


def test_a_run_resumes_only_if_its_cards_are_whole(run):
    run(f"{COMMAND} --cards 2")
    assert "Keeping 1 mask" in run(f"{COMMAND} --cards 2")[2]
    Path("out/a.b.cards/2.png").unlink()
    assert "Keeping" not in run(f"{COMMAND} --cards 2")[2]
    assert names() == ["1.png", "2.png"]


def test_a_renamed_photo_takes_its_cards_along(run):
    run(f"{COMMAND} --cards 2")
    for folder in ("photos", "dots"):
        Path(folder, "a.b.png").rename(Path(folder, "c.png"))
    run(f"{COMMAND} --cards 2")
    assert [path.name for path in Path("out").glob("*.cards")] == ["c.cards"]


def test_cards_are_no_photos(run):
    run(f"{COMMAND} --cards 2")
    Path("playing.cards").mkdir()
    Path("playing.cards/1.png").write_bytes(Path("photos/a.b.png").read_bytes())
    assert [key for key in find_photos(".") if "cards" in key] == ["playing.cards/1.png"]


def test_a_count_that_makes_no_sense_is_refused(run):
    status, _, said = run(f"{COMMAND} --cards 0")
    assert status and "cards must be" in said and not Path("out").exists()
