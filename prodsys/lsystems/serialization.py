"""Conversion between the arguments of `LSystem` and a `.rules` document."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from prodsys.core.documents import DECLARATION_KEY, Document
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.expressions.statements import format_lines
from prodsys.core.notation import RuleText, format_value, parse_assignments
from prodsys.core.settings import FieldSpec
from prodsys.core.validation import check_integer
from prodsys.graphics.scene_style import SceneStyle
from prodsys.lsystems.declarations import BLOCK_NAMES, check_mapping
from prodsys.lsystems.evaluation import Constants, evaluate_constants
from prodsys.lsystems.organs.declarations import (
    Organ,
    collect_organ_options,
    list_organ_specs,
    parse_organ_options,
)
from prodsys.lsystems.productions import format_production, format_symbols
from prodsys.lsystems.settings import DEFAULT_LINE_SYMBOLS, SYMBOL_SETTINGS, LSystemSettings
from prodsys.lsystems.turtle_options import Tropism

_NUMERIC_SETTINGS = [
    name for name, spec in LSystemSettings.get_specs().items() if {int, float} & {*spec.types}
]
_OPTION_COLLECTORS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "organs": collect_organ_options,
    "tropisms": Tropism.collect_options,
}
_RECURSIVE_SECTIONS = ("decomposition", "interpretation")
_DECLARATION_SECTIONS = ("variables", "functions")
_DEFINE = re.compile(r"#define\s+(\w+)\s+(.+)")
_DEGREE_SUFFIX = re.compile(r"(?:[°◦º˚]|(?<=[0-9]) ?deg(?:rees)?)$")


def read_arguments(document: Document) -> dict[str, Any]:
    """Take the constructor arguments from `document`."""
    # The constants come first, because a setting may be an expression of them.
    constants = _take_defines(document) | document.take("constants", parse_assignments, {})
    with prefix_errors("constants"):
        constant_values = evaluate_constants(constants)
    settings = {
        name: document.take(name, partial(_parse_setting, spec, constant_values))
        for name, spec in LSystemSettings.get_specs().items()
    }
    settings |= _take_declarations(document, constant_values)
    for name in document.settings.keys() & {*_DECLARATION_SECTIONS}:
        raise ProdsysError(f"{name} must be declared one a line, below a line `[{name}]`")
    return settings | {
        "axiom": document.require("axiom", str),
        "rules": document.take_rules(),
        "constants": constants,
        "tables": _take_rule_sections(document, "table"),
        "subsystems": _take_subsystems(document, constant_values),
        **{name: document.take_section(name).take_rules() for name in _RECURSIVE_SECTIONS},
        **{name: document.take_section(name).take_source() for name in _DECLARATION_SECTIONS},
        "blocks": {name: document.take_section(name).take_source() for name in BLOCK_NAMES},
        "style": SceneStyle.from_document(document),
    }


def _take_subsystems(document: Document, constants: Constants) -> dict[int, list[RuleText]]:
    """Return the rules of each subsystem by its number, which may be written as a constant."""
    subsystems = {}
    for name, rules in _take_rule_sections(document, "subsystem").items():
        with prefix_errors(f"[subsystem {name}]"):
            number = check_integer("the number", parse_number(name, constants), 1)
            if number in subsystems:
                raise ProdsysError(f"there are two subsystems with the number {number}")
        subsystems[number] = rules
    return subsystems


def _take_rule_sections(document: Document, keyword: str) -> dict[str, list[RuleText]]:
    """Return the rules of each section ``[keyword name]`` by name."""
    headings = [name for name in document.sections if name.lower().startswith(f"{keyword} ")]
    return {
        heading[len(keyword) :].strip(): document.take_section(heading).take_rules()
        for heading in headings
    }


def _parse_setting(spec: FieldSpec, constants: Constants, text: str) -> Any:
    """Parse one setting. A number may end in a degree sign, and stays text if it uses constants."""
    if spec.name not in _NUMERIC_SETTINGS:
        return spec.check_value(text)
    if spec.name == "angle" and re.search(r"\bpi\b|π", text) and not re.search(r"/\s*pi\b", text):
        raise ProdsysError(f"the unit is degrees, but {format_excerpt(text)} looks like radians")
    value = spec.check_value(parse_number(text := _DEGREE_SUFFIX.sub("", text), constants))
    return text if _uses_constants(text, constants) else value


def extract_expressions(options: dict[str, Any], constants: Any) -> dict[str, Any]:
    """Replace each of `options` that is an expression of `constants` by its value, in place.

    Returns the replaced options, which are evaluated again when a constant changes.
    """
    constants = check_mapping("constants", constants)

    # Numeric settings, such as angle="spread/2".
    names = [name for name in _NUMERIC_SETTINGS if _uses_constants(options.get(name), constants)]
    expressions: dict[str, Any] = {name: " ".join(options[name].split()) for name in names}
    for name, text in expressions.items():
        with prefix_errors(name):
            options[name] = parse_number(text, evaluate_constants(constants))

    for key in _OPTION_COLLECTORS:
        if isinstance(options.get(key), Mapping):
            options[key], sources = _evaluate_entries(
                key, options[key], evaluate_constants(constants)
            )
            if sources != options[key]:
                expressions[key] = sources
    return expressions


def _evaluate_entries(
    key: str, entries: Mapping[str, Any], constants: Constants
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the objects and the sources of all organs or tropisms, as `_evaluate_entry` does."""
    objects, sources = dict(entries), dict(entries)
    for name, entry in entries.items():
        if isinstance(entry, str | Mapping):
            with prefix_errors(f"{key}[{name!r}]"):
                options = _OPTION_COLLECTORS[key](entry)
                objects[name], sources[name] = _evaluate_entry(key, options, constants)
    return objects, sources


