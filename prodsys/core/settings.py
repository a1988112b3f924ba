"""Declarative settings: one dataclass gives validation, parsing, serialization and documentation.

>>> @dataclass(frozen=True)
... class ToneSettings(Settings):
...     gamma: float = declare_field(4.0, "Gamma of the tone curve.", above=0)
...     pass_count: int = declare_field(1, "Number of passes.", minimum=1, key="passes")
>>> ToneSettings().replace(gamma="9/4").to_dict()
{'gamma': 2.25, 'passes': 1}
"""

import dataclasses
import functools
import inspect
import math
import textwrap
import typing
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass
from typing import Any, Self, TypeVar

import numpy as np

from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error, prefix_errors
from prodsys.core.notation import parse_bool, parse_exact_number
from prodsys.core.validation import check_choice, check_integer, check_real

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


@dataclass(frozen=True)
class FieldSpec:
    """The declaration of one setting. `declare_field` describes the attributes."""

    default: Any = MISSING
    description: str = ""
    key: str = ""
    minimum: float = -math.inf
    maximum: float = math.inf
    above: float | None = None
    choices: Collection[str] | None = None
    convert: Callable[[str, Any], Any] | None = None
    name: str = ""
    annotation: Any = None

    @functools.cached_property
    def types(self) -> tuple[Any, ...]:
        """The alternatives of the annotation; ``int | None`` gives two."""
        is_union = typing.get_origin(self.annotation) in (typing.Union, type(int | None))
        return typing.get_args(self.annotation) if is_union else (self.annotation,)

    def check_value(self, value: Any) -> Any:
        """Return `value`, or the value that its text denotes, validated and converted."""
        types = self.types
        if value is None and type(None) in types:
            return None
        if self.convert is not None:
            return self.convert(self.name, value)
        is_numeric = int in types or float in types
        if self.choices is not None and (
            not is_numeric or str(value).strip().lower() in self.choices
        ):
            return check_choice(self.name, value, self.choices)
        if is_numeric:
            return self._check_number(value, check_real if float in types else check_integer)
        if bool in types:
            with prefix_errors(self.name):
                value = parse_bool(value) if isinstance(value, str) else value
            if not isinstance(value, bool | np.bool_):
                raise ProdsysError(f"{self.name} must be True or False, not {value!r}")
            return bool(value)
        if str in types and not isinstance(value, str):
            raise ProdsysError(f"{self.name} must be a string, not {format_excerpt(value)}")
        return value

    def _check_number(self, value: Any, check: Callable[..., float]) -> float:
        if isinstance(value, str):
            with prefix_errors(self.name):
                value = parse_exact_number(value)
        number = check(self.name, value, self.minimum, self.maximum)
        if self.above is not None and number <= self.above:
            raise ProdsysError(f"{self.name} must be above {self.above:g}, not {number:g}")
        return number

    def format_domain(self) -> str:
        """Return the allowed values as text, such as ``float in (0, 1]``."""
        alternatives = [repr(choice) for choice in self.choices or ()]
        for member in self.types:
            if member in (int, float):
                alternatives.insert(0, f"{member.__name__} {self._format_range()}".strip())
            elif member is bool or (member is str and self.choices is None):
                alternatives.append(member.__name__)
            elif typing.get_origin(member) is tuple:
                alternatives.append("tuple")
        return " or ".join(dict.fromkeys(alternatives))

    def _format_range(self) -> str:
        lower = self.minimum if self.above is None else self.above
        if math.isinf(self.maximum):
            return "" if math.isinf(lower) else f"{'>=' if self.above is None else '>'} {lower:g}"
        return f"in {'[' if self.above is None else '('}{lower:g}, {self.maximum:g}]"


