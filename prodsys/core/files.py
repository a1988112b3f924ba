"""Reading text files, and atomic writes: an output is either complete or untouched."""

import io
import logging
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.limits import check_limit, get_limits

PathLike = str | os.PathLike[str]

_readable_directories: ContextVar[tuple[PathLike, ...] | None] = ContextVar(
    "readable_directories", default=None
)

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it warns about empty files


@contextmanager
def restrict_reads(*directories: PathLike) -> Iterator[None]:
    """Confine the files that prodsys reads in a ``with`` block, for this thread and its workers.

    Parameters
    ----------
    *directories : str or path-like
        The trees that may be read, after resolving links. They replace those of an enclosing
        block. The presets can always be read.

    Yields
    ------
    None
        In the block, reading any other file raises `ProdsysError`.
    """
    token = _readable_directories.set((*directories, Path(__file__).parent.parent))
    try:
        yield
    finally:
        _readable_directories.reset(token)


def resolve_local_path(name: str, directory: Path) -> Path:
    """Return the path of the file `name`, which must be in the tree of `directory`."""
    try:
        path = (directory / name.strip().replace("\\", "/")).resolve()
    except (OSError, RuntimeError, ValueError) as error:  # a loop of links, or a NUL character
        raise ProdsysError(f"cannot read {name!r}: {error}") from None
    if not path.is_relative_to(directory.resolve()):
        raise ProdsysError(f"{name!r} is outside the directory of the file that names it")
    return path


def read_bytes(path: PathLike) -> bytes:
    """Return the contents of `path`, subject to the ``file_bytes`` limit and `restrict_reads`."""
    if (directories := _readable_directories.get()) is not None:
        resolved_path = Path(os.path.realpath(path))
        if not any(resolved_path.is_relative_to(Path(root).resolve()) for root in directories):
            raise ProdsysError(f"cannot read {path}: it is not among the files that were opened")
    with _convert_os_errors("read", path), Path(path).open("rb") as file, prefix_errors(str(path)):
        check_limit("file_bytes", size := os.fstat(file.fileno()).st_size, "the file")
        data = file.read(size or get_limits().file_bytes + 1)  # a pipe reports size 0
        check_limit("file_bytes", len(data), "the file")
        return data


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Return the text of `path` with LF line ends.

    Without an `encoding`, the file may be UTF-8, UTF-16 with a byte order mark, or Windows-1252.
    """
    from bs4.dammit import UnicodeDammit

    if (data := read_bytes(path)).startswith(rb"{\rtf"):
        raise ProdsysError(f"{path} is rich text (RTF); save it as plain text")
    try:
        if encoding is not None:
            text = data.decode(encoding).removeprefix("\ufeff")
        else:
            encodings = ["utf-8", "windows-1252", "latin-1"]
            decoded = UnicodeDammit(data, user_encodings=encodings)
            text = decoded.unicode_markup or ""
            if decoded.original_encoding in encodings[1:]:
                progress.show_notice(
                    f"{path} is not UTF-8, and is read as Windows-1252; for another encoding, "
                    "such as cp1250, cp1251 or shift_jis, give --encoding"
                )
    except (LookupError, UnicodeError) as error:
        raise ProdsysError(f"cannot read {path} with encoding {encoding!r}: {error}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_output(path: PathLike) -> None:
    """Raise `ProdsysError` if `path` cannot be written. Call it before any long computation."""
    with _convert_os_errors("write", path):
        target = Path(path).resolve()
        if not target.parent.is_dir():
            raise ProdsysError(f"cannot write {path}: the directory {target.parent} does not exist")
        if target.exists() and not target.is_file():
            raise ProdsysError(f"cannot write {path}: it is a directory or a device, not a file")
        if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
            raise ProdsysError(f"cannot write {path}: the file or its directory is read-only")


@contextmanager
def open_atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    Give Pillow and NumPy a file from `open_atomic_file` instead of a path.
    """
    check_output(path)
    target = Path(path).resolve()
    temporary = target.with_name(f".tmp-{secrets.token_hex(6)}{Path(path).suffix}")
    with _convert_os_errors("write", path):
        try:
            temporary.touch()
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        except ProdsysError as error:
            error.args = (str(error).replace(str(temporary), str(path)),)
            raise
        finally:
            temporary.unlink(missing_ok=True)


class _CheckedWriter(io.BufferedRandom):
    """Hides its descriptor, to which Pillow and NumPy write without checking for a short write."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def open_atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` if the block and every write in it succeed."""
    with open_atomic_path(path) as temporary, _CheckedWriter(io.FileIO(temporary, "w+")) as file:
        yield file


def write_text(path: PathLike, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with open_atomic_file(path) as file:
        file.write(text.encode("utf-8"))


@contextmanager
def _convert_os_errors(operation: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProdsysError(f"cannot {operation} {path}: {error.strerror or error}") from error
