"""A flame's rules: an `XForm` with attributes for color, opacity and the next selection."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from prodsys.core.errors import ProdsysError, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import Expressions
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.rules import Rule
from prodsys.core.validation import check_real
from prodsys.ifs.base import ANY_POINT, as_transition_factors
from prodsys.ifs.flames.variations.base import Context
from prodsys.ifs.flames.xform import OrbitState, XForm

FlameRule = Rule[Expressions, XForm]

DEFAULT_COLOR_SPEED = 0.5

_ATTRIBUTE_RANGES = {
    "color": (-math.inf, math.inf),
    "color_speed": (-math.inf, math.inf),
    "opacity": (0, 100),
    "var_color": (-math.inf, math.inf),
    "animate": (0, 1),
}


class ResolvedXForm(NamedTuple):
    """An xform with the values of its attributes, defaults included."""

    xform: XForm
    color: float
    color_speed: float = DEFAULT_COLOR_SPEED  # the fraction by which a point moves toward `color`
    opacity: float = 1.0
    var_color: float = 1.0  # the weight of a direct-color variation's color
    animate: float = 1.0  # 0 keeps the xform still in a loop

    @classmethod
    def from_rule(cls, rule: FlameRule, default_color: float | None) -> Self:
        """Resolve `rule`. Without a color or a `default_color`, it leaves colors unchanged."""
        values = {name: rule.attributes[name] for name in rule.attributes if name != "next"}
        if "color" not in values and default_color is None:
            values.setdefault("color_speed", 0.0)
        values.setdefault("color", default_color or 0.0)
        return cls(rule.result, **values)

    def to_rule(self, weight: float | None = None, **attributes: Any) -> FlameRule:
        """Return a rule with the color, `attributes`, and the values that are not defaults."""
        values, defaults = self._asdict(), self._field_defaults
        changed = {name: values[name] for name in defaults if values[name] != defaults[name]}
        attributes = {"color": self.color} | changed | attributes
        return validate_rule(Rule(ANY_POINT[2], self.xform, weight, attributes=attributes))

    @property
    def is_symmetry(self) -> bool:
        """Whether this is a rotation or reflection about the origin that keeps the color."""
        if self.color_speed or not (affine_map := self.xform.to_affine_map()):
            return False
        is_isometry = np.allclose(affine_map.linear @ affine_map.linear.T, np.eye(2), atol=1e-3)
        return is_isometry and not affine_map.translation.any()

    @property
    def visibility(self) -> float:
        """The weight of a plotted point. As in flam3, an opacity of 0.5 gives 0.1."""
        return math.pow(self.opacity, math.log2(10))

    def apply(self, state: OrbitState, context: Context, preserve_z: bool) -> OrbitState:
        """Blend the color of `state`, and apply the xform."""
        color = state.color * (1 - self.color_speed) + self.color * self.color_speed
        result = self.xform.apply(state._replace(color=color), context, preserve_z)
        if result.color is color:
            return result
        # A direct color that is not finite would persist for the rest of the orbit.
        change = np.where(abs(result.color) < math.inf, result.color - color, 0.0)
        return result._replace(color=color + self.var_color * change)


def validate_rule(rule: Rule[Any, Any]) -> FlameRule:
    """Return `rule` with its attributes checked and converted from text."""
    if not isinstance(rule.result, XForm):
        raise ProdsysError(
            "a flame's rule must be text such as 'x, y -> swirl(x, y)', or a rule of another flame"
        )
    attributes: dict[str, Any] = {}
    for key, value in rule.attributes.items():
        if (name := key.lower().replace("colour", "color")) == "next":
            attributes[name] = as_transition_factors(value)
        elif name in _ATTRIBUTE_RANGES:
            with prefix_errors(name):
                number = parse_number(value) if isinstance(value, str) else value
            attributes[name] = check_real(name, number, *_ATTRIBUTE_RANGES[name])
        else:
            raise make_unknown_name_error("attribute", key, [*_ATTRIBUTE_RANGES, "next"])
    return rule.replace(attributes=attributes)
