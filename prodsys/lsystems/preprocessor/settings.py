"""Translation of settings that have other names or separators.

>>> [translate_setting(text, ()) for text in ["Start symbol = X", "Iterations 5", "n = nF"]]
['axiom: X', 'steps: 5', None]
"""

import re
from collections.abc import Collection

from prodsys.core.notation import find_arrow
from prodsys.graphics.scene_style import SceneStyle
from prodsys.lsystems.preprocessor.rules import strip_quotes
from prodsys.lsystems.settings import LSystemSettings

SETTING_NAMES = {
    "axiom",
    "constants",
    "#define",
    *LSystemSettings.get_specs(),
    *SceneStyle.get_specs(),
}
NATURAL_WORD = re.compile(r"[^\W\d_][a-z]{2,}|[A-Z]{4,}")  # unlikely to be symbols

_SYNONYMS = {  # regular expressions, by the name of the setting
    "axiom": [
        *["ω", r"w(?=\s*:)", "omega", "premise", "initiator", "start"],
        "(?:start|initial)(?:ing)? (?:symbol|string|word)",
    ],
    "angle": [
        *["δ", "θ", "delta", "theta", "angle increment"],
        "(?:turn|turning|branching|rotation) angle",
    ],
    "steps": [
        *["n", "order", "derivation length", "(?:recursion )?depth"],
        "(?:number of )?(?:iterations|generations)",
    ],
    "ignore": ["#ignore"],
    "consider": ["#consider"],
}
_SEPARATORS = [
    r"\s*(?:[:=]|-*->|→)\s*",  # Axiom = X
    r"(?:(?<=#ignore)|(?<=#consider))\s+",  # #ignore +-
    r"\s+(?=[\d.]+\S?$)",  # Angle 60°
]
# Each setting is a named group.
_KEY = "|".join(f"(?P<{key}>{'|'.join([key, *names])})" for key, names in _SYNONYMS.items())
_KNOWN_SETTING = re.compile(
    f"(?:{_KEY})(?P<separator>{'|'.join(_SEPARATORS)})(?P<value>.*)", re.IGNORECASE
)
_ASSIGNMENT = re.compile(r"(?P<name>[^\W\d][\w -]*)=(?!>)(?P<value>.*)")  # line width = 2


def has_setting_key(text: str) -> bool:
    """Return whether `text` starts with a synonym of a setting and a separator."""
    return bool(_KNOWN_SETTING.fullmatch(text))


def translate_setting(text: str, names: Collection[str]) -> str | None:
    """Return ``key: value`` if `text` sets a value under another name or with another separator."""
    if match := _KNOWN_SETTING.fullmatch(text):
        key, value = next(key for key in _SYNONYMS if match[key]), match["value"].strip()
        if not _is_rule_for_symbol(match[key], match["separator"].strip(), value, names):
            has_symbols = key in ("ignore", "consider")  # which may include , and ;
            return f"{key}: {strip_quotes(value if has_symbols else value.rstrip(',;'))}"
    match = _ASSIGNMENT.fullmatch(text)
    if match and NATURAL_WORD.search(match["name"]) and not find_arrow(text):
        return f"{match['name'].strip()}: {match['value'].strip()}"
    return None


def _is_rule_for_symbol(name: str, separator: str, value: str, names: Collection[str]) -> bool:
    """Return whether a synonym is a predecessor, as in ``n = nF``, ``ω -> F``, ``w : x -> F``."""
    if separator not in (":", "="):
        return len(name) == 1 or name in names
    if name in ("n", "N"):
        return not re.fullmatch(r"\d+[,;]?", value)
    return bool(find_arrow(f" {value}"))
