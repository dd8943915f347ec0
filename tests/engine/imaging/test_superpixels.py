"""The compiled steps against scikit-image and NumPy."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, segmentation
from skimage.color import rgb2lab

from embr_engine.imaging.slic import slic
from embr_engine.imaging.superpixels import COARSE_BLUR, FINE_BLUR, find_superpixels


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (50, 2), (37, 61), (90, 70)])
@pytest.mark.parametrize("count", [1, 7, 150, 5000])
def test_labels_are_those_of_scikit_image(shape, count):
    noise = 100 * np.random.default_rng(count).random((3, *shape), np.float32)
    blotches = 20 * ndimage.gaussian_filter(noise, 3, axes=(1, 2))
    for colours in noise, blotches, np.round(blotches / 50) * 50, np.zeros_like(noise):
        expected = segmentation.slic(
            colours,
            count,
            compactness=10 / (np.ptp(colours) or 1),
            max_num_iter=4,
            convert2lab=False,
            min_size_factor=0.25,
            start_label=0,
            channel_axis=0,
        )
        assert np.array_equal(slic(colours, count, 10), expected)


def test_each_superpixel_has_the_means_of_its_pixels():
    image = data.coffee()[::6, ::6]
    found = find_superpixels(image, 80)
    regions, lab = found.regions, np.moveaxis(rgb2lab(image), 2, 0)
    fine = ndimage.gaussian_filter(lab, FINE_BLUR, axes=(1, 2), truncate=3)
    coarse = ndimage.gaussian_filter(fine, COARSE_BLUR, axes=(1, 2), truncate=3)

    def differences(planes):
        return [
            ndimage.correlate1d(planes, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (1, 2)
        ]

    slopes = []
    for planes in fine, coarse:
        steepest = np.hypot(*differences(planes))
        slopes += [steepest[0], np.hypot(*steepest[1:])]
    down, across = (way[0] for way in differences(fine))
    diagonals = (across + down) / 2**0.5, (across - down) / 2**0.5
    energies = across, down, *diagonals, (lab - fine)[0], (fine - coarse)[0], *slopes[1:3]
    for measured, expected in (
        (found.colours, regions.means(fine)),
        (found.textures, np.log(regions.means(np.abs(energies)) + 0.3)),
        (found.places, regions.means(np.indices(down.shape)) / down.size**0.5),
        (found.edge_slopes.T, [regions.boundary_means(plane) for plane in slopes]),
    ):
        np.testing.assert_allclose(measured, expected, atol=1e-3)
