"""The Python and the command of the Export dialog write the file that it downloads."""

import os
import shlex
import subprocess
import sys

import pytest

import prodsys as ps
from prodsys.studio.documents import Document, load_document
from prodsys.studio.export import export_bytes
from prodsys.studio.snippets import create_file_name, format_command, format_python

AWKWARD_DOCUMENT = Document(
    "-rf $(touch x) 'é\"",
    '# """" $(touch x) `touch x` \\n\n# RULES\naxiom: F\nsteps: 3\nF -> F[+F]\\F : 1\nF -> F+F : 1',
    seed=7,
)


@pytest.mark.skipif(os.name != "posix", reason="the command is for a POSIX shell")
@pytest.mark.parametrize(
    ("document", "suffix", "options"),
    [
        (AWKWARD_DOCUMENT, ".png", {"seed": 7, "size": "48x32"}),
        (load_document("weed"), ".gif", {"seed": 1, "size": 32, "frames": 3, "animate": "growth"}),
    ],
)
def test_snippets_reproduce_the_download(document, suffix, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_path = tmp_path / create_file_name(document, suffix)
    expected = export_bytes(document, output_path.name, options)
    exec(format_python(document, suffix, options), {})  # noqa: S102
    assert output_path.read_bytes() == expected
    output_path.unlink()
    launcher = f'prodsys() {{ {shlex.quote(sys.executable)} -m prodsys "$@"; }}\n'
    subprocess.run(["sh", "-c", launcher + format_command(document, suffix, options)], check=True)
    assert output_path.read_bytes() == expected
    assert list(tmp_path.iterdir()) == [output_path]


def test_formats_depend_on_the_kind():
    assert {".png", ".svg", ".glb", ".mp4", ".rules"} <= {*ps.list_formats(ps.load("weed"))}
    assert ".svg" not in ps.list_formats(ps.load("julia"))
