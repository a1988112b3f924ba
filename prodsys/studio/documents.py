"""A document: the named, self-contained text of a system."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import prodsys as ps

_MAX_TEXT_LENGTH = 5_000_000


class Document(NamedTuple):
    """The `.rules` text of a system, with the seed of its pictures."""

    name: str
    text: str
    seed: int = 1

    def check_length(self) -> None:
        """Raise `LimitError` if the text is too long for the editor."""
        if len(self.text) > _MAX_TEXT_LENGTH:
            raise ps.LimitError(
                f"{self.name} has {len(self.text):,} characters, and the editor's limit is "
                f"{_MAX_TEXT_LENGTH:,}; use `prodsys render`"
            )


def load_document(source: str | os.PathLike[str], entry: str | int | None = None) -> Document:
    """Load a preset or a file. A PNG keeps its seed."""
    text, path, seed = ps.RulesSource.load(source, entry).text, Path(source), ""
    name = ps.entries(source)[entry] if isinstance(entry, int) else entry or path.stem
    if path.suffix.lower() == ".png":
        with Image.open(path) as image:
            seed = image.info.get("seed", "")
    return Document(name, text, int(seed) if seed.isdecimal() else 1)


def is_preset(document: Document) -> bool:
    """Return whether `document` is an unchanged preset."""
    return _read_presets().get(document.name) == document.text


@functools.cache
def _read_presets() -> dict[str, str]:
    return {preset.name: preset.text for preset in ps.list_presets()}
