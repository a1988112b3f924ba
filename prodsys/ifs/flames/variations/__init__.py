"""The flame variations: the 99 of flam3, and those of Apophysis, Fractorium and JWildfire.

A variation is a function ``(p: VariationInput, **parameters)`` with the editors' name and
parameter names in lower case. It returns ``(x, y)``, ``(x, y, z)`` or a `VariationOutput`, weight
included. No variation branches on the point (it uses `numpy.where`, or comparisons as 0 or 1), so
one definition runs on floats in the reference step and is traced into a program for rendering.

References
----------
.. [1] S. Draves and E. Reckase, "The Fractal Flame Algorithm", 2003.
"""

import importlib
import inspect
import pkgutil
import re
from numbers import Real

from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.ifs.flames.variations.base import BUILT_IN_VARIATIONS, Function, Stage, Variation

for _module in pkgutil.iter_modules(__path__):  # importing a module defines its variations
    importlib.import_module(f"{__name__}.{_module.name}")

_STAGE_PREFIX = re.compile(r"(pre|post)_(add_)?")

VARIATIONS = dict(sorted(BUILT_IN_VARIATIONS.items()))  # with those that users register

_NAMES_BY_NUMBER = {variation.flam3_number: name for name, variation in VARIATIONS.items()}
FLAM3_VARIATION_NAMES = tuple(_NAMES_BY_NUMBER[number] for number in range(99))


def find_variation(name: str) -> Variation | None:
    """Return the variation `name`, if there is one.

    The prefix ``pre_`` or ``post_`` moves a variation to that stage, and ``pre_add_`` or
    ``post_add_`` also makes it additive. With ``inline_`` before its name, a post variation acts on
    the sum of only those regular variations that precede it.
    """
    if name in VARIATIONS:
        return VARIATIONS[name]
    if name.startswith("inline_") and not name.startswith("inline_inline_"):
        variation = find_variation(name.removeprefix("inline_"))
        if variation and variation.stage == Stage.POST:
            return variation._replace(flam3_number=None, is_inline=True)
    elif (prefix := _STAGE_PREFIX.match(name)) and name[prefix.end() :] in VARIATIONS:
        variation = VARIATIONS[name[prefix.end() :]]
        stage, is_additive = Stage[prefix[1].upper()], variation.is_additive or bool(prefix[2])
        return variation._replace(flam3_number=None, stage=stage, is_additive=is_additive)
    return None


def get_variation(name: str) -> Variation:
    """Return the variation `name`, or raise a `ProdsysError` that suggests the nearest name."""
    if variation := find_variation(name):
        return variation
    prefix = match[0] if (match := _STAGE_PREFIX.match(name)) else ""
    raise make_unknown_name_error("variation", name, [prefix + each for each in VARIATIONS])


def register_variation(function: Function) -> Function:
    """Make a function available to flames as a variation, under its name in lower case.

    The function is traced with symbolic arguments, so it renders as fast as a built-in variation.
    It must use arithmetic and NumPy's functions, and `numpy.where` in place of ``if`` on the point.

    Parameters
    ----------
    function : callable
        ``function(p, name=default, ...)`` returns ``(x, y)`` or ``(x, y, z)``, already multiplied
        by the weight ``p.w``. `p` also has the coordinates ``x``, ``y`` and ``z``, the radius
        ``r``, its square ``r2``, the angle ``phi``, and the uniform samples ``u``, ``v`` and ``q``,
        which are its only source of randomness. The parameters are passed as floats.

    Returns
    -------
    callable
        `function`, so that this works as a decorator. It replaces one registered under its name.

    Raises
    ------
    ProdsysError
        If the name is that of a built-in variation, or a parameter has no numeric default.

    Examples
    --------
    >>> @register_variation
    ... def parabolic(p, bend=1.0):
    ...     return p.w * p.x, p.w * (p.y + bend * p.x**2)
    """
    name = getattr(function, "__name__", "").lower()
    if not re.fullmatch(r"(?!pre_|post_|inline_)[a-z]\w+", name, re.ASCII):
        raise ProdsysError(
            "a variation must be a function whose name has two or more ASCII characters, starts "
            f"with a letter, and has no prefix pre_, post_ or inline_; got {name or function!r}"
        )
    if name in BUILT_IN_VARIATIONS:
        raise ProdsysError(f"{name} is a built-in variation; rename the function")
    if not inspect.signature(function).parameters:
        raise ProdsysError(f"{name} must take the point as its first parameter")
    variation = Variation.from_function(function, is_registered=True)
    for parameter, default in variation.defaults.items():
        if not (isinstance(default, Real) and parameter.islower()):
            raise ProdsysError(
                f"{name}: parameter {parameter} must have a lower-case name and a numeric default"
            )
    VARIATIONS[name] = variation
    return function
