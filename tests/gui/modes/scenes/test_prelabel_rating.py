"""Pre-labels of a model that nobody checked are never accepted in bulk."""

from dataclasses import replace


def test_accept_all_leaves_empty_prelabels(yard, launch, folder, answer):
    yard.scorer = replace(yard.scorer, threshold=100.0)
    user = launch(folder, "scene")
    user.menu("Pre-label with the current model")
    user.wait_until(lambda: not user.app.jobs.running)
    user.settle()
    scene = user.on_disk("b.png").scene
    assert not scene.pasted and scene.risk == 0
    assert user.panels.files.list.status_of("b.png")[2] == "Draft, not rated"
    answer("ask_risk", 1.0)
    user.menu("Accept all below a risk…")
    user.settle()
    assert user.on_disk("b.png").status == "draft"
