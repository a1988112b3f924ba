"""The settings that declare organs and tropisms, and those of cpfg's turtle."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import format_value, parse_assignments
from prodsys.core.settings import Settings, declare_field
from prodsys.lsystems.organs.cylinders import MAX_SIDES
from prodsys.lsystems.organs.shapes import Numbers, declare_angle, declare_numbers, declare_vector

Entry = TypeVar("Entry")

MAX_DECLARATIONS = 256


class Declarations(dict[str, Entry]):
    """Declarations by name, in order. They are not modified, so settings can be cache keys."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and list(self.items()) == list(other.items())

    def __ne__(self, other: object) -> bool:  # dict's would ignore the order
        return not self == other


def check_declarations(
    convert: Callable[[Any], Entry], name: str, value: Any
) -> Declarations[Entry] | None:
    """Convert each value of a mapping by module name. An empty mapping gives None."""
    if not isinstance(value, Mapping):
        raise ProdsysError(f"{name} must be a dict by module name, got {format_excerpt(value)}")
    if len(value) > MAX_DECLARATIONS:
        raise ProdsysError(f"{name} has at most {MAX_DECLARATIONS} entries, got {len(value)}")
    declarations: Declarations[Entry] = Declarations()
    for key, entry in value.items():
        if not (isinstance(key, str) and re.fullmatch(r"[^\W\d]\w*|\d", key)):
            raise ProdsysError(f"a name in {name} must be an identifier, got {format_excerpt(key)}")
        with prefix_errors(f"{name}[{key!r}]"):
            declarations[key] = convert(entry)
    return declarations or None


@dataclass(frozen=True)
class _Assignments(Settings):
    """Settings whose text is ``name=value`` pairs. A leading value is that of the first field."""

    @classmethod
    def convert(cls, value: Any) -> Self:
        """Convert an instance, a mapping of field names, or their text."""
        if isinstance(value, cls):
            return value
        return cls(**cls.check_options(cls.collect_options(value)))

    @classmethod
    def collect_options(cls, value: Any) -> dict[str, Any]:
        """Return the unchecked settings of a mapping or of text by name."""
        if isinstance(value, str):
            first_name = next(iter(cls.get_specs()))
            value = parse_assignments(re.sub(r"^(?!\w+\s*=|$)", f"{first_name}=", value.strip()))
        if not isinstance(value, Mapping):
            raise ProdsysError(f"expected a dict or name=value text, got {format_excerpt(value)}")
        return dict(value)

    def __str__(self) -> str:
        first_name, first_value = next(iter(self.to_dict().items()))
        values = {first_name: first_value} | self.to_dict(omit_defaults=True)
        return " ".join(f"{name}={format_value(value)}" for name, value in values.items())


@dataclass(frozen=True)
class Tropism(_Assignments):
    """A direction toward which the turtle bends before each line."""

    direction: Numbers = declare_vector((0, -1, 0), "The direction `x,y,z` of the stimulus.")
    elasticity: float = declare_field(
        0.2, "The largest bend per line, in radians, at the start.", minimum=-1e6, maximum=1e6
    )
    angle: float = declare_angle(
        0.0, "The angle to the direction at which the bending stops; 90 levels a branch."
    )
    torque: bool = declare_field(False, "Whether to roll the up vector toward the direction.")
    intensity: float = declare_field(1.0, "Factor of the elasticity.", minimum=-1e6, maximum=1e6)
    increment: float = declare_field(
        0.0, "The step of cpfg's `@Ti` and `@Td`.", minimum=-1e6, maximum=1e6
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(self.direction):
            raise ProdsysError("direction must not be 0,0,0")


@dataclass(frozen=True)
class CpfgOptions(_Assignments):
    """The initial state and the increments of cpfg's turtle."""

    color: int = declare_field(128, "The initial colour index.", minimum=0, maximum=4095)
    back_color: int | None = declare_field(
        None, "That of back faces; by default the front's.", minimum=0, maximum=4095
    )
    color_increment: int = declare_field(1, "The step of `;` and `,`.", minimum=-4095, maximum=4095)
    width: float = declare_field(1.0, "The initial width.", minimum=0, maximum=1e30)
    width_increment: float = declare_field(0.0, "The step of `#` and `!`.")
    scale: float = declare_field(1.0, "The initial scale.")
    scale_multiplier: float = declare_field(1.0, "The factor of `@Di` and `@Dd`.")
    elasticity_increment: float = declare_field(0.0, "The step of `_`.")
    sides: int = declare_field(
        8, "The initial number of faces around a cylinder.", minimum=1, maximum=MAX_SIDES
    )
    twist: bool = declare_field(False, "Whether contours follow the turtle's rolls.")
    tapered: bool = declare_field(True, "Whether a line tapers to the width of the next.")
    frustums: bool = declare_field(
        False, "Whether a line that is no longer than wide has flat ends instead of round ones."
    )
    texture_repeats: Numbers | None = declare_numbers(
        None, "How often each texture repeats per circumference along a closed cylinder.", 1
    )
    draws_past_cut: bool = declare_field(True, "Whether the turtle ignores `%`.")
