import json
import os
import subprocess
import sys

import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's memory cap")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from embr_engine.cli.main import main
try:
    main()
finally:
    assert "PySide6" not in sys.modules
"""


@pytest.fixture
def embr(tmp_path):
    """Runs the command under a 2 GB cap, and returns its exit status and stderr."""

    def run(*arguments):
        settings = {"XDG_CONFIG_HOME": str(tmp_path / "config"), "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [sys.executable, "-c", CAPPED, *arguments],
            capture_output=True,
            text=True,
            env=os.environ | settings,
            cwd=tmp_path,
        )
        assert "Traceback" not in done.stderr and not done.stdout
        return done.returncode, done.stderr

    return run


def test_a_batch_goes_past_a_bad_file_and_remembers_another_place(embr, make_photos, tmp_path):
    folder = make_photos("[red]a.jpg", "b.jpg")
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks" / "[red]a.png").write_text("not an image")
    Image.new("L", (40, 30), 255).save(tmp_path / "masks" / "b.png")

    status, errors = embr("import", "photos", "--from", "masks", "--annotations", "elsewhere")
    assert status == 1 and "Imported 1 object on 1 photo" in errors
    assert "[red]a.png is damaged" in errors.splitlines()[-1]
    assert not (folder / "embr-annotations").exists()

    assert embr("export", "photos", "--format", "COCO", "-o", "out")[0] == 0
    (annotation,) = json.loads((tmp_path / "out" / "instances.json").read_text())["annotations"]
    assert annotation["area"] == 1200


def test_refusals_are_messages(embr, make_photos, tmp_path):
    make_photos("a.jpg")
    with (tmp_path / "giant.json").open("wb") as file:
        file.truncate(3 * 10**9)
    for arguments, message in [
        (("import", "photos", "--from", "giant.json"), "past the limit of 600 MB"),
        (("import", "photos", "--from", "photos/a.jpg"), "nothing to import"),
        (("export", "photos", "-o", "out"), "no annotated photos"),
    ]:
        status, errors = embr(*arguments)
        assert status == 1 and message in errors
