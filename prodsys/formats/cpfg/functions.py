"""The graphical functions and curves that a view provides to a model."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from prodsys.core.errors import prefix_errors
from prodsys.core.files import read_text
from prodsys.core.validation import check_integer
from prodsys.formats.cpfg import data_files
from prodsys.formats.cpfg.data_files import MAX_SAMPLES, Spline, parse_numbers
from prodsys.formats.cpfg.view import View
from prodsys.lsystems.functions import GraphicalFunction

MAX_POINTS = 200_000  # of all functions and curves together

_CURVE_SAMPLES = 100


@dataclass
class ViewFunctions:
    """The functions of a view."""

    # The functions by name, in order, under the call that reads them: `func`, `curveX`, ...
    by_call: dict[str, dict[str, GraphicalFunction]] = field(default_factory=dict)
    curve_lengths: list[float] = field(default_factory=list)
    macros: dict[str, int] = field(default_factory=dict)  # the names in a function set
    point_count: int = 0

    def add_function(self, call: str, name: str, function: GraphicalFunction) -> None:
        """Append `function` to those that `call` selects from."""
        self.point_count += len(function.points)
        check_integer("the point count of all functions", self.point_count, 0, MAX_POINTS)
        self.by_call.setdefault(call, {})[name] = function


def read_functions(view: View) -> ViewFunctions:
    """Read the files of the view's lines `function`, `function set` and `curve`."""
    result = ViewFunctions()
    for line in view.iter_lines("function", "function set", "curve"):
        name, *options = line.value.split() or [""]
        with prefix_errors(f"{line.location}: {name}"):
            text = read_text(view.files.resolve_name(name))
            if line.key == "curve":
                _add_curve(result, text, _parse_sample_count(options, _CURVE_SAMPLES))
            elif line.key == "function":
                _add_function(result, Path(name).stem, data_files.parse_function(text), options)
            else:
                result.by_call["func"], result.macros = {}, {}  # a set replaces earlier functions
                for number, spline in enumerate(data_files.parse_function_set(text), 1):
                    _add_function(result, name := spline.header.get("name", ""), spline, [])
                    result.macros |= {name: number} if name.isidentifier() else {}
    return result


def _add_function(result: ViewFunctions, name: str, spline: Spline, options: list[str]) -> None:
    function = GraphicalFunction(spline.points, kind="spline")
    sample_count = _parse_sample_count(spline.header.get("samples", "").split() or options, 0)
    if sample_count > 2:
        x = np.linspace(0, 1, sample_count)
        function = _make_polyline(x, function(x))
    number, suffix = len(result.by_call.get("func", ())) + 1, re.sub("[^A-Za-z0-9]+", "_", name)
    result.add_function("func", f"f{number}_{suffix}", function)


def _add_curve(result: ViewFunctions, text: str, sample_count: int) -> None:
    """Add the coordinates of a curve, as functions of the fraction of its length."""
    lengths, points = data_files.sample_curve(data_files.parse_contour(text), max(sample_count, 2))
    result.curve_lengths.append(float(lengths[-1]))
    for axis, coordinates in zip("XYZ", points.T, strict=True):
        name = f"curve{len(result.curve_lengths)}_{axis.lower()}"
        result.add_function(
            f"curve{axis}", name, _make_polyline(lengths / lengths[-1], coordinates)
        )


def _make_polyline(x: np.ndarray, y: np.ndarray) -> GraphicalFunction:
    return GraphicalFunction(np.column_stack([x, y]), kind="polyline")


def _parse_sample_count(words: list[str], default: int) -> int:
    count = parse_numbers(words[0], 1)[0] if words else default
    return check_integer("samples", count, -1, MAX_SAMPLES)
