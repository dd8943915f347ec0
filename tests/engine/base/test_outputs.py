"""Only a file that EMBR wrote, and that nobody has changed since, is replaced or removed."""

import subprocess
import sys
from pathlib import Path

import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import open_atomically, sweep_temporary_files, write_atomically
from embr_engine.base.outputs import RECORD_NAME, OutputConflictError, Outputs, output_file

RECORD_VERSION_1 = (
    '\n{"version": 1, "file": "b", "job": "export", "sha256": '
    '["3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d"]}'
)


def write(folder, job="export", **contents):
    with Outputs(folder, job, [folder / name for name in contents]) as outputs:
        for name, content in contents.items():
            write_atomically(folder / name, content)
        return outputs.remove_stale()


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_strangers_file_stops_everything_and_leaves_no_trace(tmp_path):
    (tmp_path / "b").write_bytes(b"mine")
    with pytest.raises(OutputConflictError, match=r"b is not recorded.*earlier EMBR"):
        write(tmp_path, a=b"1", b=b"2")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_our_file_is_replaced_until_somebody_changes_it(tmp_path):
    write(tmp_path, a=b"1")
    write(tmp_path, a=b"2")
    (tmp_path / "a").write_bytes(b"1")
    with pytest.raises(OutputConflictError, match="a was changed"):
        write(tmp_path, a=b"3")
    assert files_in(tmp_path) == {"a": b"1"}


def test_a_change_during_the_work_is_seen(tmp_path):
    write(tmp_path, a=b"1")
    with Outputs(tmp_path, "export", [path := tmp_path / "a"]):
        path.write_bytes(b"retouched")
        with pytest.raises(OutputConflictError):
            write_atomically(path, b"2")
    assert files_in(tmp_path) == {"a": b"retouched"} and not list(tmp_path.glob("*.tmp"))


def test_only_unchanged_stale_files_of_the_same_job_go(tmp_path):
    write(tmp_path, "segment", mask=b"0")
    write(tmp_path, a=b"1", b=b"2", c=b"3")
    (tmp_path / "c").write_bytes(b"edited")
    assert write(tmp_path, a=b"1") == [tmp_path / "c"]
    assert files_in(tmp_path) == {"mask": b"0", "a": b"1", "c": b"edited"}
    with pytest.raises(OutputConflictError, match="mask is a result of `embr segment`"):
        write(tmp_path, mask=b"4")


def test_the_very_bytes_are_no_conflict_and_stay_their_owners(tmp_path):
    (path := tmp_path / "a").write_bytes(b"same")
    with Outputs(tmp_path, "export", [path], known={path: b"same"}):
        write_atomically(path, b"same")
    write(tmp_path, b=b"1")
    assert path.read_bytes() == b"same"


def test_an_empty_file_that_is_named_outright_may_be_filled(tmp_path):
    (path := tmp_path / "a").touch()
    with pytest.raises(OutputConflictError):
        write(tmp_path, a=b"1")
    with output_file(path, "tune"):
        write_atomically(path, b"1")
    assert path.read_bytes() == b"1"


KILLED_RUN = """
import os, sys
from pathlib import Path
from embr_engine.base.files import write_atomically
from embr_engine.base.outputs import Outputs
path, replace = Path(sys.argv[1]), Path.replace
Path.replace = lambda *paths: (sys.argv[2] == "after" and replace(*paths), os._exit(9))
with Outputs(path.parent, "export", [path]):
    write_atomically(path, b"2")
"""


@pytest.mark.parametrize(("moment", "left"), [("before", b"1"), ("after", b"2")])
def test_a_kill_around_the_replacing_blocks_no_later_run(tmp_path, moment, left):
    write(tmp_path, a=b"1")
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path / "a", moment])
    assert killed.returncode == 9 and files_in(tmp_path) == {"a": left}
    write(tmp_path, a=b"3")
    assert files_in(tmp_path) == {"a": b"3"}
    assert sys.platform == "win32" or not list(tmp_path.glob(".embr-*.tmp"))


@pytest.mark.skipif(sys.platform == "win32", reason="there, a file must be a minute old")
def test_any_write_sweeps_what_the_dead_left_and_spares_the_living(tmp_path):
    (dead := tmp_path / ".embr-0123456789abcdef.tmp").touch()
    with open_atomically(tmp_path / "a") as file:
        assert not dead.exists()
        sweep_temporary_files(tmp_path)
        file.write(b"1")
    assert files_in(tmp_path) == {"a": b"1"}


def test_a_second_run_is_refused_but_a_single_file_is_recorded_meanwhile(tmp_path):
    with Outputs(tmp_path, "export", [tmp_path / "a"]):
        write_atomically(tmp_path / "a", b"1")
        with pytest.raises(EmbrError, match="Another EMBR is writing"):
            write(tmp_path, b=b"2")
        with output_file(tmp_path / "model", "tune"):
            write_atomically(tmp_path / "model", b"3")
    write(tmp_path, a=b"4")
    write(tmp_path, "tune", model=b"5")
    assert files_in(tmp_path) == {"a": b"4", "model": b"5"}


def test_a_version_1_record_is_read_past_its_damaged_lines(tmp_path):
    (folder := tmp_path / "out").mkdir()
    for path in (tmp_path / "b", folder / "b"):
        path.write_bytes(b"b")
    outside = RECORD_VERSION_1.replace('"b"', '"../b"')
    (folder / RECORD_NAME).write_text(f'[1]{outside}{RECORD_VERSION_1}\n{{"cut sh')
    write(folder, a=b"1")
    assert files_in(folder) == {"a": b"1"} and Path(tmp_path, "b").exists()
    (folder / RECORD_NAME).write_text('{"version": 2}')
    with pytest.raises(EmbrError, match="newer EMBR"):
        write(folder, c=b"1")
