"""Commands destroy nothing: no stranger's file, no edited result, and no earlier run's entry."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from embr_engine.tasks.masks import batch

FLAGS = "--scribbles set/scribbles --superpixels 100 --candidates 4 --jobs 1"


@pytest.fixture(autouse=True)
def photos(scribble_set):
    scribble_set(5)


def segment_one(run, name, flags="", folder="set/images"):
    strokes = FLAGS.replace("set/scribbles", f"set/scribbles/{name}.png")
    return run(f"segment {folder}/{name}.png {strokes} -o out {flags}")


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_hand_made_masks_are_not_overwritten(run):
    before = files_in("set/masks")
    status, _, said = run(f"segment set/images {FLAGS} -o set/masks")
    assert status == 1 and "02.png is not recorded" in said and files_in("set/masks") == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"segment set/images {FLAGS} -o out", "01.png"),
        (f"segment set/images {FLAGS} -o out", "report.json"),
        ("paste set/images/00.png --candidates 2 -o out", "00.png"),
        ("tune segment set --superpixels 100 --candidates 2 --lambda 0.1 -o out/p.json", "p.json"),
        ("evaluate segment set --superpixels 100 --candidates 2 --lambda 0.1 -o out", "cases.csv"),
    ],
)
def test_an_edited_result_stops_the_next_run(run, command, name):
    assert run(command)[0] == 0
    with Path("out", name).open("ab") as file:
        file.write(b"\n")
    before = files_in("out")
    status, _, said = run(command)
    assert status == 1 and f"{name} was changed" in said and files_in("out") == before
    Path("out", name).unlink()
    assert run(command)[0] == 0


def test_a_second_run_keeps_the_first_runs_entries_with_their_settings(run, report_in):
    segment_one(run, "01", "--temperature 7")
    (first,), settings = report_in("out")["images"], report_in("out")["settings"]
    assert "also keeps 1 mask" in segment_one(run, "00", "--temperature 3")[2]
    new, old = report_in("out")["images"]
    assert report_in("out")["settings"]["temperature"] == 3 and "settings" not in new
    assert old == first | {"settings": settings}

    assert "Keeping 1 mask" in segment_one(run, "01", "--temperature 7")[2]
    other, again = report_in("out")["images"]
    assert again == first and other["settings"]["temperature"] == 3

    Path("out/00.png").unlink()
    segment_one(run, "02")
    assert [entry["file"] for entry in report_in("out")["images"]] == ["01.png", "02.png"]


def test_an_entry_does_not_outlive_the_mask_that_it_describes(run, report_in, monkeypatch):
    def save_another_and_stop(path, mask):
        save(path, ~mask)
        raise KeyboardInterrupt

    save = batch.save_mask
    segment_one(run, "00")
    with monkeypatch.context() as patch:
        patch.setattr(batch, "save_mask", save_another_and_stop)
        segment_one(run, "00", "--temperature 7")
    segment_one(run, "01")
    assert [entry["file"] for entry in report_in("out")["images"]] == ["01.png"]


def test_another_photo_of_the_same_name_is_refused_and_a_moved_one_is_not(run):
    segment_one(run, "00")
    shutil.copytree("set/images", "moved")
    assert "Keeping 1 mask" in segment_one(run, "00", folder="moved")[2]
    shutil.copy("set/images/01.png", "set/images/00.png")
    before = files_in("out")
    status, _, said = segment_one(run, "00")
    assert status == 1 and "another photo of the same name" in said and files_in("out") == before


def test_a_full_disk_is_reported_once(run, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    status, _, said = run(f"segment set/images {FLAGS} -o out")
    assert status == 1 and said.count("No space left") == 1


def test_a_renamed_photo_loses_its_old_mask_but_a_copied_one_does_not(run, report_in):
    segment_one(run, "00")
    segment_one(run, "01")
    for folder in ("images", "scribbles"):
        Path("set", folder, "00.png").rename(f"set/{folder}/new.png")
        shutil.copy(f"set/{folder}/01.png", f"set/{folder}/copy.png")
    assert segment_one(run, "new")[0] == segment_one(run, "copy")[0] == 0
    names = ["01.png", "copy.png", "new.png"]
    assert [entry["file"] for entry in report_in("out")["images"]] == names
    assert sorted(path.name for path in Path("out").glob("*.png")) == names
