from pathlib import Path

import pytest

import prodsys as ps
from prodsys.core import progress


def test_muted_listener_forwards_compilations_but_no_notices():
    listener, reports = progress.Listener(), []
    listener.show_notice = reports.append
    listener.track_compilation = lambda: reports.append("compilation")
    with progress.use_listener(listener):
        with progress.use_listener():
            progress.show_notice("a candidate is blank")
            progress.track_compilation()
        progress.show_notice("done")
    assert reports == ["compilation", "done"]


def test_muted_listener_forwards_warnings():
    listener, messages = progress.Listener(), []
    listener.show_warning = messages.append
    with progress.use_listener(listener), progress.use_listener():
        progress.show_warning("a name is undefined")
    assert messages == ["a name is undefined"]


def test_warning_without_a_listener_is_attributed_to_the_caller():
    with pytest.warns(UserWarning, match="there is no view file") as records:
        ps.parse("Lsystem: 1\nderivation length: 1\nAxiom: F\nF --> FF\nendlsystem\n")
    assert [record.filename for record in records] == [__file__]


def test_only_the_listener_issues_warnings():
    paths = Path(ps.__file__).parent.rglob("*.py")
    assert [p.name for p in paths if b"warnings.warn" in p.read_bytes()] == ["progress.py"]
