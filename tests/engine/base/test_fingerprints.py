import pytest

from embr_engine.base import fingerprints
from embr_engine.tasks.masks.task import MASKS


@pytest.mark.parametrize("network", ["scribble_boundary", "paste_ranker"])
def test_a_retrained_network_makes_earlier_results_stale(network, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "files", lambda package: tmp_path)
    monkeypatch.setattr(fingerprints, "of_engine", fingerprints.of_engine.__wrapped__)
    (tmp_path / "models").mkdir()
    found = []
    for weights in (b"old", b"old", b"new"):
        (tmp_path / "models" / f"{network}.npz").write_bytes(weights)
        found.append(MASKS.default_model.fingerprint())
    assert found[0] == found[1] != found[2]
