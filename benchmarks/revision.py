"""Which source a benchmark measures, as git knows it."""

import ast
import subprocess
from collections.abc import Iterator
from pathlib import Path

from embr_engine.base.errors import EmbrError

SOURCE = "embr_engine", "resources", "pyproject.toml", ":!*.md"
# Only these packages of benchmarks open the window. The soak borrows a stand-in from the tests.
MORE_SOURCE = {"window": ["embr_gui"], "soak": ["embr_gui", "tests/engine/tracking/toy_sam.py"]}


def head(root: Path) -> str:
    found = _git(root, "rev-parse", "--short", "HEAD")
    if found.returncode:
        raise EmbrError(f"The run needs a clone, to name its commit. {found.stderr.strip()}")
    return found.stdout.strip()


def is_unchanged(root: Path, module: str, commit: str | None) -> bool:
    """Whether all that this benchmark may run is, in the working tree, as in that commit."""
    if commit is None:
        return False
    paths = [*SOURCE, *(path.relative_to(root).as_posix() for path in _own_files(root, module))]
    paths += MORE_SOURCE.get(module.split(".")[0], [])
    new_files = _git(root, "ls-files", "--others", "--exclude-standard", "--", *paths).stdout
    return not new_files and _git(root, "diff", "--quiet", commit, "--", *paths).returncode == 0


def _own_files(root: Path, module: str) -> set[Path]:
    """Its file, and those of the benchmarks' modules that it imports, at any depth."""
    files, names = set[Path](), [f"benchmarks.{module}.__main__"]
    while names:
        parts = names.pop().split(".")
        for place in (root.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)):
            for path in {place / "__init__.py", place.with_suffix(".py")} - files:
                if path.is_file():
                    files.add(path)
                    names += [name for name in _imports(path) if name.startswith("benchmarks.")]
    return files


def _imports(path: Path) -> Iterator[str]:
    """Each name in full, as it may be that of a module."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


def _git(root: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
