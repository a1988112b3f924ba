"""The code blocks and examples of each released manual, read from git history, still run."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual import run_code_blocks

RELEASES = ["89d5575"]


def run_git(*arguments):
    """Return the output of git, which is empty in a tree without that history."""
    command = ["git", "-C", Path(__file__).parents[2], *arguments]
    try:
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    except FileNotFoundError:
        return ""


def list_released_files(suffix, *paths):
    return [
        f"{release}:{name}"
        for release in RELEASES
        for name in run_git("ls-tree", "--name-only", release, *paths).split()
        if name.endswith(suffix)
    ]


@pytest.mark.parametrize("page", list_released_files(".md", "README.md", "docs/"))
def test_released_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_code_blocks(run_git("show", page), page)


@pytest.mark.parametrize("script", list_released_files(".py", "examples/"))
def test_released_example_runs(script, tmp_path):
    (tmp_path / "example.py").write_text(run_git("show", script), encoding="utf-8")
    output = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path)
    assert output or list((tmp_path / "output").iterdir())
