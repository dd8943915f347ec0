from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from embr_engine.imaging.superpixels import find_superpixels
from embr_engine.tasks.masks.photo_features import Geodesics


def test_paths_give_their_memory_back_on_another_thread():
    """The window makes them on a worker. SciPy's sparse LU lost megabytes at each photo there."""
    superpixels = find_superpixels(np.full((150, 200, 3), 90, np.uint8), 2500)
    boundaries, resident = np.zeros(len(superpixels.regions.lengths)), []
    with ThreadPoolExecutor(1) as worker:
        for _ in range(25):
            made = worker.submit(Geodesics, superpixels, boundaries)
            made.result()
            resident.append(psutil.Process().memory_info().rss)
    assert resident[-1] - resident[4] < 25e6
