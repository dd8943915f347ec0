from benchmarks.window.folder import add_objects
from embr_gui.modes.masks import layer
from embr_gui.state import workspace


def test_what_waits_after_a_large_edit_catches_up(launch, folder, monkeypatch):
    monkeypatch.setattr(layer, "MAX_LISTED_AT_ONCE", 2)
    monkeypatch.setattr(workspace, "MAX_SUMMED_AT_ONCE", 2)
    add_objects(folder / "a.jpg", 2)
    user = launch(folder)
    objects, summaries = user.window.commands.objects, user.app.workspace.summaries
    user.press("Ctrl+A")
    objects.rename("cup")
    figures = user.mode("mask").overlay.layer.touching((0, 0, 180, 120))  # before its turn
    assert [figure.item.label for figure in figures] == ["cup"] * 4
    user.wait_until(lambda: summaries["a.jpg"].labels == ("cup",) * 4)
    user.press("Z")
    user.settle()
    before = user.pixel((45, 45))
    objects.recolour("#0000ff")
    user.wait_until(lambda: user.pixel((45, 45))[2] > before[2] + 20)
