"""Assembly of an `LSystem` from a model and the files that go with it."""

import re
from itertools import chain
from pathlib import Path

from prodsys.core import progress
from prodsys.core.errors import LimitError, ProdsysError
from prodsys.core.files import PathLike, read_text
from prodsys.formats.cpfg.appearance import read_view_colors, translate_appearance
from prodsys.formats.cpfg.expressions import Globals
from prodsys.formats.cpfg.files import ModelFiles
from prodsys.formats.cpfg.functions import read_functions
from prodsys.formats.cpfg.model import collect_words, translate_model
from prodsys.formats.cpfg.preprocessor import preprocess_text
from prodsys.formats.cpfg.syntax import parse_model
from prodsys.formats.cpfg.turtle_settings import DEFAULT_ANGLE, translate_turtle
from prodsys.formats.cpfg.view import View
from prodsys.lsystems import LSystem

_OMITTED_COMMANDS = {
    "@L": "labels (@L) are not drawn",
    "@S": "system commands (@S) are not run",
}


def read_model(text: str, path: Path | None, view_file: PathLike | None) -> LSystem:
    """Translate the model `text`, which is in the file `path` unless that is None."""
    try:
        return _build_system(text, ModelFiles(path), view_file)
    except RecursionError:
        raise LimitError("the macros, includes or statements are nested too deeply") from None


def _build_system(text: str, files: ModelFiles, view_file: PathLike | None) -> LSystem:
    view = _read_view(files, view_file)
    functions = read_functions(view)  # first, as a function set defines macros
    systems = parse_model(preprocess_text(text, files, functions.macros))
    symbols = " ".join("".join(term.symbol for term in word) for word in collect_words(systems))
    if "?E" in symbols:
        raise ProdsysError(
            f"the model needs {_describe_environment(files)} to answer ?E, and prodsys runs no "
            "programs; in a `.rules` file, a Python function can be the `environment`"
        )
    names = {call: list(by_name) for call, by_name in functions.by_call.items()}
    arguments = translate_model(systems, Globals(names, functions.curve_lengths))
    table = read_view_colors(files, view)
    style = translate_appearance(view, table)
    system = LSystem(
        **arguments,
        **translate_turtle(view, table.surface_colors, style["textures"]),
        **style,
        functions=dict(chain.from_iterable(each.items() for each in functions.by_call.values())),
    )
    _warn_of_omissions(symbols, view)
    _report_animation(files, arguments["steps"])
    return system


def _read_view(files: ModelFiles, view_file: PathLike | None) -> View:
    paths = files.find_companions(".v") if view_file is None else [Path(view_file)]
    if len(paths) > 1:
        raise ProdsysError(
            f"the view may be {' or '.join(path.name for path in paths)}; choose one with "
            "--view-file or view_file="
        )
    if not paths:
        progress.show_warning(
            f"there is no view file (.v), so cpfg's defaults apply, such as an angle of "
            f"{DEFAULT_ANGLE:g} degrees; give one with --view-file or view_file="
        )
    return View.read(paths[0]) if paths else View([], files)


def _describe_environment(files: ModelFiles) -> str:
    for path in files.find_companions(".e"):
        if match := re.search(r"(?im)^[ \t]*executable\s*:\s*(\S+)", read_text(path)):
            return f"the environment program `{Path(match[1]).name}` ({path.name})"
    return "an environment program"


def _warn_of_omissions(symbols: str, view: View) -> None:
    messages = [message for command, message in _OMITTED_COMMANDS.items() if command in symbols]
    messages += [f"{line.location} is not drawn" for line in view.iter_lines("background scene")]
    for message in messages:
        progress.show_warning(message)


def _report_animation(files: ModelFiles, steps: int) -> None:
    """Report what cpfg's animation shows beyond the picture of the derivation length."""
    for path in files.find_companions(".a")[:1]:
        animation = View.read(path)
        if (last_frame := animation.get_number("last frame", -1)) > steps:
            progress.show_notice(
                f"the derivation length is {steps}; {path.name} runs to step {last_frame:.0f}"
            )
        if not animation.get_flag("clear between frames", True):
            progress.show_warning(
                f"{path.name} draws each step over the previous ones; only one step is drawn"
            )
