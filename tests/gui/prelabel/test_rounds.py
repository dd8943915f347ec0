"""Pre-labelling the folder from the window."""

import threading

import pytest
from PySide6.QtCore import Qt

from embr_engine.fewshot.matching import instance_f1
from embr_engine.project.store import Store
from tests.dots import ThresholdDetector, write_dots
from tests.gui.prelabel.helpers import centre, stored


@pytest.fixture
def pause(launch, monkeypatch):
    """Holds the detector on each photo until the test lets it through."""
    reached, opened, detect = (
        threading.Semaphore(0),
        threading.Semaphore(0),
        ThresholdDetector.detect,
    )

    def held(*arguments):
        reached.release()
        assert opened.acquire(timeout=30)
        return detect(*arguments)

    monkeypatch.setattr(ThresholdDetector, "detect", held)
    yield (lambda: reached.acquire(blocking=False)), opened.release
    opened.release(99)


def test_it_labels_the_rest_offers_a_photo_and_learns_again(launch, dots, truth, learner):
    (dots / "broken.png").write_bytes(b"no photo")
    before, user = stored(dots), launch(dots)
    user.take_offer("Pre-label the folder")
    assert "from 12 objects on 3 photos. Pre-labelled 4 photos." in user.notices
    assert "1 photo failed" in user.notices and stored(dots).items() > before.items()
    for key in list(truth)[3:]:
        document = user.on_disk(key)
        assert document.is_prelabelled and user.app.workspace.summaries[key].prelabelled
        assert instance_f1(truth[key], [item.mask for item in document.masks]) == 1

    news = user.notices
    user.take_offer("Open that photo")
    offered = user.app.navigator.key
    assert f"accept {offered} next" in news and user.editor.document.is_prelabelled
    first_model = user.editor.document.prelabel.model
    user.press("Return")
    user.wait_until(lambda: "on 4 photos" in user.notices)
    user.settle()
    kept = {key for key in list(truth)[3:] if user.on_disk(key).prelabel.model == first_model}
    assert learner.lessons == 2 and kept == {offered, user.app.navigator.key} - {"broken.png"}


def test_a_prelabels_cards_are_in_the_gallery(launch, dots, truth):
    user = launch(dots)
    user.app.navigator.go_to("3.png")
    user.press("Ctrl+L")
    user.settle()
    assert len(user.editor.objects) == 4 and user.editor.item is None
    user.click(user.at(centre(truth["3.png"][1])), modifier=Qt.KeyboardModifier.ControlModifier)
    assert len(user.cards) == 2
    user.press("2")  # it is not there
    user.settle()
    assert len(user.on_disk().objects) == 3 and not user.on_disk().is_prelabelled
    user.press("Ctrl+Z", "Ctrl+Z")
    user.settle()
    assert user.on_disk().status == "new"


def test_work_done_meanwhile_wins_and_a_stop_holds(launch, dots, truth, pause, learner):
    has_reached, let_through = pause
    user = launch(dots)
    user.app.navigator.go_to("3.png")
    user.press("Ctrl+L")
    user.wait_until(has_reached)
    user.draw(centre(truth["3.png"][0]))  # on the very photo that is being pre-labelled
    let_through()

    user.wait_until(has_reached)
    file = Store(dots).open("4.png")  # as another window would
    file.save(file.document.model_copy(update={"status": "flagged"}))
    let_through()

    user.wait_until(has_reached)
    let_through()
    user.wait_until(has_reached)
    [row] = user.window.job_bar.rows.values()
    user.paint()
    user.click(user.within(row.stop))
    assert "Stopped. Pre-labelled 1 photo." in user.notices
    let_through()
    user.press("Return")
    user.pause(0.05)
    user.settle()
    assert [item.source for item in user.on_disk("3.png").objects] == ["person"]
    assert user.on_disk("4.png").objects == user.on_disk("6.png").objects == ()
    assert user.on_disk("5.png").is_prelabelled and learner.lessons == 1


def test_with_nothing_accepted_it_says_what_to_label_and_waits(launch, dots, learner):
    truth = write_dots(dots, 4)
    user = launch(dots)
    user.press("Ctrl+L")
    user.settle()
    assert "nothing to learn from yet" in user.notices and not stored(dots)
    user.take_offer("Choose a photo for me")
    key = user.app.navigator.key
    assert key != "0.png"
    user.draw(centre(truth[key][0]))
    user.settle()
    user.press("Return")
    user.wait_until(lambda: "Pre-labelled 3 photos" in user.notices, seconds=30)


def test_no_photo_changes_under_the_grid_and_a_renamed_class_stays_gone(launch, dots, truth, pause):
    has_reached, let_through = pause
    Store(dots).update_classes(lambda classes: classes.with_names(["dot"]))
    user = launch(dots)
    user.press("Ctrl+L", "Ctrl+G")
    user.wait_until(has_reached)
    let_through()
    user.pause(0.2)
    assert user.on_disk("3.png").status == "new"
    user.window.prelabelling.by_object.hide()
    user.wait_until(has_reached)
    assert user.on_disk("3.png").is_prelabelled

    user.window.commands.classes.rename("dot", "spot")
    user.wait_until(lambda: user.app.workspace.classes.names == ["spot"])
    let_through(9)
    user.settle()
    assert {item.label for key in truth for item in user.on_disk(key).objects} == {"spot"}
