"""The kernel decorator, and its on-disk cache in subprocesses that import a copy of the core."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import prodsys
from prodsys.core.kernels import kernel

CALLEE = "from prodsys.core.kernels import kernel\n@kernel\ndef get_value():\n    return {}\n"
CALLER = """
from prodsys.callee import get_value
from prodsys.core.kernels import kernel
@kernel
def double_value():
    return 2 * get_value()
"""
PROGRAM = "from prodsys.caller import double_value as f; print(f(), len(f.stats.cache_hits))"


@pytest.fixture
def installation(tmp_path):
    """A copy of the core with two more modules, one of whose kernels calls the other's."""
    source, package = Path(prodsys.__file__).parent, tmp_path / "prodsys"
    shutil.copytree(source / "core", package / "core")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(1))
    return tmp_path


def start_program(installation, cache):
    environment = os.environ | {"PRODSYS_CACHE": str(cache)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.Popen(
        command, cwd=installation, env=environment, stdout=subprocess.PIPE, text=True
    )


def read_value_and_hit_count(process):
    return [int(word) for word in process.communicate()[0].split()]


def test_cache_is_reused_until_a_callee_changes(installation):
    cache = installation / "cache"
    processes = [start_program(installation, cache) for _ in range(2)]
    assert [read_value_and_hit_count(process)[0] for process in processes] == [2, 2]
    assert read_value_and_hit_count(start_program(installation, cache)) == [2, 1]
    (installation / "prodsys" / "callee.py").write_text(CALLEE.format(5))
    assert read_value_and_hit_count(start_program(installation, cache)) == [10, 0]


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_corrupt_entry_is_recompiled(installation, pattern):
    cache = installation / "cache"
    assert read_value_and_hit_count(start_program(installation, cache)) == [2, 0]
    for path in cache.rglob(pattern):
        path.write_bytes(path.read_bytes()[:300] + bytes(512) + path.read_bytes()[812:])
    assert read_value_and_hit_count(start_program(installation, cache)) == [2, 0]
    assert read_value_and_hit_count(start_program(installation, cache)) == [2, 1]


def test_least_recently_used_directories_are_pruned(installation):
    cache = installation / "cache"
    directories = [cache / "unrelated", *(cache / f"kernels-{index:024}" for index in range(6))]
    for index, directory in enumerate(directories):
        directory.mkdir(parents=True)
        os.utime(directory, (index, index))
    start_program(installation, cache).communicate()
    assert [path for path in directories if path.exists()] == [directories[0], *directories[-3:]]


def test_unwritable_cache_is_skipped(installation):
    cache = installation / "prodsys" / "caller.py" / "cache"
    assert read_value_and_hit_count(start_program(installation, cache)) == [2, 0]


def test_kernel_does_not_inherit_fastmath_from_its_first_caller():
    @kernel
    def add_and_subtract(large, small):
        return (large + small) - large

    @kernel(fastmath=True)
    def call_with_fastmath(large, small):
        return add_and_subtract(large, small)

    call_with_fastmath(1e20, 1.0)
    assert add_and_subtract(1e20, 1.0) == 0  # reassociation would give 1
