"""Rough strokes along cracks."""

import numpy as np
from PIL import Image

from benchmarks.window.driver import RIGHT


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
