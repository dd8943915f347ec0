"""``python -m benchmarks`` on a page and benchmarks of the test's own."""

import pytest

from benchmarks import __main__ as runner
from benchmarks.hardware import describe_machine

SCRIPTS = {
    "__init__": "",
    "echo": "import sys; print('busy', file=sys.stderr); print('\\n| λ |', *sys.argv[1:], '|')",
    "broken": "print('| half a table |'); raise SystemExit(3)",
    "silent": "",
    "peek": "print('|', 'old one' in open('page.md', encoding='utf-8').read(), '|')",
}


def block(command, content):
    return f"Before {command}.\n\n<!-- benchmark: {command} -->\n{content}\n<!-- end -->\n\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "benchmarks").mkdir()
    for name, source in SCRIPTS.items():
        (tmp_path / "benchmarks" / f"{name}.py").write_text(source, "utf-8")
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    page = tmp_path / "page.md"

    def run(text, *arguments):
        page.write_bytes(text.encode())
        try:
            runner.main(["--page", str(page), *arguments])
        except SystemExit as stop:
            return page.read_text("utf-8"), stop.code
        return page.read_text("utf-8"), None

    return run


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_blocks_are_filled_and_prose_is_kept(run, line_end):
    text = block("echo 'a b' \\\\1", "old") + "The end.\n"
    page, failure = run(text.replace("\n", line_end))
    assert failure is None
    before, table, note, after, end = page.rsplit("\n\n", 4)
    assert before == text.split("\nold")[0]
    assert table == "| λ | a b \\1 |"
    assert describe_machine() in note
    assert (after, end) == ("<!-- end -->", "The end.\n")
    assert run(page)[0] == page


def test_only_another_machine_than_the_page_states_is_named(run):
    here, text = describe_machine(), block("echo", "old")
    assert "<sub>`echo`</sub>" in run(f"Here the machine is: {here}.\n{text}")[0]
    assert f"<sub>`echo` on {here}</sub>" in run(f"Here the machine is: a Z80.\n{text}")[0]


def test_a_failure_keeps_its_block_and_the_rest_are_saved_as_they_finish(run):
    kept = block("broken", "old two") + block("silent", "old three")
    page, failure = run(block("echo", "old one") + kept + block("peek", ""))
    assert kept in page
    assert "| False |" in page
    assert "broken: it ended with status 3" in failure
    assert "silent: it printed something other" in failure


def test_names_choose_by_whole_words(run, capsys):
    text = block("echo a", "old") + block("echo ab", "old") + block("peek", "old")
    assert run(text, "--list", "echo") == (text, None)
    assert capsys.readouterr().out == "echo a\necho ab\n"
    assert run(text, "echo a")[0].endswith(block("echo ab", "old") + block("peek", "old"))
    assert run(text, "peek", "ech") == (text, "Error: No page has the benchmark 'ech'. See --list.")


@pytest.mark.parametrize("stray", ["<!-- benchmark: peek -->\n", "<!-- end -->\n"])
def test_a_lone_marker_never_swallows_prose(run, stray):
    text = f"Title\n{stray}" + block("echo", "old")
    page, failure = run(text)
    assert page == text
    assert "line 2" in failure


def test_each_block_of_the_docs_names_a_benchmark():
    blocks = runner.choose(sorted((runner.ROOT / "docs").rglob("*.md")), [])
    assert blocks
    for _, command in blocks:
        path = runner.ROOT.joinpath("benchmarks", *command.split()[0].split("."))
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), command
