"""The quick paths of a stroke, against the libraries that do the same more slowly."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from embr_engine.decision.viterbi import cheapest_path
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.mark_maps import window_of
from embr_engine.imaging.regions import describe_regions
from embr_engine.imaging.resample import cells_at_centres, shrink_marks, stretched
from embr_engine.imaging.ridges import BRIGHT, DARK, STRAY_COST, SWERVE_COST, straighten
from embr_engine.networks.sam import _doubled
from embr_engine.tasks.masks.corrections import find_correction


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def regions(rng):
    labels = rng.integers(0, 300, (12, 15)).repeat(3, axis=0).repeat(2, axis=1)
    return describe_regions(np.unique(labels, return_inverse=True)[1])


def test_distances_are_dijkstras_up_to_the_farthest(regions, rng):
    costs, sources = rng.random(len(regions.edges)) ** 4 + 1e-6, rng.random(len(regions)) < 0.02
    assert (regions.distances(sources & False, costs, 0.1) == 0.1).all()
    sources[0] = True
    expected = dijkstra(regions.adjacency(costs), indices=np.flatnonzero(sources), min_only=True)
    assert np.array_equal(regions.distances(sources, costs, 0.1), np.minimum(expected, 0.1))


def test_means_on_another_grid_are_those_of_the_nearest_cells(regions, rng):
    maps = rng.normal(size=(rng.integers(1, 20), *rng.integers(5, 60, 2)))
    rows, columns = map(cells_at_centres, regions.labels.shape, maps.shape[1:])
    expected = regions.means(maps[:, rows][:, :, columns]).T
    assert np.allclose(regions.grid_means(maps), expected, atol=1e-5)


def test_a_correction_has_the_wrong_marks_and_each_pixels_depth(rng):
    shown = ndimage.gaussian_filter(rng.normal(size=(90, 125)), 8) > 0
    marks = np.zeros(shown.shape, np.uint8)
    marks.flat[rng.integers(0, marks.size, 60)] = rng.integers(1, 5, 60)
    working = shrink_marks(marks, (31, 40))
    found = find_correction(Hints(marks, shown=shown), working)
    wrong = shrink_marks((marks == np.where(shown, BACKGROUND, OBJECT)).view(np.uint8), (31, 40))
    still_wrong = working == np.where(found.shown, BACKGROUND, OBJECT)
    assert found.strokes.any() and np.array_equal(found.strokes, (wrong > 0) & still_wrong)
    depths = (
        ndimage.distance_transform_cdt(side, "taxicab") for side in (found.shown, ~found.shown)
    )
    assert np.array_equal(found.depth, sum(depths))


def test_a_window_holds_just_that_value(rng):
    marks = np.zeros((40, 300), np.uint8)
    marks.flat[rng.integers(0, marks.size, 6)] = 1, 1, 2, 2, 2, 4
    assert [window_of(marks, value) for value in (1, 2, 3, 4)] == ndimage.find_objects(marks)


@pytest.mark.parametrize("polarity", [DARK, BRIGHT])
def test_a_ridge_is_the_best_path_through_its_strip(rng, polarity):
    points = np.column_stack([np.full(30, 20.0), np.arange(30.0)])
    image = rng.integers(0, 256, (40, 30, 3), np.uint8)
    strip = straighten(image, points, np.tile([1.0, 0], (30, 1)), 1, 1, 6, 5)
    merits = strip.merits[polarity] - STRAY_COST * (strip.offsets / 6) ** 2
    shifts = np.abs(strip.offsets[:, None] - strip.offsets)
    prices = np.where(shifts <= 2, SWERVE_COST * shifts, np.inf)
    expected = cheapest_path(-merits[0], (prices - row for row in merits[1:]))
    assert strip.best_ridge(polarity, np.zeros(merits.shape, bool)).path.tolist() == expected


def test_doubling_masks_is_stretching_them(rng):
    masks = rng.normal(size=(3, 7, 5)).astype(np.float32)
    assert np.allclose(_doubled(masks), [stretched(mask, (14, 10)) for mask in masks], atol=1e-6)
