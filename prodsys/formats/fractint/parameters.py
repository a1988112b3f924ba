"""Fractint's `.par` files: parameter sets, and the formulas, IFSs and L-systems that they name."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.escape.location import Location
from prodsys.formats.entries import Entry
from prodsys.formats.fractint import formulas
from prodsys.formats.fractint.blocks import Block, iter_blocks
from prodsys.formats.fractint.definitions import find_definition
from prodsys.formats.fractint.escape_time import read_escape_time
from prodsys.formats.fractint.palette import take_palette
from prodsys.formats.fractint.parameter_set import (
    DEFAULT_CORNERS,
    PARAMS_LENGTH,
    SCREEN_ASPECT,
    ParameterSet,
    is_parameter_set,
)

_DEFAULT_IFS_CORNERS = "-8/8/-1/11"
_DEFAULT_LSYSTEM_ORDER = 2

# Shortcuts of the computation, and settings of the screen, the sound and the session.
_IGNORED_KEYS = """passes periodicity symmetry float mathtolerance bfdigits perturbation fillcolor
    video askvideo viewwindows cyclerange cyclelimit textcolors textsafe showdot showorbit
    orbitdelay orbitinterval sound hertz volume attenuate polyphony wavetype attack decay sustain
    srelease scalemap savename savetime overwrite batch comment recordcolors maxlinelength
    rseed randomize debugflag fastrestore""".split()  # noqa: SIM905
# Keys that have no effect on one of the types, although Fractint may save them with it.
_FORMULA_KEYS = ["formulafile", "formulaname", "ismand", "initorbit", "bailoutest"]
_ESCAPE_TIME_KEYS = ["maxiter", "inside", "outside", "bailout", "logmap", "function"]


def read_entries(text: str, path: Path | None = None) -> list[Entry]:
    """Return the parameter sets, followed by the formulas. Other files are sought near `path`."""
    if re.search(r"^>.*\{", text, re.MULTILINE):  # quoted in a mail
        text = re.sub(r"^(> ?)+", "", text, flags=re.MULTILINE)
    blocks = list(iter_blocks(text))
    sets = [block for block in blocks if is_parameter_set(block)]
    definitions = [block for block in blocks if not is_parameter_set(block)]
    directory = path.parent if path else None
    entries = [
        Entry(block.header, functools.partial(_read_entry, block, definitions, directory))
        for block in sets
    ]
    for block in definitions:
        if not re.match(r"(?i)(ifs|lsys):", block.header):
            read_formula = functools.partial(formulas.read_formula, block)
            entries.append(Entry(formulas.get_name(block), read_formula, is_auxiliary=bool(sets)))
    return entries


def _read_entry(block: Block, definitions: list[Block], directory: Path | None) -> Any:
    """Read the parameter set `block`. `definitions` are the file's other entries."""
    with prefix_errors(f"line {block.line}"):
        parameters = ParameterSet(block, directory)
        type_name = parameters.take("type", "mandel")
        _reject_unsupported_passes(parameters)
        if type_name in ("ifs", "lsystem"):
            read_system = _read_ifs if type_name == "ifs" else _read_lsystem
            system, unused_keys = read_system(parameters, definitions), _ESCAPE_TIME_KEYS
        else:
            system, unused_keys = (
                read_escape_time(type_name, parameters, definitions),
                _FORMULA_KEYS,
            )
        parameters.check_all_taken(_IGNORED_KEYS + unused_keys)
        return system


def _reject_unsupported_passes(parameters: ParameterSet) -> None:
    """Take the drawing method, which is only a shortcut unless it draws orbits or outlines."""
    passes = parameters.take("passes")
    if passes.startswith("o"):
        raise ProdsysError("the setting 'passes=o' is not supported")
    if passes in ("b", "t") and parameters.take("fillcolor").isdecimal():
        raise ProdsysError(f"fillcolor with passes={passes}, an outline, is not supported")


def _read_ifs(parameters: ParameterSet, definitions: list[Block]) -> Any:
    from prodsys.formats.fractint.ifs import read_block

    system = read_block(find_definition(parameters, definitions, "ifs", "ifsfile", ".ifs"))
    location, palette = parameters.take_location(_DEFAULT_IFS_CORNERS), take_palette(parameters)
    is_by_map = bool(parameters.take_numbers("params", [0] * PARAMS_LENGTH)[0])
    system = system.replace(
        color_by="map" if is_by_map else "density",
        background=palette[0],
        palette=palette[1 : len(system.rules) + 1 if is_by_map else None],
    )
    if system.dimensions == 3 or not (location.center and location.zoom):
        return system
    return _apply_frame(system, location, half_height=float(2 / location.zoom))


def _apply_frame(system: Any, location: Location, half_height: float) -> Any:
    """Conjugate the maps of a 2D IFS into the frame's axes, since a view cannot turn or stretch."""
    frame = np.array([[axis.real, axis.imag] for axis in location.axes]).T
    inverse, maps = np.linalg.inv(frame), system.maps
    linear = inverse @ maps[:, :4].reshape(-1, 2, 2) @ frame
    maps = np.column_stack([linear.reshape(-1, 4), maps[:, 4:] @ inverse.T])
    center = inverse @ np.array(location.center, dtype=float)
    radii = np.array([SCREEN_ASPECT, 1]) * half_height
    view = [*(center - radii), *(center + radii)]
    return system.replace(maps=maps, weights=system.weights, view=view)


def _read_lsystem(parameters: ParameterSet, definitions: list[Block]) -> Any:
    from prodsys.formats.fractint.lsystems import read_block

    system = read_block(find_definition(parameters, definitions, "lname", "lfile", ".l"))
    parameters.take_location(DEFAULT_CORNERS)  # Fractint always fits an L-system to the screen
    order, *_ = parameters.take_numbers("params", [_DEFAULT_LSYSTEM_ORDER] * PARAMS_LENGTH)
    if not parameters.has("colors"):
        return system.replace(steps=order)
    palette = take_palette(parameters)
    return system.replace(steps=order, palette=palette, background=palette[0])
