"""The studio uses only the modules, names and members that `docs/public_api.py` defines."""

import ast
import importlib
import inspect
import io
import pathlib
import re
import threading
from concurrent import futures

import numpy as np
import pytest
from nicegui import events, ui
from PIL import Image

from docs.public_api import PUBLIC_MODULES, ROOT, find_documented_members

STUDIO_SOURCES = [path.read_text(encoding="utf-8") for path in ROOT.glob("prodsys/studio/*.py")]


def find_private_names(source):
    """Return the non-public names that `source` imports, or reads from an imported module."""
    nodes, paths_by_alias = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths_by_alias |= {name.asname or name.name: prefix + name.name for name in node.names}
    paths = set(paths_by_alias.values())
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        if (module_name := paths_by_alias.get(getattr(node.value, "id", ""))) in PUBLIC_MODULES:
            paths.add(f"{module_name}.{node.attr}")
    public_paths = {*PUBLIC_MODULES} | {
        f"{module_name}.{name}"
        for module_name, names in PUBLIC_MODULES.items()
        for name in names or importlib.import_module(module_name).__all__
    }
    library_paths = {path for path in paths if path.startswith("prodsys.")}
    return {path for path in library_paths - public_paths if not path.startswith("prodsys.studio")}


def collect_defined_members(sources):
    """Return the names of the methods, fields and instance attributes of all classes."""
    members = set()
    for source in sources:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ClassDef):
                members |= {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
                members |= {item.target.id for item in node.body if isinstance(item, ast.AnnAssign)}
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                members.add(node.attr)
    return members


@pytest.fixture(scope="module")
def private_members():
    """The library's undocumented member names that no other class in the studio's use shares."""
    paths = [path for path in ROOT.glob("prodsys/**/*.py") if path.parent.name != "studio"]
    members = collect_defined_members(path.read_bytes() for path in paths)
    members -= find_documented_members() | collect_defined_members(STUDIO_SOURCES)
    owners = [type, str, bytes, list, dict, io.BytesIO, pathlib.Path, np.ndarray, Image.Image]
    owners += [re.Match, threading.Event, futures.Future, *vars(events).values()]
    owners += [getattr(ui, name) for name in re.findall(r"\bui\.(\w+)", "".join(STUDIO_SOURCES))]
    for owner in owners:
        if inspect.isclass(owner):
            members -= {*dir(owner), *inspect.get_annotations(owner)}
    return members


def find_used_members(source):
    """Return the attributes that `source` reads, except directly from `self` or an import."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {"self"} | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if getattr(node.value, "id", None) not in names}


def test_studio_imports_only_public_names():
    assert len(STUDIO_SOURCES) > 20
    assert set().union(*map(find_private_names, STUDIO_SOURCES)) == set()


def test_studio_reads_only_documented_members(private_members):
    assert set().union(*map(find_used_members, STUDIO_SOURCES)) & private_members == set()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from prodsys.core.files import read_text", "prodsys.core.files.read_text"),
        ("def f():\n    import prodsys.formats", "prodsys.formats"),
        ("import prodsys as ps\nps.core.limits.get_limits(ps.load)", "prodsys.core"),
        ("from prodsys import environments\nenvironments.maze", "prodsys.environments.maze"),
    ],
)
def test_private_name_is_detected(source, expected):
    assert find_private_names(source) == {expected}


def test_private_member_is_detected(private_members):
    source = "system.location.create_grid(system.render())"
    assert "create_grid" in find_used_members(source) & private_members
