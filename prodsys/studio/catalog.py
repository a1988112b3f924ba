"""What Browse lists: presets, the entries of uploaded files and recent work, with thumbnails."""

import hashlib
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import prodsys as ps
from prodsys.studio.documents import Document, load_document
from prodsys.studio.previews import render_preview
from prodsys.studio.storage import get_directory, write_file

_GROUP_TITLES = {
    "lsystem": "Plants and curves",
    "ifs": "Iterated function systems",
    "flame": "Flames",
    "escape": "Escape-time fractals",
    "cellular": "Cellular automata",
    "classifier": "Classifiers",
}
_SYSTEM_SUFFIXES = (".rules", ".l", ".ifs", ".flame", ".flam3", ".par", ".frm", ".kfr", ".toml")
_THUMBNAIL_SIZE = 320


class Item(NamedTuple):
    """A system that is loaded on demand. `content_key` changes whenever its picture does."""

    name: str
    description: str
    content_key: str
    load: Callable[[], Document]

    @property
    def thumbnail_path(self) -> Path:
        """The cached thumbnail, which may not exist yet."""
        digest = hashlib.sha256(f"{ps.__version__}{self.content_key}".encode(errors="replace"))
        return get_directory("thumbnails") / f"{digest.hexdigest()[:24]}.webp"

    def render_thumbnail(self) -> bool:
        """Write the thumbnail, and return whether the system has a picture."""
        document = self.load()
        if not hasattr(system := ps.parse(document.text), "render"):
            return False
        image = render_preview(system, _THUMBNAIL_SIZE, document.seed)
        image.save(buffer := io.BytesIO(), "webp", quality=88)
        write_file(self.thumbnail_path, buffer.getvalue())
        return True


def list_presets() -> dict[str, list[Item]]:
    """Return the presets by the title of their kind."""
    groups: dict[str, list[Item]] = {title: [] for title in _GROUP_TITLES.values()}
    for name, kind, description, text in ps.list_presets():
        item = Item(name, description, text, partial(Document, name, text))
        groups.setdefault(_GROUP_TITLES.get(kind, kind), []).append(item)
    return groups


def list_documents(documents: list[Document]) -> list[Item]:
    """Return an item for each of `documents`."""
    return [
        Item(document.name, "", f"{document.seed}{document.text}", partial(Document, *document))
        for document in documents
    ]


def list_entries(paths: list[Path]) -> list[Item]:
    """Return the entries of uploaded files. Views, palettes and meshes only accompany those."""
    paths = [path for path in paths if path.suffix.lower() in _SYSTEM_SUFFIXES] or paths
    if any(path.suffix.lower() == ".par" for path in paths):  # formulas accompany parameter sets
        paths = [path for path in paths if path.suffix.lower() != ".frm"]
    captions = {path: path.name if len(paths) > 1 else "" for path in paths}
    return [
        Item(name, caption, f"{path}:{index}", partial(load_document, path, index))
        for path, caption in captions.items()
        for index, name in enumerate(ps.entries(path))
    ]
