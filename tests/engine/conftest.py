import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    """Keeps tests away from the user's own remembered places."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_, **__: home / "config")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: home / "data")


@pytest.fixture
def make_photos(tmp_path):
    """Writes grey photos under these names, and returns their folder."""

    def make(*names, size=(40, 30), folder="photos"):
        for name in names:
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.full((*size[::-1], 3), 90, np.uint8)).save(path)
        return tmp_path / folder

    return make
