"""Every example, every code block of the manual, and the notebook run unmodified."""

import re
import runpy
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from docs.generate import fill_tables
from tests.manual import run_code_blocks

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def format_test_id(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=format_test_id)
def test_code_blocks_run(page):
    run_code_blocks(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.parametrize("page", PAGES, ids=format_test_id)
def test_links_resolve_and_settings_tables_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert fill_tables(text) == text, "run: python docs/generate.py"
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=format_test_id)
def test_example_prints_or_writes_its_result(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or list(Path("output").iterdir())


def test_notebook_stores_and_reproduces_an_image_per_cell():
    stored = nbformat.read(ROOT / "docs" / "tour.ipynb", as_version=4)
    executed = NotebookClient(nbformat.from_dict(stored), timeout=600).execute()
    for cell in [*stored.cells, *executed.cells]:
        assert cell.cell_type != "code" or "image/png" in cell.outputs[-1]["data"], cell.source
