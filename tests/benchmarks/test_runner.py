"""``python -m benchmarks`` in a clone with pages and benchmarks of the test's own."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import __main__ as runner
from benchmarks import runs
from benchmarks.blocks import blocks_in, blocks_of_docs
from benchmarks.hardware import describe_machine
from benchmarks.headline import headline
from benchmarks.revision import is_unchanged

ROOT = runner.ROOT
PARTNER = """
import os, pathlib, sys, time
pathlib.Path(sys.argv[1]).touch()
for _ in range(2000):
    if pathlib.Path(sys.argv[2]).exists():
        print('| threads:', os.environ.get('OMP_NUM_THREADS'), '|')
        break
    time.sleep(0.01)
"""
SCRIPTS = {
    "__init__": "",
    "echo": "import sys; print('busy', file=sys.stderr); print('\\n| λ |', *sys.argv[1:], '|')",
    "broken": "print('| half a table |'); raise SystemExit('no photos')",
    "silent": "",
    "peek": "print('|', 'old one' in open('docs/page.md', encoding='utf-8').read(), '|')",
    "scores": "print('| set | IoU | IoU, all |\\n|---|---|---|')\n"
    "print('| a (9) | **1,200.5** (3) | −3% |\\n| a, b | none | 7 |')",
    "stuck": "import subprocess as s, time; c = s.Popen(['sleep', '60'])\n"
    "open('pid', 'w').write(str(c.pid)); time.sleep(60)",
    "window/echo": "print('| shown |')",
    "accuracy/one": PARTNER,
    "accuracy/two": PARTNER,
}


def block(command, content):
    return f"Before {command}.\n\n<!-- benchmark: {command} -->\n{content}\n<!-- end -->\n\n"


class Clone:
    def __init__(self, root, monkeypatch):
        self.root, self.page, self._monkeypatch = root, root / "docs" / "page.md", monkeypatch
        for name, source in SCRIPTS.items():
            self.write(f"benchmarks/{name}.py", source)
        self.write("README.md", "")
        self.write(".gitignore", "__pycache__")
        self.git("init")
        self.commit()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def git(self, *arguments):
        who = "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
        return subprocess.check_output(["git", *who, *arguments], cwd=self.root, text=True).strip()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "Change")

    def run(self, text, *arguments):
        """The page afterwards, and the failure. Without a text, the page stays as it is."""
        if text:
            self.write("docs/page.md", text)
        self._monkeypatch.setattr(sys, "argv", ["benchmarks", *arguments])
        try:
            runner.main()
        except SystemExit as stop:
            return self.page.read_text("utf-8"), stop.code
        return self.page.read_text("utf-8"), None


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    monkeypatch.setattr(runs, "core_count", lambda: 2)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return Clone(tmp_path, monkeypatch)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_blocks_are_filled_and_prose_is_kept(clone, line_end):
    text = block("echo 'a b' \\\\1", "old") + "The end.\n"
    page, failure = clone.run(text.replace("\n", line_end))
    assert failure is None
    before, table, note, after, end = page.rsplit("\n\n", 4)
    assert before == text.split("\nold")[0]
    assert table == "| λ | a b \\1 |"
    commit, machine = clone.git("rev-parse", "--short", "HEAD"), re.escape(describe_machine())
    assert re.search(rf"` at {commit}, in \d+ s, on {machine}</sub>", note)
    assert (after, end) == ("<!-- end -->", "The end.\n")


def test_only_a_change_to_its_source_outdates_a_block(clone, capsys):
    def outdated():
        capsys.readouterr()
        clone.run("", "--list")
        return re.findall(r"^outdated .* (\S+)$", capsys.readouterr().out, re.MULTILINE)

    clone.run(block("echo", "old") + block("window.echo", "old"))
    clone.write("resources/card.md", "Words.")
    clone.commit()
    assert outdated() == []
    clone.write("embr_gui/new.py", "")
    assert outdated() == ["window.echo"]
    page, _ = clone.run("")
    assert capsys.readouterr().err == "Started window.echo\n"
    assert page.count("with changes") == 1
    clone.commit()
    assert outdated() == ["window.echo"]
    clone.write("benchmarks/silent.py", "pass")
    assert outdated() == ["window.echo"]
    clone.write("embr_engine/new.py", "")
    assert outdated() == ["echo", "window.echo"]


@pytest.mark.parametrize(
    "line",
    [
        "import benchmarks.middle",
        "from benchmarks import middle",
        "from benchmarks.middle import x",
    ],
)
@pytest.mark.parametrize("name", ["whole", "whole/__main__"])
def test_a_change_to_what_a_benchmark_imports_outdates_it(clone, name, line):
    clone.write(f"benchmarks/{name}.py", line)
    clone.write("benchmarks/middle.py", "def x(): from benchmarks.silent import y")
    clone.commit()
    clone.write("benchmarks/echo.py", "pass")
    assert is_unchanged(clone.root, "whole", "HEAD")
    clone.write("benchmarks/silent.py", "pass")
    assert not is_unchanged(clone.root, "whole", "HEAD")


def test_the_list_adds_up_the_times_in_the_notes(clone, capsys):
    notes = {
        "accuracy.one": "<sub>`accuracy.one`: earlier figures. A run takes about 10 min.</sub>",
        "accuracy.two": "<sub>`accuracy.two` at 0000000, in 10 min, on a Z80</sub>",
        "accuracy.two speed": "<sub>`accuracy.two speed` at 0000000, in 120 s, on a Z80</sub>",
    }
    text = "".join(block(*each) for each in notes.items())
    assert clone.run(text, "--list") == (text, None)
    assert capsys.readouterr().out.endswith("3 of 3 to run, in about 12 min.\n")


def test_accuracy_runs_side_by_side_on_one_thread_and_times_alone_on_all(clone, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    commands = "accuracy.one c c speed", "accuracy.one a b", "accuracy.two b a"
    beside, start = {}, runs.Run.__init__

    def note_company(run, root, block):
        beside[block.command] = sum(each.process.poll() is None for each in started)
        start(run, root, block)
        started.append(run)

    started = []
    monkeypatch.setattr(runs.Run, "__init__", note_company)
    page, failure = clone.run("".join(block(command, "") for command in commands))
    assert failure is None
    assert re.findall(r"threads: (\w+)", page) == ["None", "1", "1"]
    assert [beside[command] for command in commands] == [0, 0, 1]


def test_the_soak_shares_the_machine_but_the_kills_do_not(clone):
    clone.write("docs/page.md", block("soak --seed 1", "") + block("soak.killed_window", ""))
    assert [runs.is_timed(each) for each in blocks_in(clone.page)] == [False, True]


def test_a_failure_keeps_its_block_and_the_rest_are_saved_as_they_finish(clone):
    kept = block("broken", "old two") + block("silent", "old three")
    page, failure = clone.run(block("echo", "old one") + kept + block("peek", ""))
    assert kept in page
    assert "| False |" in page
    assert "broken: it ended with status 1\n    no photos" in failure
    assert "silent: it printed something other" in failure


@pytest.mark.skipif(sys.platform != "linux", reason="It looks for the process in /proc.")
def test_a_stopped_run_leaves_no_process_and_keeps_what_it_finished(clone):
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def has_ended():
        try:
            return ") Z " in Path("/proc", pid.read_text(), "stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    clone.write("docs/page.md", block("echo", "old one") + block("stuck", "old two"))
    program = "import benchmarks.__main__ as m, os; m.ROOT = m.Path(os.environ['CLONE']); m.main()"
    settings, pid = os.environ | {"CLONE": str(clone.root)}, clone.root / "pid"
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, env=settings) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        process.terminate()
    wait_until(has_ended)
    assert [bool(each.commit) for each in blocks_in(clone.page)] == [True, False]


def test_names_choose_by_whole_words(clone):
    others = block("echo ab", "old") + block("peek", "old")
    text = block("echo a", "old") + block("window.echo", "old") + others
    page, _ = clone.run(text, "echo a", "window")
    assert page.endswith(others)
    assert page.count("old") == 2
    assert clone.run(text, "peek", "ech") == (
        text,
        "Error: No page has the benchmark 'ech'. See --list.",
    )


@pytest.mark.parametrize("stray", ["<!-- benchmark: peek -->\n", "<!-- end -->\n"])
def test_a_lone_marker_never_swallows_prose(clone, stray):
    text = f"Title\n{stray}" + block("echo", "old")
    page, failure = clone.run(text)
    assert page == text
    assert "line 2" in failure


def test_the_readme_quotes_the_new_figures(clone):
    clone.write("README.md", block("headline", "old"))
    clone.write("benchmarks/headline.md", "{scores | a ( | IoU} and {sc | a ( | IoU,}.\n")
    assert clone.run(block("scores", "old"))[1] is None
    assert blocks_in(clone.root / "README.md")[0].content == "1,200.5 and −3%."
    for quote in "scores | b | IoU", "scores | a | IoU, all", "scores | a, b | IoU":
        clone.write("benchmarks/headline.md", f"{{{quote}}}")
        assert "not one cell with a number" in clone.run("")[1]


def test_each_block_of_the_docs_names_a_benchmark_once():
    blocks = blocks_of_docs(ROOT)
    assert len({each.command for each in blocks}) == len(blocks) > 0
    for each in blocks:
        path = ROOT.joinpath("benchmarks", *each.module.split("."))
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), each.command


def test_the_readme_quotes_the_docs_as_they_are():
    quoted = [each.content for each in blocks_in(ROOT / "README.md")]
    assert quoted == [headline(ROOT)], "Run python -m benchmarks.headline"
