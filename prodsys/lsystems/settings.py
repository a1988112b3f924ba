"""The settings of an L-system, other than its axiom, rules and constants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import parse_numbers
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_real
from prodsys.lsystems.organs.declarations import Organ
from prodsys.lsystems.parser import parse_symbols
from prodsys.lsystems.tokens import ModuleNames
from prodsys.lsystems.turtle_options import CpfgOptions, Declarations, Tropism, check_declarations

DEFAULT_LINE_SYMBOLS = {"book": ("F", "G"), "fractint": ("F", "D"), "cpfg": ("F", "G")}
SYMBOL_SETTINGS = ("draws", "ignore", "consider")

Symbols = tuple[str, ...]

_DEFAULT_CPFG_OPTIONS = CpfgOptions()


def _check_strings(name: str, value: Any) -> list[str]:
    parts = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise ProdsysError(f"{name} must be text or a list of texts, got {format_excerpt(value)}")
    return sorted(parts) if isinstance(value, set | frozenset) else parts


def check_module_names(name: str, value: Any) -> ModuleNames:
    """Convert identifiers, as a list or separated by spaces or commas, to a tuple."""
    names = " ".join(_check_strings(name, value)).replace(",", " ").split()
    for module_name in names:
        if not re.fullmatch(r"[^\W\d]\w*", module_name):
            raise ProdsysError(f"{name} must be identifiers, got {format_excerpt(module_name)}")
    return tuple(dict.fromkeys(names))


def _check_direction(name: str, value: Any) -> tuple[float, ...]:
    components = parse_numbers(value) if isinstance(value, str) else value
    components = list(components) if isinstance(components, Iterable) else []
    if len(components) not in (2, 3):
        raise ProdsysError(
            f"{name} must be a direction x,y,z such as 0,-1,0, got {format_excerpt(value)}"
        )
    return tuple(check_real(name, component, -1e6, 1e6) for component in [*components, 0][:3])


@dataclass(frozen=True)
class LSystemSettings(Settings):
    """Keyword arguments of `LSystem`. Each is also a key of a `.rules` file."""

    modules: ModuleNames = declare_field(
        (), "The module names that are longer than one character.", convert=check_module_names
    )
    turtle: str = declare_field(
        "book",
        "The command set: that of The Algorithmic Beauty of Plants (ABOP), Fractint's or cpfg's.",
        choices=tuple(DEFAULT_LINE_SYMBOLS),
    )
    angle: float = declare_field(90.0, "The angle of a turn without a parameter, in degrees.")
    steps: int | None = declare_field(
        None,
        "The derivation length. By default, the last step up to 64 whose detail is visible at "
        "1024 pixels.",
        minimum=0,
        maximum=2**53,
    )
    draws: Symbols | None = declare_field(
        None, "The symbols that draw a line. By default `FG`, or `FD` for Fractint's turtle."
    )
    ignore: Symbols = declare_field((), "The symbols that context matching skips.")
    consider: Symbols = declare_field((), "The only symbols that context matching does not skip.")
    schedule: str = declare_field(
        "",
        "The table of each step, as in `spring*8 summer`. By default, the tables alternate.",
        convert=lambda name, value: " ".join(_check_strings(name, value)),
    )
    interpretation_depth: int | None = declare_field(
        None,
        "The maximum recursion depth of interpretation rules. By default they nest, but no rule "
        "is applied to its own output.",
        minimum=1,
        maximum=1_000_000,
    )
    decomposition_depth: int | None = declare_field(
        None,
        "The maximum recursion depth of decomposition rules in one step. By default they recurse "
        "until none matches.",
        minimum=1,
        maximum=1_000_000,
    )
    rule_order: str = declare_field(
        "context",
        "Whether context-sensitive rules are tried first, or all rules in the order written.",
        choices=("context", "written"),
    )
    right_context: str = declare_field(
        "branch",
        "With `literal`, a `]` in a right context skips nothing unless `=` precedes it, and "
        "`ignore` and `consider` apply to brackets too.",
        choices=("branch", "literal"),
    )
    ring: bool = declare_field(False, "Whether contexts wrap around the ends of the word.")
    precision: str = declare_field(
        "double",
        "The precision to which the parameters of modules are rounded.",
        choices=("double", "single"),
    )
    sequential: bool = declare_field(
        False, "Rewrites from left to right and depth first, even without variables or statements."
    )
    subsystem_end: str = declare_field(
        "?", "The symbol that closes a subsystem.", choices=("?", "$")
    )
    query_timing: str = declare_field(
        "after",
        "Whether queries are answered in the axiom and after each step, or only before each step.",
        choices=("after", "before"),
    )
    tropism: tuple[float, ...] | None = declare_field(
        None,
        "A direction `x,y,z` toward which the turtle bends after each line.",
        convert=_check_direction,
    )
    elasticity: float = declare_field(
        0.2,
        "The bend in radians, divided by the length of the cross product of heading and tropism.",
        minimum=-1e6,
        maximum=1e6,
    )
    angle_jitter: float = declare_field(
        0.0, "The maximum random deviation of a turn, in degrees.", minimum=0, maximum=180
    )
    length_jitter: float = declare_field(
        0.0, "The maximum random deviation of a move, as a fraction.", minimum=0, maximum=1
    )
    narrowing: float = declare_field(
        0.7, "The scale factor that `!` applies to the width.", above=0
    )
    width_unit: float | None = declare_field(
        None,
        "Makes widths absolute: `!(w)` is w times this many turtle units wide. A `line_width` "
        "takes precedence.",
        above=0,
        maximum=1e30,
    )
    organs: Declarations[Organ] | None = declare_field(
        None,
        "The [organs](plants.md) by module name, each a dict, text such as `maple curl=40`, or a "
        "mesh. A file has one line `organ Name: ...` for each.",
        convert=partial(check_declarations, Organ.convert),
    )
    tropisms: Declarations[Tropism] | None = declare_field(
        None,
        "Further [tropisms](plants.md#tropisms), by the name of the module that sets their "
        "elasticity. A file has one line `tropism Name: ...` for each.",
        convert=partial(check_declarations, Tropism.convert),
    )
    turtle_options: CpfgOptions | None = declare_field(
        None,
        "The initial state and the increments of [cpfg's turtle](plants.md#cpfgs-turtle).",
        convert=lambda _, value: CpfgOptions.convert(value) if value else None,
    )
    color_by: str = declare_field(
        "turtle",
        "The source of line colours: the turtle's colour index, or a gradient in drawing order.",
        choices=("turtle", "order"),
    )
    foreign_commands: str = declare_field(
        "reject",
        "Whether drawing fails on a command of another dialect, such as `@O`, or skips it.",
        choices=("reject", "ignore"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.organs or self.tropisms or self.turtle_options:
            self._check_declarations()
        if self.draws is None:
            object.__setattr__(self, "draws", DEFAULT_LINE_SYMBOLS[self.turtle])
        for name in SYMBOL_SETTINGS:  # their tokens depend on `modules`
            object.__setattr__(self, name, self._parse_symbol_set(name, getattr(self, name)))
        if self.ignore and self.consider:
            raise ProdsysError("give either ignore or consider, not both")

    @property
    def cpfg_options(self) -> CpfgOptions:
        """`turtle_options`, or their defaults."""
        return self.turtle_options or _DEFAULT_CPFG_OPTIONS

    def _check_declarations(self) -> None:
        """Check the declarations against each other, and add their names to `modules`."""
        organs, tropisms = dict(self.organs or {}), dict(self.tropisms or {})
        if self.turtle_options and self.turtle != "cpfg":
            raise ProdsysError(f"turtle_options needs turtle='cpfg', got {self.turtle!r}")
        if self.turtle == "fractint":
            raise ProdsysError("turtle='fractint' has neither organs nor tropisms")
        if self.turtle == "book":
            for name in organs.keys() & tropisms.keys():
                raise ProdsysError(f"{name} is declared as both an organ and a tropism")
            names = [name for name in [*organs, *tropisms] if len(name) > 1]
            object.__setattr__(self, "modules", tuple(dict.fromkeys([*self.modules, *names])))

    def _parse_symbol_set(self, name: str, value: Any) -> Symbols:
        if isinstance(value, tuple) and value in ((), *DEFAULT_LINE_SYMBOLS.values()):
            return value
        symbols: list[str] = []
        parts = _check_strings(name, value)
        with prefix_errors(name):
            for part in parts:
                is_literal = len(part) == 1 and not isinstance(value, str)
                symbols += [part] if is_literal else parse_symbols(part, self.modules)
        return tuple(dict.fromkeys(symbols))
