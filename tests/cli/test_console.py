"""Progress reports when standard error is not a terminal."""

import pytest

from prodsys.cli import console


@pytest.mark.parametrize(
    ("total", "amount", "status", "expected"),
    [
        (8, 2, "", "Drawing 25%\n"),
        (8, 2, "3 rules", "Drawing 25%: 3 rules\n"),
        (None, 2, "3 rules", "Drawing: 3 rules\n"),
        (None, 2, "", ""),
        (0, 0, "", ""),
        (8, 0, "", ""),
        (8, 8, "", ""),
    ],
)
def test_only_informative_progress_is_logged(total, amount, status, expected, monkeypatch, capsys):
    monkeypatch.setattr(console, "_LOG_INTERVAL_SECONDS", 0)
    with console.TerminalListener().track_task("Drawing", total) as advance:
        advance(amount, status)
    assert capsys.readouterr().err == expected
