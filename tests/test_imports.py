"""The module graph is acyclic, counting deferred imports, and features load on first use."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import prodsys


def find_imported_modules(source, module_names):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in module_names else node.module for name in names)


def check_acyclic(sources):
    graph = {name: set(find_imported_modules(source, sources)) for name, source in sources.items()}
    TopologicalSorter(graph).prepare()


def test_package_has_no_import_cycle():
    root = Path(prodsys.__file__).parent
    sources = {}
    for path in root.rglob("*.py"):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        sources[name.removesuffix(".__init__")] = path.read_text(encoding="utf-8")
    assert "prodsys.evolution" in sources
    check_acyclic(sources)


def test_cycle_through_a_deferred_import_is_detected():
    with pytest.raises(CycleError):
        check_acyclic({"a": "from a import b", "a.b": "def f():\n    from a import f"})


def test_line_drawing_imports_no_unused_feature(tmp_path):
    script = "import sys, prodsys as ps; ps.export(ps.load('plant'), sys.argv[1], steps=2)"
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)", tmp_path / "plant.svg"]
    imported = set(subprocess.check_output(command, text=True).split())
    assert "prodsys.graphics.export.svg" in imported
    assert not imported & {
        "prodsys.graphics.export.meshes",
        "prodsys.graphics.scene",
        "prodsys.lsystems.alignment",
        "prodsys.lsystems.organs.surfaces",
        "prodsys.lsystems.sequential.kernel",
    }