def declare_field(
    default: Any = MISSING,
    description: str = "",
    *,
    key: str = "",
    minimum: float = -math.inf,
    maximum: float = math.inf,
    above: float | None = None,
    choices: Collection[str] | None = None,
    convert: Callable[[str, Any], Any] | None = None,
) -> Any:
    """Declare a field of a `Settings` dataclass, or the stored key of a `Compiled` field.

    The annotation selects the check: ``int``, ``float``, ``bool``, ``str``, or a union with
    ``None`` or ``str``. Other types need `convert`. Every field also accepts its value as text.

    Parameters
    ----------
    default : object, optional
        The default value. Without one, the field is required.
    description : str
        One or two sentences, for `help` and for the manual's tables.
    key : str, optional
        The field's name in stored files; by default its attribute name. It must never change.
    minimum, maximum : float, optional
        Inclusive bounds of a number.
    above : float, optional
        Exclusive lower bound of a number.
    choices : collection of str, optional
        The allowed strings, in lower case. A ``float | str`` field accepts these and numbers.
    convert : callable, optional
        ``convert(name, value)`` replaces the built-in check. It must accept its own result.

    Returns
    -------
    dataclasses.Field
        The field, with its `FieldSpec` as ``metadata["spec"]``.
    """
    spec = FieldSpec(default, description, key, minimum, maximum, above, choices, convert)
    return dataclasses.field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class Settings:
    """Base class of frozen dataclasses whose fields are validated on construction."""

    def __post_init__(self) -> None:
        for name, spec in self.get_specs().items():
            if (value := getattr(self, name)) is not spec.default:
                object.__setattr__(self, name, spec.check_value(value))

    @classmethod
    @functools.cache
    def get_specs(cls) -> dict[str, FieldSpec]:
        """Return the declaration of each field, by attribute name."""
        annotations, specs = typing.get_type_hints(cls), {}
        for field in dataclasses.fields(cls):
            spec = field.metadata.get("spec") or FieldSpec(field.default)
            specs[field.name] = dataclasses.replace(
                spec,
                name=field.name,
                key=spec.key or field.name,
                annotation=annotations[field.name],
            )
        return specs

    @classmethod
    def check_options(
        cls, options: Mapping[str, Any], other_names: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return the validated `options` that are not None, and reject unknown names.

        `other_names` are further keywords of the caller, to suggest for a misspelt name.
        """
        specs = cls.get_specs()
        for name in options:
            if name not in specs:
                raise make_unknown_name_error("setting", name, [*specs, *other_names])
        return {
            name: specs[name].check_value(value)
            for name, value in options.items()
            if value is not None
        }

    @classmethod
    def take_options(cls, document: Document) -> dict[str, Any]:
        """Take the settings that `document` holds, validated, by attribute name."""
        options = {
            name: document.take(spec.key, spec.check_value)
            for name, spec in cls.get_specs().items()
        }
        return {name: value for name, value in options.items() if value is not None}

    @classmethod
    def pop_from(cls, options: dict[str, Any]) -> Self:
        """Remove this class's settings from the keywords `options`, and return them."""
        return cls(**{name: options.pop(name) for name in cls.get_specs() if name in options})

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes`, given as values or as text. None changes nothing."""
        return dataclasses.replace(self, **self.check_options(changes))

    def to_dict(self, omit_defaults: bool = False) -> dict[str, Any]:
        """Return the values by stored key, as `Document` takes them."""
        values = ((spec, getattr(self, name)) for name, spec in self.get_specs().items())
        return {
            spec.key: value for spec, value in values if not omit_defaults or value != spec.default
        }


def expose_settings(
    *classes: type[Settings], exclude: Collection[str] = ()
) -> Callable[[Decorated], Decorated]:
    """Show the fields of `classes` as the keywords of a function or class that takes ``**options``.

    The decorator replaces ``**options`` in the signature and appends an "Other Parameters" section
    to the docstring, so `help`, notebooks and the API reference list each setting. Named parameters
    and the names in `exclude` are skipped. It does not change what a call does.
    """

    def decorate(target: Decorated) -> Decorated:
        function: Any = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
        signature = inspect.signature(function)
        named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        skipped = {*exclude, *(parameter.name for parameter in named)}
        specs = {name: spec for cls in classes for name, spec in cls.get_specs().items()}
        added = [spec for name, spec in specs.items() if name not in skipped]
        keywords = [
            inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for spec in added
        ]
        named = named[1:] if isinstance(target, type) else named
        target.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
        target.__doc__ = _insert_parameter_section(inspect.cleandoc(target.__doc__ or ""), added)
        return target

    return decorate


@functools.cache
def _wrap_description(description: str) -> str:
    return textwrap.indent(textwrap.fill(description, 92), "    ")


def _insert_parameter_section(docstring: str, specs: list[FieldSpec]) -> str:
    section = "\n\nOther Parameters\n----------------"
    for spec in specs:
        default = "optional" if spec.default in (None, MISSING) else f"default {spec.default!r}"
        section += f"\n{spec.name} : {', '.join(filter(None, [spec.format_domain(), default]))}\n"
        section += _wrap_description(spec.description)
    later_sections = ("Raises", "See Also", "Notes", "References", "Examples")
    starts = [docstring.find(f"\n\n{title}\n---") for title in later_sections]
    index = min((start for start in starts if start >= 0), default=len(docstring))
    return docstring[:index] + section + docstring[index:]
