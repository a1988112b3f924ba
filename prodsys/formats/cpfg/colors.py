"""Readers of cpfg's binary colour maps (`.map`) and material tables (`.mat`)."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.files import read_bytes
from prodsys.formats.cpfg.files import ModelFiles

_TABLE_SIZE = 256
_RAMP_SIZE = 64
_MAP_OPTION, _MATERIAL_OPTION = "m", "M"  # of cpfg's command line
_DEFAULT_MAP = np.full((_TABLE_SIZE, 3), 200, np.uint8)  # grey, for a table that no option names

_MATERIAL_RECORD = np.dtype(
    [
        ("index", "u1"),
        ("transparency", "u1"),
        *((name, "u1", 3) for name in ("ambient", "diffuse", "emissive", "specular")),
        ("shininess", "u1"),
    ]
)


class ColorTable(NamedTuple):
    """Colours with shape (n, 3), or else records of `_MATERIAL_RECORD` by colour index."""

    colors: ByteArray | None = None
    materials: dict[int, Any] | None = None
    surface_colors: ByteArray | None = None  # like `colors`, where surfaces are shaded


def read_color_table(files: ModelFiles, prefers_materials: bool) -> ColorTable:
    """Read the colour maps or the material tables of a model. Each fills its own 256 indices."""
    paths = _find_tables(files, prefers_materials)
    materials: dict[int, Any] = {}
    colors = None
    for (option, number), path in sorted(paths.items()):
        data, offset = read_bytes(path), (number - 1) * _TABLE_SIZE
        with prefix_errors(path.name):
            if option == _MATERIAL_OPTION:
                materials |= {
                    offset + int(record["index"]): record for record in _parse_materials(data)
                }
            else:
                previous = _DEFAULT_MAP if colors is None else colors
                colors = np.vstack([np.resize(previous, (offset, 3)), _parse_color_map(data)])
    return ColorTable(materials=materials) if materials else ColorTable(colors)


def add_surface_colors(table: ColorTable, ambient: float, diffuse: float) -> ColorTable:
    """Return `table` with the mean colour that each index gives to a lit surface.

    A colour map is ramps of 64 entries, in which cpfg scales the index by the illumination.
    """
    if table.colors is None:
        return table
    ramps, levels = np.divmod(np.arange(len(table.colors)), _RAMP_SIZE)
    # Average over eight values of the diffuse cosine from 0.5 to 1.
    illumination = ambient + diffuse * np.linspace(0.5, 1, 8)[:, None]
    indices = ramps * _RAMP_SIZE + (levels * illumination).clip(0, _RAMP_SIZE - 1).astype(int)
    return table._replace(surface_colors=table.colors[indices].mean(axis=0).astype(np.uint8))


def _find_tables(files: ModelFiles, prefers_materials: bool) -> dict[tuple[str, int], Path]:
    """Return the files by the letter and the number of their option, as in ``-m2 FILE``."""
    tables = {}
    for word, name in pairwise(files.command):
        if match := re.fullmatch("-([mM])([1-8]?)", word):
            option, number = match.groups()
            tables[option, int(number or 1)] = files.resolve_name(name)
    if tables:
        return tables
    paths = files.find_companions(".map", ".mat")
    map_paths = [path for path in paths if path.suffix.lower() == ".map"]
    material_paths = [path for path in paths if path not in map_paths]
    option, paths = _MAP_OPTION, map_paths
    if material_paths and (prefers_materials or not map_paths):
        option, paths = _MATERIAL_OPTION, material_paths
    if len(paths) > 1:
        raise ProdsysError(
            f"the colours may be in {' or '.join(path.name for path in paths)}; give one of them "
            "the model's name, or record cpfg's command line in a file `specifications`"
        )
    return {(option, 1): paths[0]} if paths else {}


def _parse_color_map(data: bytes) -> ByteArray:
    if len(data) != 3 * _TABLE_SIZE:
        raise ProdsysError(f"a colour map has {3 * _TABLE_SIZE} bytes, got {len(data)}")
    return np.frombuffer(data, np.uint8).reshape(_TABLE_SIZE, 3)


def _parse_materials(data: bytes) -> Any:
    if not data or len(data) % _MATERIAL_RECORD.itemsize:
        raise ProdsysError(
            f"a material table has records of {_MATERIAL_RECORD.itemsize} bytes, got {len(data)}"
        )
    return np.frombuffer(data, _MATERIAL_RECORD)
