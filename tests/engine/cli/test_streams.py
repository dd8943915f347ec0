"""What the commands print, where."""

import io
import os
import subprocess
import sys

import pytest

from embr_engine.base.streams import prepare_streams


def run(module, *arguments):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        capture_output=True,
        encoding="cp1252",
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": os.pathsep.join(sys.path)},
    )


def test_help_reaches_a_cp1252_pipe():
    done = run("embr_engine", "tune", "--help")
    assert done.returncode == 0 and "\\u03bb" in done.stdout


def test_a_pipe_gets_utf_8_unless_an_encoding_was_asked_for(monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "stderr", None)
    prepare_streams()
    print("λ 写真 \udcff", end="", flush=True)
    assert pipe.buffer.getvalue().decode() == "λ 写真 \\udcff"


@pytest.mark.parametrize("command", ["pose", "segment"])
def test_pictures_that_cannot_be_read_are_listed_once(tmp_path, command):
    names = ["a.CR2", "b.psd", "c.dcm", "d.svg", "e.gif", "f.nii.gz"]
    for name in [*names, "._a.CR2", "notes.txt"]:
        (tmp_path / name).touch()
    scribbles = ["--scribbles", tmp_path] if command == "segment" else []
    done = run("embr_engine", command, tmp_path, *scribbles, "-o", tmp_path / "out")
    assert done.returncode == 1 and "notes.txt" not in done.stderr
    assert [done.stderr.count(name) for name in names] == [1] * len(names)
