"""The settings that a system's `.rules` text can hold, described for forms."""

import math
from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any, NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import format_value
from prodsys.core.registry import Registry
from prodsys.core.settings import FieldSpec, Settings
from prodsys.core.systems import System

_SETTINGS_CLASSES: Registry[type[Settings]] = Registry(
    "kind",
    {
        "lsystem": "prodsys.lsystems.settings:LSystemSettings",
        "flame": "prodsys.ifs.flames.settings:FlameSettings",
        "escape": "prodsys.escape.location:Location",
    },
)
_STEPS = FieldSpec(None, "The number of steps.", "steps", minimum=0, annotation=int)
_TABLE_KEYS = ("organs", "tropisms", "materials", "textures")  # each has lines of its own


class Setting(NamedTuple):
    """The description of one line ``key: value`` of a `.rules` text.

    Attributes
    ----------
    key : str
        The key.
    description : str
        One or two sentences, in Markdown.
    value_type : {int, float, bool, str}
        The type of the value. A list, a colour or a size is a ``str``.
    default : str
        The value in effect without the line, as text; empty if the system computes it.
    minimum, maximum : float
        The bounds of a number; infinite if there are none.
    is_minimum_exclusive : bool
        Whether a number must be above `minimum`.
    choices : tuple of str
        The allowed words, if they are limited. A number's are alternatives to it, such as ``auto``.
    """

    key: str
    description: str = ""
    value_type: type = str
    default: str = ""
    minimum: float = -math.inf
    maximum: float = math.inf
    is_minimum_exclusive: bool = False
    choices: tuple[str, ...] = ()


def list_settings(system: System[Any, Any, Any]) -> list[Setting]:
    """Describe the settings of a system that a form can edit, with those of its pictures.

    Parameters
    ----------
    system : System
        The system.

    Returns
    -------
    list of Setting
        The settings. `RulesSource` finds and changes their values.

    Examples
    --------
    >>> import prodsys as ps
    >>> settings = {setting.key: setting for setting in list_settings(ps.load("nautilus"))}
    >>> settings["gamma"].value_type, settings["gamma"].default
    (<class 'float'>, '4')
    """
    if not isinstance(system, System):
        raise ProdsysError(f"system must be a System, got {format_excerpt(system)}")
    has_lines = system.kind in ("lsystem", "ifs")
    excluded_keys = _TABLE_KEYS if has_lines else (*_TABLE_KEYS, "line_width", "camera")
    specs = {spec.key: spec for spec in _iter_specs(system) if spec.key not in excluded_keys}
    return [*map(_describe_spec, specs.values())]


def _iter_specs(system: System[Any, Any, Any]) -> Iterator[FieldSpec]:
    if system.kind in ("ifs", "escape"):
        yield _STEPS
    if system.kind == "ifs":
        from prodsys.ifs.rendering import COLOR_MODES

        yield FieldSpec(None, "What selects a point's colour.", "color_by", choices=COLOR_MODES)
    if system.kind in _SETTINGS_CLASSES:
        yield from _SETTINGS_CLASSES.lookup(system.kind).get_specs().values()
    for name in ("settings_class", "style"):
        if settings := getattr(system, name, None):
            yield from settings.get_specs().values()


def _describe_spec(spec: FieldSpec) -> Setting:
    value_type = next((each for each in (float, int, bool) if each in spec.types), str)
    return Setting(
        spec.key,
        spec.description,
        value_type,
        "" if spec.default is None or spec.default is MISSING else format_value(spec.default),
        spec.minimum if spec.above is None else spec.above,
        spec.maximum,
        spec.above is not None,
        ("yes", "no") if value_type is bool else tuple(spec.choices or ()),
    )
