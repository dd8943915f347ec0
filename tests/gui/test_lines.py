"""Rough strokes along cracks."""

import threading

import numpy as np
from PIL import Image

from benchmarks.window.driver import RIGHT
from embr_engine.tasks.masks import problem


def test_each_stroke_adds_its_crack_and_background_removes_nothing_of_it(launch, tmp_path):
    rows, columns = np.indices((200, 300))
    first = (np.abs(rows - 120 - 5 * np.sin(columns / 17)) < 1.5) & (abs(columns - 150) < 120)
    second = (np.abs(columns - 150 - 4 * np.sin(rows / 11)) < 1.5) & (abs(rows - 55) < 40)
    greys = 130 - 45 * (first | second) + np.random.default_rng(0).normal(0, 8, rows.shape)
    Image.fromarray(greys.astype(np.uint8)).save(tmp_path / "road.png")
    user = launch(tmp_path / "road.png")

    def iou_after(truth, *points, **options):
        user.draw(*points, **options)
        user.settle()
        return (user.mask & truth).sum() / (user.mask | truth).sum()

    assert iou_after(first, (33, 123), (150, 118), (267, 123)) > 0.8
    assert iou_after(first | second, (153, 18), (152, 92)) > 0.8
    assert iou_after(first | second, (40, 150), (260, 150), button=RIGHT) > 0.8
    assert not user.editor.item.checked and user.gallery.rating.reason == "the mask is a thin line"


def test_the_first_mask_does_not_wait_for_the_line(launch, tmp_path, monkeypatch):
    rows, columns = np.indices((120, 300))
    crack = (np.abs(rows - 60 - 5 * np.sin(columns / 17)) < 1.5) & (abs(columns - 150) < 120)
    greys = 130 - 45 * crack + np.random.default_rng(0).normal(0, 8, rows.shape)
    Image.fromarray(greys.astype(np.uint8)).save(tmp_path / "road.png")
    user, may_look, find = launch(tmp_path / "road.png"), threading.Event(), problem.find_line
    monkeypatch.setattr(problem, "find_line", lambda *given: may_look.wait(30) and find(*given))
    monkeypatch.setattr("embr_gui.jobs.solver.PROMPT_SECONDS", 1000)
    user.draw((33, 63), (150, 58), (267, 63))
    user.wait_until(lambda: user.app.search.gallery)
    first = user.gallery
    may_look.set()
    user.settle()
    assert not first.is_complete and np.array_equal(first.labelling(0), user.gallery.labelling(0))
    assert (user.mask & crack).sum() > 0.8 * (user.mask | crack).sum()
