"""The entries of a file that holds several named systems."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.validation import check_integer


class Entry(NamedTuple):
    """A system that is parsed on demand, so that a malformed entry does not block the others."""

    name: str
    read: Callable[[], Any]
    is_auxiliary: bool = False  # a part of other entries, which is chosen only explicitly


def select_entry(entries: Sequence[Entry], key: str | int | None) -> Entry:
    """Return the entry whose name (in any letter case) or index is `key`, or the only entry."""
    names = [entry.name for entry in entries]
    if not entries:
        raise ProdsysError("the file has no entries")
    if key is None:
        if len(primary := [entry for entry in entries if not entry.is_auxiliary]) == 1:
            return primary[0]
        raise ProdsysError(
            f"the file has {len(primary)} entries",
            advice=f"choose one with --entry or entry=, such as {format_excerpt(names[0] or 0)} "
            "(`prodsys list FILE` names them all)",
            code="ambiguous_entry",
        )
    if not isinstance(key, str):
        return entries[check_integer("entry", key, -len(entries), len(entries) - 1)]
    for normalize in (str, str.lower):
        for entry in entries:
            if normalize(entry.name) == normalize(key):
                return entry
    if key.isdecimal() and len(key) < 10:
        return select_entry(entries, int(key))
    raise make_unknown_name_error("entry", key, names)
