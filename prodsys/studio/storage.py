"""What the studio keeps on disk: the state of each tab, and uploaded files."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

import prodsys as ps

_MAX_THUMBNAIL_COUNT = 2000
_MAX_STORED_UPLOAD_BYTES = 1_000_000_000
_MIN_PRUNED_AGE_SECONDS = 600  # the state that refers to a newer file may not be saved yet


def get_directory(name: str) -> Path:
    """Return the subdirectory `name` of the studio's data directory, which only its user reads."""
    root = Path(os.environ.get("PRODSYS_STUDIO") or platformdirs.user_data_dir("prodsys-studio"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def write_file(path: Path, data: bytes) -> None:
    """Replace the file `path` atomically, with one that only its user reads."""
    descriptor, temporary_name = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(temporary_name).replace(path)
    finally:
        Path(temporary_name).unlink(missing_ok=True)


def _count_upload_bytes() -> int:
    paths = get_directory("uploads").rglob("[!.]*")
    return sum(path.stat().st_size for path in paths if path.is_file())


def store_files(files: Mapping[str, bytes]) -> list[Path]:
    """Write uploaded `files`, by name, to one directory of their own, and return their paths."""
    stored_names = [*map(sanitize_file_name, files)]
    if len(set(map(str.casefold, stored_names))) < len(files):  # some file systems ignore case
        raise ps.ProdsysError("two of the files would be stored under one name; rename one")
    max_used_bytes = _MAX_STORED_UPLOAD_BYTES - sum(map(len, files.values()))
    if _count_upload_bytes() > max_used_bytes:
        prune_files()
    if _count_upload_bytes() > max_used_bytes:
        raise ps.LimitError(
            f"the uploads in use would exceed {_MAX_STORED_UPLOAD_BYTES // 10**6:,} MB; delete "
            f"some from {get_directory('uploads')}"
        )
    digest = hashlib.sha256()
    for name, data in files.items():
        digest.update(hashlib.sha256(data).digest() + name.encode(errors="replace"))
    directory = get_directory("uploads") / digest.hexdigest()[:24]
    directory.mkdir(exist_ok=True)
    paths = [directory / name for name in stored_names]
    for path, data in zip(paths, files.values(), strict=True):
        write_file(path, data)
    return paths


def sanitize_file_name(name: str) -> str:
    """Return the last component of `name`, without the characters that a file system rejects."""
    base_name = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w .,+()#=@-]", "_", base_name)[-60:].strip(". ") or "untitled"


def get_state_path(tab_id: str) -> Path:
    """Return the file of a tab's state. The page chooses `tab_id`, so the name is its hash."""
    digest = hashlib.sha256(tab_id.encode(errors="replace")).hexdigest()
    return get_directory("tabs") / f"{digest[:24]}.json"


def list_state_paths(*directory_names: str) -> list[Path]:
    """Return the state files in some subdirectories, the most recently written first."""
    paths = (path for name in directory_names for path in get_directory(name).glob("[!.]*.json"))
    return sorted(paths, key=os.path.getmtime, reverse=True)


def read_state(*paths: Path) -> dict[str, Any]:
    """Return the state in the first of `paths` that is readable, or an empty state."""
    for path in paths:
        with suppress(OSError, TypeError, ValueError):
            return dict(json.loads(path.read_bytes()))
    return {}


def prune_files() -> None:
    """Delete old thumbnails, and the runs and uploads to which no tab's state leads."""
    thumbnail_paths = sorted(get_directory("thumbnails").glob("[!.]*"), key=os.path.getmtime)
    for path in thumbnail_paths[:-_MAX_THUMBNAIL_COUNT]:
        path.unlink(missing_ok=True)
    # Tabs refer to runs and uploads, and runs to uploads, by names that are hashes or random.
    _delete_unreferenced("runs", list_state_paths("tabs"))
    _delete_unreferenced("uploads", list_state_paths("tabs", "runs"))


def _delete_unreferenced(directory_name: str, state_paths: list[Path]) -> None:
    """Delete the old entries of a subdirectory whose names occur in none of `state_paths`."""
    states = "".join(path.read_text("latin-1") for path in state_paths)
    max_modification_time = time.time() - _MIN_PRUNED_AGE_SECONDS
    for path in get_directory(directory_name).glob("[!.]*"):
        if path.stem in states or path.stat().st_mtime >= max_modification_time:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
