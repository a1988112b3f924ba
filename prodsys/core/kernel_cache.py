"""The directory of Numba's on-disk cache: its name, its integrity and its pruning.

Numba invalidates a cached kernel only when the kernel's own file changes, not a callee's, so the
directory is named by a hash of the whole package. Numba also executes whatever the files contain,
so each gets a checksum.
"""

import atexit
import functools
import hashlib
import os
import shutil
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
import platformdirs

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_MAX_DIRECTORY_COUNT = 4  # several installations may share one cache
_MIN_FREE_BYTES = 100_000_000  # Numba raises if it cannot finish a write


@functools.cache
def prepare_cache_directory() -> Path | None:
    """Create or reuse this installation's cache directory; return None if it is unwritable."""
    root = Path(os.environ.get("PRODSYS_CACHE") or platformdirs.user_cache_path("prodsys"))
    directory = root / f"kernels-{_hash_installation()}"
    try:
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        directory.mkdir(exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=directory).close()
        os.utime(directory)
        _prune_directories(root)
    except OSError:
        return None
    return directory if shutil.disk_usage(root).free > _MIN_FREE_BYTES else None


@functools.cache
def verify_entries(directory: Path, source_path: Path) -> None:
    """Delete a module's cached files that fail their checksum, so that Numba recompiles them."""
    pattern = f"{source_path.parent.name}_*/{source_path.stem}.*.nb[ic]"
    for path in directory.glob(pattern):
        with suppress(OSError):  # another process may replace or delete the file
            if _get_checksum_path(path).read_text("latin-1") != _compute_checksum(path):
                _get_checksum_path(path).unlink()
                path.unlink()
    atexit.register(_write_checksums, directory, pattern, start_time=time.time())


def _write_checksums(directory: Path, pattern: str, start_time: float) -> None:
    for path in directory.glob(pattern):
        with suppress(OSError):
            if path.stat().st_mtime >= start_time or not _get_checksum_path(path).exists():
                _get_checksum_path(path).write_text(_compute_checksum(path))


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32")


def _compute_checksum(path: Path) -> str:
    return str(zlib.crc32(path.read_bytes()))


def _hash_installation() -> str:
    versions = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(versions).encode())
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:24]


def _prune_directories(root: Path) -> None:
    """Delete all but the most recently used directories."""
    directories = sorted(root.glob("kernels-" + "[0-9a-f]" * 24), key=os.path.getmtime)
    for directory in directories[:-_MAX_DIRECTORY_COUNT]:
        shutil.rmtree(directory, ignore_errors=True)
