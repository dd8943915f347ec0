"""Which source a benchmark measures, as git knows it."""

import subprocess
from pathlib import Path

from embr_engine.base.errors import EmbrError

SOURCE = "embr_engine", "embr_gui", "resources", "benchmarks", "pyproject.toml", ":!*.md"
# Only the benchmarks in these packages open the window.
WINDOW_PACKAGES = "window", "soak"


def head(root: Path) -> str:
    found = _git(root, "rev-parse", "--short", "HEAD")
    if found.returncode:
        raise EmbrError(f"The run needs a clone, to name its commit. {found.stderr.strip()}")
    return found.stdout.strip()


def is_unchanged(root: Path, module: str, commit: str | None) -> bool:
    """Whether all that this benchmark may run is, in the working tree, as in that commit."""
    if commit is None:
        return False
    paths = list(SOURCE)
    if module.split(".")[0] not in WINDOW_PACKAGES:
        paths += [":!embr_gui", *(f":!benchmarks/{name}" for name in WINDOW_PACKAGES)]
    new_files = _git(root, "ls-files", "--others", "--exclude-standard", "--", *paths).stdout
    return not new_files and _git(root, "diff", "--quiet", commit, "--", *paths).returncode == 0


def _git(root: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
