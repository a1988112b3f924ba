"""Behavior that depends on the process: signals, resource limits and stream encodings."""

import os
import signal
import subprocess
import sys

import pytest

import prodsys as ps
from prodsys.core.interrupts import handle_interrupts

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_only_the_first_signal_interrupts(first):
    previous_handler, events = signal.getsignal(first), []
    if previous_handler is signal.SIG_IGN:
        pytest.skip("the signal is ignored in this process")
    with handle_interrupts():
        try:
            signal.raise_signal(first)
        except KeyboardInterrupt:
            events.append("interrupted")
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGTERM)
            events.append("saved")
    assert events == ["interrupted", "saved"]
    assert signal.getsignal(first) is previous_handler


def test_show_writes_any_symbol_under_a_legacy_encoding(tmp_path):
    system = ps.LSystem("α", ["α -> αβ"])
    system.save(path := tmp_path / "greek.rules")
    output = subprocess.check_output(
        [sys.executable, "-m", "prodsys", "show", path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert ps.parse(output.decode("utf-8")) == system


@pytest.mark.parametrize(
    "suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".gif", ".svg", ".npy", ".ply", ".rules"]
)
def test_short_write_leaves_the_existing_file(tmp_path, suffix):
    system, path = ps.load("sierpinski"), tmp_path / f"output{suffix}"
    options = {"points": 500} if suffix in (".npy", ".ply") else {"size": 64}
    options = {".rules": {}, ".gif": options | {"frames": 2}}.get(suffix, options)
    ps.export(system, path, seed=1, **options)
    contents = path.read_bytes()
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(contents) - 3, original_limits[1]))
    try:
        with pytest.raises(ps.ProdsysError) as caught:
            ps.export(system, path, seed=1, **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert str(caught.value).startswith(f"cannot write {path}")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [contents]
