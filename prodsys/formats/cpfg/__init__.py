"""The reader of models for cpfg, the plant modelling program of the Virtual Laboratory (vlab)."""

import re
from pathlib import Path
from typing import Any

from prodsys.core.files import PathLike
from prodsys.formats.entries import Entry

_OPENING = re.compile(r"^[ \t]*lsystem[ \t]*:[ \t]*\d", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile(r"^[ \t]*endlsystem\b", re.IGNORECASE | re.MULTILINE)
_LPY_SECTION = re.compile(r"^production:", re.MULTILINE)


def is_model(text: str) -> bool:
    """Return whether `text` has a line that opens or closes a cpfg model, and is not L-Py."""
    return bool(_OPENING.search(text) or (_CLOSING.search(text) and not _LPY_SECTION.search(text)))


def read_entries(text: str, path: Path | None, view_file: PathLike | None = None) -> list[Entry]:
    """Return the single entry of a model, whose other files are in the directory of `path`."""

    def read_entry() -> Any:
        from prodsys.formats.cpfg.reader import read_model

        return read_model(text, path, view_file)

    return [Entry("", read_entry)]