def _evaluate_entry(key: str, options: dict[str, Any], constants: Constants) -> tuple[Any, Any]:
    """Evaluate the `options` of one organ or tropism; `key` is "organs" or "tropisms".

    Returns the object and its source. The source is text that keeps the expressions if an option
    uses `constants`, and otherwise the object itself.
    """
    specs = list_organ_specs() if key == "organs" else Tropism.get_specs().values()
    numeric_names = {spec.name for spec in specs if {int, float} & {*spec.types}}
    expressions = {
        name: " ".join(text.split())
        for name, text in options.items()
        if name in numeric_names and _uses_constants(text, constants)
    }
    options = options | {name: parse_number(text, constants) for name, text in expressions.items()}
    entry = Organ.convert(options) if key == "organs" else Tropism.convert(options)
    if not expressions:
        return entry, entry

    # The source is the entry's text, with the expressions in place of their values.
    prefixes = tuple(f"{name}=" for name in expressions)
    parts = [part for part in str(entry).split(" ") if not part.startswith(prefixes)]
    return entry, " ".join([*parts, *map("=".join, expressions.items())])


def _uses_constants(value: object, constants: Collection[str]) -> bool:
    """Return whether `value` is the text of an expression that names one of `constants`."""
    return isinstance(value, str) and any(name in constants for name in re.findall(r"\w+", value))


def _take_declarations(document: Document, constants: Constants) -> dict[str, dict[str, Any]]:
    """Take the ``organ Name:`` and ``tropism Name:`` lines, as `organs` and `tropisms`."""
    parsers = _OPTION_COLLECTORS | {
        "organs": partial(parse_organ_options, directory=document.directory)
    }

    def parse_entry(table_name: str, text: str) -> Any:
        """Return the entry's source, which preserves its expressions."""
        _, source = _evaluate_entry(table_name, parsers[table_name](text), constants)
        return source

    tables: dict[str, dict[str, Any]] = {table_name: {} for table_name in parsers}
    for key in list(document.settings):
        if match := DECLARATION_KEY.fullmatch(key):
            table_name = f"{match[1]}s"
            tables[table_name][match[2]] = document.take(key, partial(parse_entry, table_name))
    return tables


def _take_defines(document: Document) -> dict[str, str]:
    """Remove ABOP's ``#define R 1.4`` lines from `document`, and return them as constants."""
    constants: dict[str, str] = {}
    for match in filter(None, [*map(_DEFINE.fullmatch, document.data)]):
        if match[1] in constants:
            raise ProdsysError(f"the constant {match[1]} is defined twice")
        constants[match[1]] = match[2].partition("/*")[0].strip()
        document.data.remove(match[0])
    return constants


def build_document(arguments: Mapping[str, Any], environment: str | None) -> Document:
    """Build the document of validated constructor `arguments`, omitting default values."""
    names = arguments["modules"]
    constants = (
        f"{name}={' '.join(format_value(value).split())}"
        for name, value in arguments["constants"].items()
    )
    header = {
        "modules": " ".join(names) or None,
        "constants": ", ".join(constants) or None,
        "axiom": arguments["axiom"].to_text(" " if names else ""),
        "environment": environment,
    }
    settings = header | _format_settings(arguments) | arguments["style"].to_settings()
    rules = [format_production(rule, names) for rule in arguments["rules"]]
    return Document(settings, rules, _build_sections(arguments))


def _format_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that differ from their defaults, with a key per organ and tropism."""
    names = arguments["modules"]
    defaults = {name: spec.default for name, spec in LSystemSettings.get_specs().items()}
    defaults |= {"draws": DEFAULT_LINE_SYMBOLS[arguments["turtle"]], "modules": names}
    settings = {key: arguments[key] for key in defaults if arguments[key] != defaults[key]}
    for keyword in ("organ", "tropism"):
        entries = settings.pop(f"{keyword}s", {})
        settings |= {f"{keyword} {name}": str(entry) for name, entry in entries.items()}
    for key in settings.keys() & SYMBOL_SETTINGS:
        settings[key] = format_symbols(settings[key], names)
    return settings


def _build_sections(arguments: Mapping[str, Any]) -> dict[str, Document]:
    """Return the sections by heading: sets of rules, and then declarations and statement blocks."""
    rule_sets = {f"table {name}": rules for name, rules in arguments["tables"].items()}
    rule_sets |= {f"subsystem {number}": rules for number, rules in arguments["subsystems"].items()}
    rule_sets |= {name: arguments[name] for name in _RECURSIVE_SECTIONS if arguments[name]}
    sections = {
        heading: Document(rules=[format_production(rule, arguments["modules"]) for rule in rules])
        for heading, rules in rule_sets.items()
    }
    blocks = {name: arguments[name] for name in _DECLARATION_SECTIONS} | arguments["blocks"]
    return sections | {
        name: Document(data=format_lines(code)) for name, code in blocks.items() if code
    }
