"""Removal of z from a flame whose image does not depend on it, so that flam3 can render it."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from prodsys.ifs.flames.tracing import Symbol, Tracer
from prodsys.ifs.flames.xform import OrbitState, Term
from prodsys.ifs.flames.xform_rules import FlameRule

_PLANAR_EQUIVALENTS = {"linear3d": "linear", "spherical3d": "spherical", "cylinder_apo": "cylinder"}
_Z_VARIATIONS = ("flatten", "zblur", "zcone", "zscale", "ztranslate")
_Z_PARAMETERS = {"splits": ("z",), "waves2": ("scalez", "freqz")}


def is_planar(rules: Sequence[FlameRule], has_3d_camera: bool) -> bool:
    """Return whether z is always 0, or else affects neither x, y and color nor the camera."""
    terms = [term for rule in rules for term in rule.result.terms]
    is_z_visible = has_3d_camera or any(map(_reads_z, terms))
    return not (is_z_visible and any(map(_produces_z, terms)))


def flatten_rule(rule: FlameRule) -> FlameRule:
    """Drop the variations and parameters that only compute z, and merge equal variations."""
    if any(term.variation.is_inline or term.name.startswith("dc_") for term in rule.result.terms):
        equivalents = {}  # these read the sum of the terms before them, which merging would change
    else:
        equivalents = _PLANAR_EQUIVALENTS
    terms: list[Term] = []
    for name, weight, parameters in rule.result.terms:
        *_, unprefixed_name = name.split("_")
        if unprefixed_name in _Z_VARIATIONS:
            continue
        name = equivalents.get(name, name)
        names = [term.name for term in terms]
        if name in equivalents.values() and name in names:
            index = names.index(name)
            terms[index] = Term(name, terms[index].weight + weight)
        else:
            z_keys = _Z_PARAMETERS.get(name, ())
            kept = ((key, value) for key, value in parameters if key not in z_keys)
            terms.append(Term(name, weight, tuple(kept)))
    return rule.replace(result=replace(rule.result, terms=tuple(terms) or (Term("linear", 0.0),)))


def _produces_z(term: Term) -> bool:
    """Return whether `term` can map a point with z = 0 to one with another z."""
    tracer, state = _create_symbolic_state()
    z = term.evaluate(state._replace(z=0.0), tracer).z
    return isinstance(z, Symbol) or bool(z)


def _reads_z(term: Term) -> bool:
    """Return whether an output of `term` other than z depends on z."""
    if term.variation.flam3_number is not None:
        return False
    tracer, state = _create_symbolic_state()
    output = term.evaluate(state, tracer)
    return state.z.operand.source in tracer.find_dependencies(output._replace(z=None))


def _create_symbolic_state() -> tuple[Tracer, OrbitState]:
    """Return a new tracer, and a state whose x, y, z and color are its symbols."""
    registers = itertools.count(1)
    tracer = Tracer(registers)
    return tracer, OrbitState(*map(tracer.load_register, itertools.islice(registers, 4)))
