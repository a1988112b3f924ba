"""Decoding of text files, and atomic writes."""

import errno

import pytest

import prodsys as ps
from prodsys.core import progress
from prodsys.core.files import open_atomic_path, read_text, write_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encoding_and_line_end_do_not_change_the_text(tmp_path, encoding, line_end):
    (tmp_path / "a").write_bytes(f"# Cesàro – 2{line_end}F -> FF".encode(encoding))
    assert read_text(tmp_path / "a") == "# Cesàro – 2\nF -> FF"


@pytest.mark.parametrize(
    ("encoding", "option", "notice_count"),
    [("utf-8", None, 0), ("utf-16", None, 0), ("cp1251", "cp1251", 0), ("cp1251", None, 1)],
)
def test_assumed_legacy_encoding_is_reported(tmp_path, monkeypatch, encoding, option, notice_count):
    monkeypatch.setattr(progress, "show_notice", (notices := []).append)
    (tmp_path / "a").write_bytes("да".encode(encoding))
    read_text(tmp_path / "a", option)
    assert sum("--encoding" in notice for notice in notices) == notice_count


def test_rich_text_is_rejected_by_name(tmp_path):
    write_text(tmp_path / "a.rules", "{\\rtf1\\ansi axiom: F}")
    with pytest.raises(ps.ProdsysError, match="RTF"):
        ps.load(tmp_path / "a.rules")


def test_full_disk_leaves_the_old_file_unchanged(tmp_path):
    write_text(path := tmp_path / "kept.rules", "old")
    with (
        pytest.raises(ps.ProdsysError, match=r"kept\.rules: No space"),
        open_atomic_path(path) as temporary_path,
    ):
        temporary_path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_preserves_permissions_and_symlinks(tmp_path):
    write_text(real := tmp_path / "real", "old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_text(link, "new")
    assert real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink()


def test_file_above_the_size_limit_is_rejected(tmp_path):
    write_text(tmp_path / "big", "x" * 11)
    with ps.limits(file_bytes=10), pytest.raises(ps.LimitError, match="11 file bytes"):
        read_text(tmp_path / "big")
