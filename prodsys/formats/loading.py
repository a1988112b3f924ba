"""Loading a system from a preset name, a file or a string."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import PathLike, read_text
from prodsys.core.registry import Registry
from prodsys.formats import cpfg, rules_file
from prodsys.formats.entries import Entry, select_entry
from prodsys.formats.fractint.blocks import iter_blocks
from prodsys.formats.ifs_tables import is_table
from prodsys.formats.presets import find_source

_PARAMETER_SUFFIXES = (".par", ".frm", ".ufm", ".uxf", ".ucl", ".upr")  # read with their path
_READERS: Registry[Callable[[str], list[Entry]]] = Registry(
    "format",
    {
        ".rules": "prodsys.formats.rules_file:read_entries",
        ".ifs": "prodsys.formats.fractint.ifs:read_entries",
        ".l": "prodsys.formats.fractint.lsystems:read_entries",
        ".kfr": "prodsys.formats.locations:read_kfr_entries",
        ".toml": "prodsys.formats.locations:read_toml_entries",
        **dict.fromkeys([".flame", ".flam3"], "prodsys.formats.flam3.reader:read_entries"),
    },
)


def load(
    source: PathLike,
    entry: str | int | None = None,
    *,
    encoding: str | None = None,
    view_file: PathLike | None = None,
) -> Any:
    """Load a system from a preset or a file.

    Parameters
    ----------
    source : str or path-like
        The name of a preset, or the path of a `.rules` file, a Fractint `.ifs`, `.l`, `.frm` or
        `.par` file, a `.kfr` or `.toml` location, a cpfg model, a flame XML file, or a PNG image
        that prodsys rendered.
    entry : str or int, optional
        The name or the index of a system. Required if the file holds several.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    view_file : str or path-like, optional
        The view of a cpfg model. By default, the `.v` file that goes with the model.

    Returns
    -------
    System
        An instance of the class that the file describes, such as `LSystem`.

    Raises
    ------
    ProdsysError
        If the source does not exist or is malformed. The message names the line.

    Examples
    --------
    >>> load("fern")
    <IFS of 4 rules>
    """
    file_entries = _read_file_entries(source, encoding, view_file)
    with prefix_errors(str(source), is_source=True):
        return _read_entry(select_entry(file_entries, entry))


def parse(text: str, entry: str | int | None = None) -> Any:
    """Parse a system from text in any format that `load` reads.

    Parameters
    ----------
    text : str
        The contents of a file.
    entry : str or int, optional
        The name or the index of a system. Required if the text holds several.

    Returns
    -------
    System
        An instance of the class that the text describes.

    Raises
    ------
    ProdsysError
        If the text is malformed. The message names the line.
    """
    if not isinstance(text, str):
        raise ProdsysError(f"parse takes text, not {type(text).__name__}; load takes a path")
    return _read_entry(select_entry(_split_entries(re.sub(r"\r\n?", "\n", text)), entry))


def entries(source: PathLike, *, encoding: str | None = None) -> list[str]:
    """List the systems in a file.

    Parameters
    ----------
    source : str or path-like
        The name of a preset, or the path of a file.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    list of str
        The name of each system, in file order.

    Raises
    ------
    ProdsysError
        If the source does not exist or its structure is malformed.
    """
    return [entry.name or Path(source).stem for entry in _read_file_entries(source, encoding)]


def _read_file_entries(
    source: PathLike, encoding: str | None, view_file: PathLike | None = None
) -> list[Entry]:
    path = find_source(source)
    text = _read_png_rules(path) if path.suffix.lower() == ".png" else read_text(path, encoding)
    with prefix_errors(str(source), is_source=True):
        return _split_entries(text, path, view_file)


def _read_png_rules(path: Path) -> str:
    from prodsys.graphics.images import open_image

    if (text := open_image(path).info.get("rules")) is None:
        raise ProdsysError(
            f"{path}: the image has no embedded rules. `ps.export` and `prodsys render` embed "
            "them, but Pillow's `save` does not",
            advice="to fit rules to an image, use `prodsys evolve`",
            code="no_embedded_rules",
        )
    return str(text)


def _read_entry(entry: Entry) -> Any:
    with prefix_errors(entry.name and f"entry {format_excerpt(entry.name)}"):
        return entry.read()


def _split_entries(
    text: str, path: Path | None = None, view_file: PathLike | None = None
) -> list[Entry]:
    if "\0" in text:
        raise ProdsysError("the file is binary, not text, so it cannot hold rules")
    if re.match(r'\s*\{\s*"prodsys checkpoint"', text):
        raise ProdsysError("this is a checkpoint; resume it with evolve's checkpoint option")
    if cpfg.is_model(text) and not _has_setting("kind", text):
        return cpfg.read_entries(text, path, view_file)
    if view_file is not None:
        raise ProdsysError("view_file is for a cpfg model, which has a line `Lsystem: 1`")
    suffix = _detect_format(text, path.suffix.lower() if path else "")
    if suffix in _PARAMETER_SUFFIXES:
        from prodsys.formats.fractint import parameters

        return parameters.read_entries(text, path)
    if suffix == ".rules":
        return rules_file.read_entries(text, path and path.parent)
    return _READERS.lookup(suffix)(text)


def _detect_format(text: str, suffix: str) -> str:
    """Return the format's suffix. Content wins, so that a system saved under any name loads."""
    if _has_setting("kind", text):
        return ".rules"
    if re.search(r"<(jwf-)?flame\b", text, re.IGNORECASE):
        return ".flame"
    if all(_has_setting(key, text) for key in ("re", "im", "zoom")):
        return ".kfr"
    blocks = list(iter_blocks(text))
    if any(re.search(r"(?i)\btype=lsystem\b", block.body) for block in blocks):
        return ".par"
    lsystem_names = [block.header for block in blocks if re.search(r"(?i)\baxiom\b", block.body)]
    # A brace after a comment marker, a key or an arrow does not open an entry.
    has_lsystem_entry = any(not re.search("[#:=→>]", name) for name in lsystem_names)
    if _has_setting("axiom", text, "[:=]") and not has_lsystem_entry:
        return ".rules"

    # Without such conclusive content, trust a known suffix, and otherwise guess.
    if suffix in _READERS or suffix in _PARAMETER_SUFFIXES:
        return suffix
    if lsystem_names:
        return ".l"
    if is_table(text):
        return ".ifs"
    if not blocks or re.search(r"^[^;\n]*( -> |→)", text, re.MULTILINE):
        return ".rules"
    return ".frm" if any("=" in block.body for block in blocks) else ".ifs"


def _has_setting(key: str, text: str, separators: str = ":") -> bool:
    return bool(re.search(rf"^[ \t]*{key}[ \t]*{separators}", text, re.MULTILINE | re.IGNORECASE))
