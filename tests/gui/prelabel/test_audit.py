"""The audit in the review queue."""

from embr_engine.fewshot.matching import instance_f1
from embr_engine.project.reshaping import union_of
from embr_engine.project.store import DocumentFile, Store
from tests.dots import accept_dots
from tests.gui.prelabel.helpers import stored


def test_doubted_labels_lead_the_queue_and_are_fixed_or_left(launch, dots, truth):
    store, merged = Store(dots), truth["3.png"]
    accept_dots(store, "3.png", [union_of(merged[:2]), *merged[2:]])
    accept_dots(store, "4.png", truth["4.png"][1:])
    before, user = stored(dots), launch(dots)
    bar, files = user.window.prelabelling.suspect_bar, user.panels.files.list
    user.menu("Audit the labels")
    user.settle()
    assert "Audited 5 photos: 2 labels to check" in user.notices and stored(dots) == before
    assert bar.isHidden()

    user.take_offer("Show the queue")
    assert user.app.listing.keys == ["4.png", "3.png"]
    assert files.status_of("4.png")[2].startswith("Missing object?")
    assert bar.isVisible() and "seems to have no label" in bar.reason.text
    user.press("Shift+N")
    assert bar.isHidden() and files.status_of("4.png")[2] == "Accepted"

    user.press("D")
    assert "looks like 2 objects in one" in bar.reason.text and user.editor.item.id == 1
    user.wait_until(lambda: not bar.with_fix.pixmap().isNull(), seconds=10)
    user.press("Ctrl+Return")
    user.settle()
    assert instance_f1(merged, [item.mask for item in user.on_disk().masks]) == 1
    assert bar.isHidden()
    user.press("Ctrl+Z")
    user.settle()
    assert bar.isVisible() and stored(dots) == before

    later = launch(dots)
    later.press("Ctrl+R")
    assert later.app.listing.keys == ["3.png"]


def test_an_audit_that_arrives_after_a_deletion_does_not_doubt_that_object(
    launch, dots, truth, hold
):
    store, merged = Store(dots), truth["3.png"]
    accept_dots(store, "3.png", [union_of(merged[:2]), *merged[2:]])
    accept_dots(store, "4.png", truth["4.png"][1:])
    user = launch(dots)
    auditor, bar = user.window.prelabelling.auditor, user.window.prelabelling.suspect_bar
    user.menu("Audit the labels")
    user.settle()
    user.take_offer("Show the queue")
    user.press("D")
    user.settle()
    assert bar.isVisible()

    gate = hold("save", DocumentFile)  # so the audit is checked against the earlier file
    user.press("Del")
    auditor._read()
    user.wait_until(lambda: user.app.listing.suspects)
    gate.opened.set()
    user.settle()
    assert bar.isHidden() and not user.app.listing.suspects["3.png"] and not auditor.suspects
