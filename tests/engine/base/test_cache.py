import os

import numpy as np
import pytest

from embr_engine.base.cache import cache_folder, cache_key, cached, recall, remember
from embr_engine.base.errors import EmbrError


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path))


def test_a_key_tells_content_shape_and_type_apart():
    zeros = np.zeros(4000, np.uint8)
    changed = zeros.copy()
    changed[2000] = 1
    arrays = zeros, changed, zeros.reshape(2, -1), zeros.view(np.int8)
    assert len({cache_key(array) for array in arrays}) == 4
    assert cache_key(changed[::2]) == cache_key(changed[::2].copy())


def test_a_damaged_entry_is_computed_again():
    assert cached("key", lambda: {"a": np.arange(3)})["a"].tolist() == [0, 1, 2]
    assert cached("key", pytest.fail)["a"].tolist() == [0, 1, 2]
    path = cache_folder() / "key.npz"
    path.write_bytes(path.read_bytes()[:100])
    assert cached("key", lambda: {"a": np.arange(1)})["a"].tolist() == [0]


def test_the_cache_keeps_within_its_limit_by_dropping_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("EMBR_CACHE_GB", "0.00035")
    for age, key in enumerate("abc"):
        remember(key, {"values": np.zeros(100_000, np.uint8)})
        os.utime(cache_folder() / f"{key}.npz", (age, age))
    recall("a")
    remember("d", {"values": np.zeros(100_000, np.uint8)})
    assert sorted(path.stem for path in cache_folder().iterdir()) == ["a", "c", "d"]


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "arrays").write_text("in the way")
    assert cached("key", lambda: {"a": np.ones(1)})["a"] == 1


def test_a_limit_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("EMBR_CACHE_GB", "lots")
    with pytest.raises(EmbrError, match="EMBR_CACHE_GB"):
        remember("key", {})
