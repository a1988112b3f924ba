"""Sphinx configuration. The source directory is the repository root: see `make docs`."""

import inspect
import itertools
import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from docs.public_api import find_public_members, iterate_exports  # noqa: E402

project = html_title = "prodsys"
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/*.ipynb", "docs/reference/*", "gallery/README.md"]
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
myst_heading_anchors = 3
nb_execution_mode = "off"
suppress_warnings = ["misc.highlighting_failure"]


def write_api_reference(app):
    """Write one page of autodoc directives for each public module."""
    directory = ROOT / "docs" / "reference"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for module_name, exports in itertools.groupby(iterate_exports(), lambda export: export[0]):
        lines = [module_name, "=" * len(module_name), "", f".. currentmodule:: {module_name}"]
        for _, name, value in exports:
            is_class = inspect.isclass(value)
            lines += ["", f".. {'autoclass' if is_class else 'autofunction'}:: {name}"]
            if is_class and (members := find_public_members(value)):
                lines.append(f"   :members: {', '.join(members)}")
        (directory / f"{module_name}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def append_navigation(app, document_name, source):
    """Derive the site's navigation from the README's table of pages."""
    if document_name != root_doc:
        return
    rows = re.findall(r"^\| (\w[\w ]*) \|(.*)", source[0].partition("## Manual")[2], re.MULTILINE)
    sections = {caption: re.findall(r"\]\(([\w/-]+)\.\w+\)", links) for caption, links in rows}
    sections = {"Start": ["docs/tour", "gallery/README"], **sections}
    for caption, pages in (sections | {"API reference": ["docs/reference/*"]}).items():
        if pages:
            options = f":hidden:\n:glob:\n:caption: {caption}\n"
            source[0] += f"\n```{{toctree}}\n{options}\n" + "\n".join(pages) + "\n```\n"


def setup(app):
    app.connect("builder-inited", write_api_reference)
    app.connect("source-read", append_navigation)
