"""The presets, which are `.rules` files in the package, and the lookup of a source by name."""

import os
from pathlib import Path
from typing import NamedTuple

from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.files import PathLike


class Preset(NamedTuple):
    """An element of `list_presets`."""

    name: str
    kind: str
    description: str
    text: str


def list_presets() -> list[Preset]:
    """List the presets, grouped by kind.

    Returns
    -------
    list of named tuples
        Each has the `name` that `load` takes, the system's `kind`, a one-line `description`, and
        the `text` of its `.rules` file.
    """
    presets = []
    for name, path in find_presets().items():
        text = path.read_text(encoding="utf-8")
        description = text.partition("\n")[0].removeprefix("# ")
        presets.append(Preset(name, path.parent.name, description, text))
    return presets


def find_presets() -> dict[str, Path]:
    """Return the path of each preset by name, grouped by kind."""
    directory = Path(__file__).parent.parent / "presets"
    return {path.stem: path for path in sorted(directory.glob("*/*.rules"))}


def find_source(source: PathLike) -> Path:
    """Return the path `source` if that file exists, or else the path of the preset of that name."""
    if not isinstance(source, str | os.PathLike):
        raise ProdsysError(f"source must be a preset's name or a path, not {type(source).__name__}")
    path, name = Path(source), str(source).lower().replace("_", "-").replace(" ", "-")
    if "\n" in name or "->" in name:
        raise ProdsysError("source is the text of a system, not its name; ps.parse reads text")
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110  Path.exists can raise
        return path
    if name in find_presets():
        return find_presets()[name]
    if len(path.parts) > 1 or "." in name or os.path.isdir(path):  # noqa: PTH112
        return path  # reading it raises the specific error
    raise make_unknown_name_error("preset", source, find_presets())
