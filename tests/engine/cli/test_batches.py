"""Resuming, worker processes and a cluster. Each must give what one plain run gives."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from embr_engine.base import workers
from embr_engine.base.errors import EmbrError
from embr_engine.folder.report import JOURNAL_NAME, Journal
from embr_engine.tasks.masks.batch import MaskJob

SEGMENT = "segment set/images --scribbles set/scribbles --superpixels 100 --candidates 4"


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.fixture
def solved(monkeypatch):
    """Counts the photos that this process solves."""
    calls, solve = [], MaskJob.solve
    monkeypatch.setattr(MaskJob, "solve", lambda *given: calls.append(1) or solve(*given))
    return calls


def after_each_result(monkeypatch, action):
    add, count = Journal.add, iter(range(1, 1000))
    monkeypatch.setattr(Journal, "add", lambda *given: (add(*given), action(next(count))))


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_batch_goes_on_where_it_stopped(
    run, scribble_set, solved, monkeypatch, is_killed
):
    def interrupt(count):
        if count == 2:
            shutil.copytree("out", "killed")  # all that SIGKILL would leave
            raise KeyboardInterrupt

    scribble_set(3)
    run(f"{SEGMENT} -o whole")
    with monkeypatch.context() as patch:
        after_each_result(patch, interrupt)
        assert run(f"{SEGMENT} -o out")[0] != 0
    with Path("killed", JOURNAL_NAME).open("ab") as journal:
        journal.write(b'\n["cut sh')
    out = "killed" if is_killed else "out"
    solved.clear()
    status, _, said = run(f"{SEGMENT} -o {out}")
    assert status == 0 and "Keeping 2 masks" in said and len(solved) == 1
    assert files_in(out) == files_in("whole") and not Path(out, JOURNAL_NAME).exists()


@pytest.mark.parametrize(
    ("change", "flags", "redone"),
    [
        (lambda: None, "", 0),
        (lambda: None, "--temperature 7", 2),
        (lambda: None, "--edge-weight 2", 2),
        (partial(shutil.copy, "set/images/00.png", "set/images/01.png"), "", 1),
        (Path("out/00.png").unlink, "", 1),
        (Path("out/report.json").unlink, "", 2),
    ],
)
def test_a_result_is_kept_only_if_all_that_made_it_is_the_same(
    run, scribble_set, solved, change, flags, redone
):
    scribble_set(2)
    run(f"{SEGMENT} -o out")
    change()
    assert run(f"{SEGMENT} -o out {flags}")[0] == 0 and len(solved) == 2 + redone


def test_worker_processes_give_the_same_files(run, scribble_set):
    scribble_set(3)
    Path("set/images/01.png").write_text("no picture")
    assert [run(f"{SEGMENT} -o {jobs} --jobs {jobs}")[0] for jobs in (1, 2)] == [1, 1]
    assert files_in("1") == files_in("2") and len(files_in("1")) == 3


def test_a_job_that_kills_its_worker_fails_alone(monkeypatch):
    monkeypatch.setattr(workers, "_ATTEMPTS", 2)
    jobs = partial(os._exit, 9), partial(abs, -1), partial(abs, -2)
    items = [lambda compute, job=job: compute(job) for job in jobs]
    outcomes = dict(workers.Workers(jobs=2).attempt(items))
    assert isinstance(outcomes.pop(0), EmbrError) and outcomes == {1: 1, 2: 2}


@pytest.mark.parametrize(
    ("items", "deep", "processes"), [(3, False, 0), (20, False, 5), (99, False, 8), (99, True, 2)]
)
def test_by_default_processes_are_started_as_far_as_they_pay_and_fit(
    monkeypatch, items, deep, processes
):
    monkeypatch.setattr(workers, "core_count", lambda: 8)
    room = (lambda: 2) if deep else None
    assert workers.Workers(jobs=None, room=room)._process_count(items) == processes


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback, and two worker processes by name."""
    distributed = pytest.importorskip("distributed")
    flags = "--no-nanny --nthreads 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0 --name"
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **addresses) as local:
        command = sys.executable, "-m", "dask", "worker", local.scheduler_address, *flags.split()
        (tmp_path / "elsewhere").mkdir()  # where the batch's paths mean nothing
        started = {name: subprocess.Popen([*command, name], cwd="elsewhere") for name in "ab"}
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler, started
        finally:
            for process in started.values():
                process.kill()
                process.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="it holds a worker with SIGSTOP")
def test_a_cluster_that_loses_a_worker_gives_the_serial_results(
    run, scribble_set, cluster, monkeypatch
):
    (scheduler, processes), lost = cluster, []

    def kill_the_busier(count):
        if count == 1:
            for process in processes.values():
                process.send_signal(signal.SIGSTOP)
            victim = max(scheduler.workers.values(), key=lambda worker: len(worker.processing))
            lost.append(len(victim.processing))
            processes[victim.name].kill()
            for process in processes.values():
                process.send_signal(signal.SIGCONT)

    scribble_set(12)
    assert run(f"{SEGMENT} -o serial --jobs 1")[0] == 0
    after_each_result(monkeypatch, kill_the_busier)
    assert run(f"{SEGMENT} -o cluster --scheduler {scheduler.address}")[0] == 0
    assert lost[0] > 0 and len(scheduler.workers) == 1
    assert files_in("cluster") == files_in("serial")

    tune, tables = "tune segment set --limit 5 --superpixels 100 --candidates 4 --lambda 0.1", []
    for name, flag in (("here", "--jobs 1"), ("there", f"--scheduler {scheduler.address}")):
        monkeypatch.setenv("EMBR_CACHE", name)
        tables.append(run(f"{tune} -o {name}.json {flag}")[:2])
    assert tables[0] == tables[1] and tables[0][0] == 0


def test_a_scheduler_that_does_not_answer_is_named(run, scribble_set, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("embr_engine.base.workers.CONNECT_SECONDS", 0.2)
    scribble_set(1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        status, _, said = run(f"{SEGMENT} -o out --scheduler {address}")
    assert status == 1 and f"No Dask scheduler answers at {address}" in said


def test_without_the_extra_the_scheduler_flag_gives_the_install_command(run, monkeypatch):
    monkeypatch.setattr("embr_engine.base.workers.find_spec", lambda name: None)
    assert 'pip install ".[cluster]"' in run(f"{SEGMENT} -o out --scheduler unused")[2]
