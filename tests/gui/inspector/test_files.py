"""Exports, and opening a file of candidates."""

from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from embr_engine import select
from embr_engine.formats.candidates import read_candidates
from embr_engine.formats.voc import PALETTE


def test_plots_and_the_contact_sheet_are_saved(context, answer, tmp_path):
    for page in ("Decision", "Search", "Generators", "Model"):
        for number, exhibit in enumerate(context.turn_to(page).exhibits):
            answer("ask_to_save", path := tmp_path / f"{page}{number}.svg")
            context.export(f"Picture of “{exhibit.title}”…")
            assert len(list(ElementTree.parse(path).iter())) > 10
    answer("ask_to_save", tmp_path / "layers.png")
    context.export("Picture of “Layers”…")
    assert Image.open(tmp_path / "layers.png").width == 3 * exhibit.width()
    answer("ask_to_save", tmp_path / "sheet.png")
    context.export("Contact sheet of the gallery…")
    assert np.asarray(Image.open(tmp_path / "sheet.png"))[120:].std() > 30

    photo = context.editor.session.path
    content = photo.read_bytes()
    for path, cause in ((photo, "one of your photos"), (tmp_path / "no" / "a.png", "Cannot write")):
        answer("ask_to_save", path)
        context.export("Contact sheet of the gallery…")
        assert cause in context.notices
    assert photo.read_bytes() == content


@pytest.mark.parametrize("who", ["context", "poser"])
def test_exported_candidates_open_with_the_same_risks_and_change_nothing(
    who, request, answer, tmp_path
):
    context = request.getfixturevalue(who)
    context.set_number("alpha", "0.4")
    context.settle()
    gallery, folder, key = context.gallery, context.app.workspace.folder, context.app.navigator.key
    kind, stored = context.editor.kind, context.on_disk()
    answer("ask_to_save", path := tmp_path / "out.npz")
    context.export("Candidates as NPZ…")
    content = read_candidates(path)
    assert (content.steering, content.image) == (gallery.steering, key)
    assert content.details["cues"] == "classic" and content.details["model"]

    context.open(path)
    assert context.editor.kind == "listed" and context.editor.session.path == folder / key
    assert context.gallery.decision.risks == pytest.approx(gallery.decision.risks, abs=1e-6)
    assert context.gallery.decision.pick == gallery.decision.pick
    context.menu("From the accepted objects")
    for page in ("Decision", "Search", "Generators", "Model"):
        context.turn_to(page)
    context.click(context.card(2))
    context.press("Del", "N", "Return")
    context.draw((60, 60), (80, 80))
    context.settle()
    assert context.window.modes["listed"].overlay.drawing.card == context.cards[2].labelling
    assert len(context.editor.objects) == 1

    context.open(folder)
    assert context.editor.kind == kind and context.editor.document == stored == context.on_disk()


def test_anyones_label_maps_open_over_a_larger_photo(user, researcher, answer, folder, tmp_path):
    maps = np.zeros((300, 60, 90), np.int64)
    for number, one in enumerate(maps):
        one[10:40, : 10 + number % 70], one[45:, 60:] = 3, 9
    scores = -np.arange(300) / 100
    np.savez(folder / "b.npz", candidates=maps, scores=scores)
    context, plain = researcher(user), user.pixel((150, 110))
    context.open(folder / "b.npz")
    assert context.editor.session.path == folder / "b.png" and context.pixel((150, 110)) != plain
    assert context.gallery.decision.risks == pytest.approx(select(maps, scores).risks)
    context.set_number("temperature", "inf")
    context.set_number("candidates", "250")
    assert (
        context.gallery.decision.pick == select(maps[:250], scores[:250], temperature=np.inf).pick
    )

    truth = Image.fromarray(maps[20].repeat(2, 0).repeat(2, 1).astype(np.uint8))
    truth.putpalette(PALETTE.tobytes())
    truth.save(tmp_path / "truth.png")
    answer("ask_file", tmp_path / "truth.png")
    context.menu("From a file…")
    context.turn_to("Decision")
    assert context.panels.gallery.deck.oracle == 20 and context.grades.words(20) == "mIoU 100.0%"
    answer("ask_to_save", tmp_path / "pick.npy")
    context.press("Ctrl+S")
    context.settle()
    assert np.array_equal(np.load(tmp_path / "pick.npy"), maps[context.gallery.decision.pick])


def test_poses_of_any_joints_open_over_a_photo_that_is_asked_for(user, answer, folder, tmp_path):
    answer("ask_file", folder / "b.png")
    for joints in (5, 17):
        poses = np.random.default_rng(0).random((4, joints, 2)) * 100
        poses[1, 2] = np.nan
        np.savez(tmp_path / "poses.npz", candidates=poses, scores=np.zeros(4))
        user.open(tmp_path / "poses.npz")
        assert user.gallery.decision.risks == pytest.approx(select(poses, np.zeros(4)).risks)
        assert user.app.navigator.key == "b.png" and not user.notices


def test_a_file_that_cannot_be_shown_leaves_the_folder_open(user, folder):
    masks, session = np.eye(120, 180, dtype=bool)[None], user.editor.session
    for cause, candidates, scores in (
        ("NaN", masks, [np.nan]),
        ("do not match", masks, [1, 2]),
        ("empty", masks[:0], []),
        ("does not fit", masks[:, :, :100], [1]),
        ("sentences", ["a cup"], [1]),
        ("limit of 2,000", np.zeros((2001, 3, 3), bool), np.zeros(2001)),
    ):
        np.savez(folder / "b.npz", candidates=candidates, scores=scores)
        user.open(folder / "b.npz")
        assert cause in user.notices and user.editor.session is session
