"""What an installed copy holds, and what the README and the package promise."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
SHIPPED = {"embr_engine": "embr_engine", "embr_gui": "embr_gui", "resources": "embr_resources"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    return next((copy / "dist").glob("embr-*.whl"))


def test_the_wheel_holds_every_module_and_resource(wheel):
    expected = {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, package in SHIPPED.items()
        for path in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_readme_example_runs_from_the_wheel(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    photo, strokes = np.zeros((2, 40, 40), np.uint8)
    photo[8:32, 8:32], strokes[20, 15:25], strokes[2, 5:35] = 200, 1, 2
    Image.fromarray(photo).save(tmp_path / "photo.jpg")
    Image.fromarray(strokes).save(tmp_path / "strokes.png")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    example += "import embr_resources; assert 'site' in embr_resources.__file__"
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, env=settings, check=True)
    assert np.array_equal(np.array(Image.open(tmp_path / "mask.png")) > 0, photo > 0)
