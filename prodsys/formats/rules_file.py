"""The reader of `.rules` text, for every kind of system."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from prodsys.core.documents import Document, locate_error_columns, split_numbered_lines
from prodsys.core.errors import ProdsysError
from prodsys.core.notation import format_value, parse_assignments
from prodsys.core.registry import normalize_name
from prodsys.core.systems import SYSTEM_CLASSES, System
from prodsys.formats.entries import Entry

# Importing a kind's module registers its class.
SYSTEM_CLASSES.locations |= {
    "ifs": "prodsys.ifs",
    "flame": "prodsys.ifs.flames",
    "lsystem": "prodsys.lsystems",
    "escape": "prodsys.escape",
    "classifier": "prodsys.classifiers:Classifier",
    "holland": "prodsys.classifiers:MessageSystem",
    "organizations": "prodsys.classifiers.holland.organizations.system",
    "fuzzy": "prodsys.classifiers:FuzzySystem",
    "relational": "prodsys.classifiers:RelationalRules",
    **dict.fromkeys(
        ["broadcast", "cellular", "cgp", "cgp_v", "state_machine", "fuzzy_machine", "society"],
        "prodsys.automata",
    ),
}

_CODE_FENCE = re.compile(r"```\w*")
_KIND = re.compile(r"kind\b\W*(.*)", re.IGNORECASE)
# The start of a setting that only an L-system has, under any name that its preprocessor accepts.
_LSYSTEM_LINE = re.compile(
    r"\W{0,3}(axiom|angle|variables|initiator|premise|omega|ω|derivation length)\b"
    r"|\W{0,3}(start|initial)(ing)?( symbol| string| word)?\s*[:=]\s*[^\d\s(#.,-]"
    r"|(n\s*=.*)?δ\s*=|w\s*:",
    re.IGNORECASE,
)


def read_entries(text: str, directory: Path | None = None) -> list[Entry]:
    """Return the single entry of a `.rules` text."""
    return [Entry("", lambda: read_system(text, directory))]


def read_system(text: str, directory: Path | None = None) -> System[Any, Any, Any]:
    """Parse a `.rules` text into a system of the kind that it declares or implies."""
    if "`" not in text:  # a word processor's soft line breaks, unless they may be quoted symbols
        text = re.sub("[\v\u2028]", "\n", text)
    with locate_error_columns(text):
        document = parse_document(text)
        document.directory = directory
        document.take_format_version()
        system_class = document.take("kind", SYSTEM_CLASSES.lookup)
        system_class = system_class or SYSTEM_CLASSES.lookup(_infer_kind(document))
        with document.locate_setting_errors():
            system = system_class.from_document(document)
        document.check_all_taken()
    return system


def parse_document(text: str) -> Document:
    """Split a `.rules` text into its settings, rules and sections."""
    lines = [line for line in split_numbered_lines(text) if not _CODE_FENCE.fullmatch(line[1])]
    if is_lsystem([line for _, line in lines]):
        from prodsys.lsystems.lines import prepare_lines

        lines = prepare_lines(lines)
    return Document.from_lines(lines)


def with_settings(
    system: System[Any, Any, Any], settings: Mapping[str, Any]
) -> System[Any, Any, Any]:
    """Return `system` with new values for some of its settings, constants or functions."""
    if not settings:
        return system
    document, remaining = system.to_document(), dict(settings)
    changed = {}
    for key in ("constants", "functions"):
        if assignments := parse_assignments(document.settings.get(key) or ""):
            pairs = (
                f"{name}={format_value(remaining.pop(name, old))}"
                for name, old in assignments.items()
            )
            changed[key] = " ".join(pairs)
    changed |= remaining
    document.settings |= dict.fromkeys(changed)  # so that errors name no generated line
    document = Document.parse(str(document))
    document.settings |= changed
    changed_system = type(system).from_document(document)
    document.check_all_taken()
    return changed_system


def is_lsystem(lines: list[str]) -> bool:
    """Return whether `lines`, which have no comments, declare or imply an L-system."""
    has_lsystem_line = False
    for line in lines:
        if kind := _KIND.fullmatch(line):
            return normalize_name(kind[1]) == "lsystem"
        has_lsystem_line = has_lsystem_line or bool(_LSYSTEM_LINE.match(line))
    return has_lsystem_line


def _infer_kind(document: Document) -> str:
    conditions = {re.sub(r"[\s()]", "", rule.condition).lower() for rule in document.rules}
    if document.take("axiom", str) is not None:
        return "lsystem"
    if conditions in ({"x,y"}, {"x,y,z"}):
        return "ifs"
    if conditions and not any(condition.strip("01#") for condition in conditions):
        return "classifier"
    if not (document.settings or document.rules):
        raise ProdsysError("there are no settings (key: value) or rules (condition -> result)")
    if not get_close_matches("kind", document.settings):
        if get_close_matches("axiom", document.settings):
            document.require("axiom", str)  # reports the misspelt key and its line
        raise ProdsysError("a line `kind: ...` or, for an L-system, `axiom: ...` is missing")
    return document.require("kind", str)
