"""Recent work: every document that a tab is editing, or has replaced by another."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import prodsys as ps
from prodsys.studio import storage
from prodsys.studio.documents import Document, is_preset

_MAX_TAB_COUNT = 20
_MAX_ARCHIVE_COUNT = 10_000
_MAX_ARCHIVE_BYTES = 200_000_000


def archive_document(document: Document) -> None:
    """Keep `document`, unless it is an unchanged preset. Only the user deletes it.

    Raises `LimitError` if the archive is full. The caller must then keep the document.
    """
    if is_preset(document):
        return
    data = json.dumps({"edit": {"document": document}}).encode()
    path = storage.get_directory("archive") / f"{hashlib.sha256(data).hexdigest()[:24]}.json"
    sizes = [other.stat().st_size for other in path.parent.glob("[!.]*.json")]
    is_full = len(sizes) >= _MAX_ARCHIVE_COUNT or sum(sizes) + len(data) > _MAX_ARCHIVE_BYTES
    if is_full and not path.exists():
        raise ps.LimitError(
            f"Recent work is limited to {_MAX_ARCHIVE_COUNT:,} systems and "
            f"{_MAX_ARCHIVE_BYTES // 10**6} MB, so {document.name} stays in the editor; in Browse, "
            "select Recent work, press Download all and then Clear"
        )
    storage.write_file(path, data)


def clear_archive() -> None:
    """Delete the archived documents. Those of tabs remain."""
    for path in storage.list_state_paths("archive"):
        path.unlink(missing_ok=True)


def zip_recent_documents() -> bytes:
    """Return a ZIP file with a `.rules` file for each recent document."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, text, _) in enumerate(iter_recent_documents(), 1):
            archive.writestr(f"{number:04}-{storage.sanitize_file_name(name)}.rules", text)
    return buffer.getvalue()


def iter_recent_documents() -> Iterator[Document]:
    """Yield the distinct documents of all tabs and of the archive, the latest first."""
    seen_documents = set()
    for path in storage.list_state_paths("tabs", "archive"):
        document = get_document(storage.read_state(path))
        if document and document not in seen_documents and not is_preset(document):
            seen_documents.add(document)
            yield document


def prune_tabs() -> None:
    """Delete the state of each old tab, unless the archive has no room for its document."""
    for path in storage.list_state_paths("tabs")[_MAX_TAB_COUNT:]:
        with suppress(ps.LimitError):
            if document := get_document(storage.read_state(path)):
                archive_document(document)
            path.unlink(missing_ok=True)


def get_document(state: dict[str, Any]) -> Document | None:
    """Return the document in the editor of a tab's `state`."""
    fields = state.get("edit", {}).get("document")
    return Document(*fields) if fields else None
