"""Reader of the flame XML of flam3, Apophysis, Fractorium and JWildfire."""

import html
import itertools
import re
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml.ElementTree import fromstring

from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.validation import check_integer
from prodsys.formats.entries import Entry
from prodsys.formats.flam3.attributes import Attributes, read_number
from prodsys.formats.flam3.dialects import Dialect, detect_dialect
from prodsys.formats.flam3.extensions import (
    check_supported,
    convert_extensions,
    has_3d_camera,
    read_background,
)
from prodsys.formats.flam3.flattening import flatten_rule, is_planar
from prodsys.formats.flam3.motion_curves import apply_motion_curves
from prodsys.formats.flam3.palettes import read_palette
from prodsys.formats.flam3.xforms import read_symmetry, read_xform
from prodsys.ifs.flames import Flame
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.system import MAX_RULE_COUNT, METADATA_KEYS
from prodsys.ifs.flames.xform_rules import FlameRule

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FLAME_START = re.compile(r"(?=<(?:jwf-)?flame(?:[\s>/]|\Z))", re.IGNORECASE)
_FLAME_END = re.compile(r"</flame\s*>", re.IGNORECASE)
_NAME_ATTRIBUTE = re.compile(r"""[^>]*?\sname\s*=\s*("[^"]*"|'[^']*')""", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")  # Apophysis does not escape names
# JWildfire writes attribute names that are not valid XML: `log#1#` and `crop_color mode`.
_REPEATED_VARIATION = re.compile(r'#(\d+)#(?=[\w ]*=")')
_SPACE_IN_NAME = re.compile(r'(?<=" )(\w+) (?=\w+=")')

_FLAM3_DEFAULTS = {"size": "100 100", "center": "0 0", "scale": "50", "quality": "1"}


def read_entries(text: str) -> list[Entry]:
    """Split `text` into flames. Each is parsed separately, as many files have no root element."""
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    preamble, *fragments = _FLAME_START.split(uncommented)
    if not fragments:
        raise ProdsysError("there is no <flame> element")
    entries, line = [], 1 + preamble.count("\n")
    for fragment in fragments:
        name = html.unescape(match[1][1:-1]) if (match := _NAME_ATTRIBUTE.match(fragment)) else ""
        entries.append(Entry(name, partial(_read_flame, fragment, line)))
        line += fragment.count("\n")
    return entries


def _parse_element(text: str, line: int) -> Element:
    """Parse the flame that starts `text`, with tags and attribute names in lower case."""
    if text.lower().startswith("<jwf-"):
        raise ProdsysError(f"line {line}: JWildfire's layered <jwf-flame> is not supported")
    if not (end := _FLAME_END.search(text)):
        raise ProdsysError(f"the <flame> on line {line} has no </flame>: the file is truncated")
    text = _BARE_AMPERSAND.sub("&amp;", text[: end.end()])
    text = _REPEATED_VARIATION.sub(r".\1", text)
    text = _SPACE_IN_NAME.sub(r"\1_", text)
    try:
        flame: Element = fromstring(text)
    except ParseError as error:
        cause = f"invalid XML: {ErrorString(error.code)}"
        raise ProdsysError(f"line {line + error.position[0] - 1}: {cause}") from None
    for element in [flame, *flame]:
        element.tag = element.tag.lower()
        element.attrib = {name.lower(): value for name, value in element.attrib.items()}
    return flame


def _read_flame(text: str, line: int) -> Flame:
    """Read the flame that starts `text`, which is on line `line` of its file."""
    flame = _parse_element(text, line)
    dialect = detect_dialect(flame.attrib)
    rules, final = _read_rules(flame, dialect)
    check_supported(flame)
    attributes = {
        "supersample" if name == "oversample" else name: value
        for name, value in flame.items()
        if value
    }
    options = _read_options(attributes, dialect)
    all_rules = [*rules, final] if final else rules
    if dialect is not Dialect.PRODSYS and is_planar(all_rules, has_3d_camera(attributes)):
        rules, final = list(map(flatten_rule, rules)), final and flatten_rule(final)
        options["preserve_z"] = False
    return Flame(rules, final=final, colors=read_palette(flame), **options)


def _read_options(attributes: Attributes, dialect: Dialect) -> dict[str, Any]:
    """Return the settings, the metadata and the background, as keywords of `Flame`."""
    values: dict[str, Any] = {**_FLAM3_DEFAULTS, **attributes}
    values |= convert_extensions(attributes, dialect)
    names = (*FlameSettings.get_specs(), *METADATA_KEYS)
    options = {name: values[name] for name in names if name in values}
    if any(background := read_background(attributes)):  # rounded as in flam3's images
        options["background"] = [int(min(max(256 * level, 0), 255)) for level in background]
    minimum = read_number(attributes, "estimator_minimum")
    if minimum and minimum == read_number(attributes, "estimator_radius", 9):
        options["estimator_radius"] = 0  # flam3 skips density estimation with a single kernel
    return options


def _read_rules(flame: Element, dialect: Dialect) -> tuple[list[FlameRule], FlameRule | None]:
    """Return the rules and the final rule."""
    rules: list[FlameRule] = []
    finals: list[FlameRule] = []
    frame = read_number(flame.attrib, "frame", 1)
    for element in flame:
        tag, index = element.tag, len(rules) + len(finals)
        with prefix_errors(f"xform {len(rules) + 1}" if tag == "xform" else f"<{tag}>"):
            attributes = apply_motion_curves(element.attrib, frame)
            if tag == "xform":
                rules.append(read_xform(attributes, index, dialect, is_final=False))
            elif tag == "finalxform" and element.get("enabled") != "0":
                finals.append(read_xform(attributes, index, dialect, is_final=True))
            elif tag == "symmetry":
                rules += read_symmetry(attributes)
        check_integer("the number of rules", len(rules), 0, MAX_RULE_COUNT)
    if len(finals) > 1:
        raise ProdsysError(f"more than one <finalxform> is not supported, got {len(finals)}")
    if dialect is Dialect.FRACTORIUM:
        _redirect_dead_ends(rules)
    if (solo_index := read_number(flame.attrib, "soloxform", -1)) >= 0:
        for index, rule in enumerate(rules):
            if index != solo_index:
                rules[index] = rule.replace(attributes={**rule.attributes, "opacity": 0})
    return rules, finals[0] if finals else None


def _redirect_dead_ends(rules: list[FlameRule]) -> None:
    """Let the first rule follow any rule whose `chaos` excludes all, as Fractorium does."""
    for index, rule in enumerate(rules):
        factors = itertools.chain(rule.attributes.get("next", ()), itertools.repeat(1))
        if not any(other.weight and factor for other, factor in zip(rules, factors, strict=False)):
            first_only = (1.0, *[0.0] * (len(rules) - 1))
            rules[index] = rule.replace(attributes={**rule.attributes, "next": first_only})
