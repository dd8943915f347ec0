"""The classic answer comes first and then improves, whatever the user does meanwhile."""

import threading

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.task import MaskTask


@pytest.fixture
def user(networks, launch, folder):
    """With strokes on a photo that is still being encoded."""
    user = launch(folder)
    user.wait_until(lambda: networks.begun)
    user.scribble()
    return user


def let_end(user, gate):
    gate.set()
    user.settle_fully()


def test_strokes_never_wait_and_their_answer_improves_without_an_undo_step(user, networks, said):
    classic, shown = user.on_disk().objects[0], []
    assert classic.cues == "classic" and classic.mask and user.gallery.is_complete
    assert said(user) == "Classic cues  ·  deep ones are coming…"
    user.app.search.changed.connect(lambda: shown.append(user.app.search.gallery))
    let_end(user, networks.encoding)

    deep = user.on_disk().objects[0]
    assert (deep.cues, deep.state, deep.marks) == ("deep", "picked", classic.marks)
    assert deep.mask != classic.mask and (user.mask == user.refined(user.gallery.pick)).all()
    assert said(user) == "Deep cues" and user.editor.session.history.count() == 2
    assert all(gallery and gallery.is_complete for gallery in shown)  # the gallery never blinked

    shown.clear()
    user.draw((40, 80), (60, 95))
    user.settle_fully()
    assert {gallery.search_result.problem_key.model.cues for gallery in shown if gallery} == {
        DeepCues()
    }


def test_networks_that_end_during_a_job_on_the_folder_improve_the_answer_after_it(user, networks):
    is_read, may_write = threading.Event(), threading.Event()

    def change(key, document):
        is_read.set()
        may_write.wait(30)
        return document.model_copy(update={"split": "val"})

    user.window.commands.folder_edits.run("Set split", [user.app.navigator.key], change)
    user.wait_until(is_read.is_set)
    networks.encoding.set()
    user.wait_until(lambda: user.app.encoder.present_cues)
    assert user.editor.item.state == "picked"
    may_write.set()
    user.wait_until(lambda: not user.app.jobs.modal)
    user.settle_fully()
    assert (user.on_disk().split, user.on_disk().objects[0].cues) == ("val", "deep")


@pytest.mark.parametrize("deed", ["card", "exact brush", "keyframe", "accept"])
def test_what_the_user_has_settled_for_stays(user, networks, said, deed):
    if deed == "card":
        user.click(user.card(user.rival_row()))
    elif deed == "exact brush":
        user.press("X")
        user.draw((150, 60), (155, 70))
    elif deed == "keyframe":  # which is no undo step
        user.settle()
        fixed = user.editor.item.model_copy(update={"state": "fixed"})
        user.editor.session.amend_document(user.editor.document.with_object(fixed))
    else:
        user.press("Return", "A")
    user.settle()
    stored, cards = user.on_disk(), user.gallery.search_result
    let_end(user, networks.encoding)

    assert user.on_disk() == stored and stored.objects[0].cues == "classic"
    if deed == "card":
        assert user.gallery.search_result is cards and user.gallery.chosen is not None
        assert said(user) == "Classic cues"
        user.press("G")
    else:
        assert said(user) == "Stored: classic cues  ·  candidates: deep"
        user.menu("Solve again with these cues")
    user.settle_fully()
    assert user.on_disk().objects[0].cues == "deep"


def test_a_classic_card_chosen_while_the_deep_ones_are_sought_is_the_one_stored(
    user, networks, hold
):
    gate, row = hold("make_problem"), user.rival_row()
    wanted = user.refined(user.cards[row].labelling)
    networks.encoding.set()
    user.wait_until(gate.reached.is_set)
    user.click(user.card(row))
    let_end(user, gate.opened)
    assert (user.mask == wanted).all() and user.on_disk().objects[0].cues == "classic"


def test_every_object_drawn_meanwhile_improves_and_keeps_its_edits(user, networks):
    user.press("N")
    user.draw((130, 60), (140, 80))
    user.press("F2")
    user.type("spoon")
    user.press("Return")
    user.settle()
    networks.wants_zoom = True
    networks.zooming.set()
    let_end(user, networks.encoding)
    objects = user.on_disk().objects
    assert [(item.cues, len(item.marks)) for item in objects] == [("deep", 2), ("deep", 1)]
    assert objects[1].label == "spoon" and networks.zooms_begun == 2


def test_a_zoom_follows_and_one_for_older_strokes_never_shows(user, networks, said):
    networks.wants_zoom, shown = True, []
    networks.encoding.set()
    user.wait_until(lambda: networks.zooms_begun == 1)
    user.settle()
    assert said(user) == "Deep cues  ·  zooming in…" and user.on_disk().objects[0].cues == "deep"
    user.app.search.changed.connect(lambda: shown.append(user.app.search.gallery))
    user.draw((40, 80), (60, 95))
    user.settle()
    assert networks.zooms_begun == 1  # it goes on, since the new strokes may want the same crop
    rough = user.mask
    let_end(user, networks.zooming)

    assert said(user) == "Deep cues, zoomed"
    assert user.gallery.search_result.problem.photo.model.superpixels == 150
    assert (user.mask == user.refined(user.gallery.pick)).all() and (user.mask != rough).any()
    assert {gallery.search_result.problem.hints.marks[88, 50] for gallery in shown if gallery} == {
        1
    }


def test_the_current_photo_goes_first_and_then_the_next_ones(networks, launch, tmp_path, picture):
    for index in range(6):
        Image.fromarray(np.asarray(picture)[index:]).save(tmp_path / f"{index}.png")

    def numbers(sources):
        return [picture.height - len(source.image) for source in sources]

    user = launch(tmp_path)
    user.wait_until(lambda: networks.begun)
    user.press("D")
    user.wait_until(lambda: len(networks.begun) == 2)
    # A photo that is not yet in memory is encoded to disk, and asked for again once it is.
    user.wait_until(lambda: user.app.photos.has(tmp_path / "2.png"))
    let_end(user, networks.encoding)
    assert numbers(networks.begun) == [0, 1, 2, 3, 4] and numbers(networks.ended) == [1, 2, 3, 4]

    networks.encoding.clear()
    user.press("D")
    user.scribble()
    assert user.on_disk().objects[0].cues == "deep"


def test_closing_in_mid_encode_stops_it_and_loses_nothing(user, networks):
    user.draw((40, 80), (60, 95))
    user.window.close()
    user.wait_until(user.window.isHidden)
    (item,) = user.on_disk().objects
    assert (len(item.marks), item.state, item.cues) == (3, "picked", "classic")
    assert not networks.ended


@pytest.mark.parametrize("stage", ["encode", "make_problem"])
def test_a_failure_on_one_photo_leaves_it_the_classic_cues(
    user, networks, said, monkeypatch, stage
):
    fault, make_problem = EmbrError("Out of memory."), MaskTask.make_problem

    def fail_if_deep(task, photo, *rest):
        if photo.model.superpixels == 60:
            raise fault
        return make_problem(task, photo, *rest)

    stored = user.on_disk()
    if stage == "encode":
        networks.fault = fault
    else:
        monkeypatch.setattr(MaskTask, "make_problem", fail_if_deep)
    let_end(user, networks.encoding)
    assert user.notices == "Out of memory. This photo uses the classic cues instead."
    assert user.on_disk() == stored and user.cards and said(user) == "Classic cues"
