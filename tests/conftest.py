import os
from pathlib import Path

import pytest
from hypothesis import settings

from embr_engine.networks.cues import DeepCues

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["EMBR_CUES"] = "classic"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the project (see docs/benchmarks.md)."""
    folder = Path(os.environ.get("EMBR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set EMBR_DATA to their folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def array_cache(tmp_path_factory):
    os.environ["EMBR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def default_device(monkeypatch):
    """Also undoes a choice that the test makes."""
    monkeypatch.setenv("EMBR_DEVICE", "")


@pytest.fixture(scope="session")
def deep_cues():
    """The real networks, which are downloaded at first use."""
    return DeepCues()
