"""Exact conversion between an engine's state and the rules and settings of a saved model.

Each rule carries its own parameters as attributes. Its ``state`` is its slot, its time stamp and
its niche size, followed by the values of each part. All other state is in ``[learner]``.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from prodsys.classifiers.actions import Linear
from prodsys.classifiers.engine import Engine
from prodsys.classifiers.parts.actions import Estimate
from prodsys.classifiers.parts.base import Part
from prodsys.classifiers.parts.population import RulePool
from prodsys.classifiers.system import ClassifierRule
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_count
from prodsys.core.expressions.evaluator import parse_number
from prodsys.core.jit.classes import Compiled
from prodsys.core.notation import format_value, parse_bool, parse_count, parse_numbers
from prodsys.core.rules import Rule
from prodsys.core.selection import get_weight
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.base import Episode
from prodsys.environments.features import Inputs

StoredFields = dict[str, tuple[Any, str]]  # by stored key: the object and its attribute name

_MAX_COUNT = 2**53  # counts are parsed as floats, which are exact up to this
_MIN_WEIGHT = 1e-300  # a fitness must be positive
_SPARSE_KEYS = ("trail", "discovery_kept")  # large arrays, omitted while they are all 0
# Format 1 files of release 0.1 hold the state of a deletion cursor.
_OBSOLETE_KEYS = ("pool_hand", "pool_stride", "pool_passed_fitness", "pool_passed_copies")


# Fields


def get_stored_fields(owner: Compiled, names: Iterable[str], prefix: str = "") -> StoredFields:
    """Map the stored key of each attribute in `names`, after `prefix`, to that attribute."""
    return {prefix + owner.stored_keys.get(name, name): (owner, name) for name in names}


def serialize_fields(fields: StoredFields) -> dict[str, Any]:
    """Return the value of each field as a flat list, by stored key."""
    return {key: np.ravel(getattr(*field)).tolist() for key, field in fields.items()}


def read_fields(fields: StoredFields, section: Document) -> None:
    """Set each field from `section`. Its current value gives the expected type and shape."""
    for key, (owner, name) in fields.items():
        template = getattr(owner, name)
        setattr(owner, name, section.require(key, partial(_parse_like, template)))


def _parse_like(template: Any, text: str) -> Any:
    """Parse a value with the type and the shape of `template`."""
    if isinstance(template, str):
        return text
    expected = np.asarray(template)
    if expected.dtype.kind == "f":
        missing = "nan" if expected.ndim else None  # an array may hold rows of inputs
        values: Any = [
            np.nan if item == missing else parse_number(item) for item in text.split(",")
        ]
    elif expected.dtype.kind == "b":
        values = [parse_bool(text)]
    else:
        items = text.replace(",", " ").split()
        values = [check_integer("a value", parse_count(item), 0, 2**63 - 1) for item in items]
    if len(values) != expected.size:
        raise ProdsysError(f"expected {format_count(expected.size, 'number')}, got {len(values)}")
    return np.array(values, dtype=expected.dtype).reshape(expected.shape)[()]


# The engine


def serialize_engine(engine: Engine, episode: Episode) -> dict[str, Any]:
    """Return all the state that is not in the rules, by stored key."""
    values = serialize_fields(_get_engine_fields(engine, episode))
    return {key: value for key, value in values.items() if key not in _SPARSE_KEYS or any(value)}


def restore_engine(
    engine: Engine, episode: Episode, rules: Iterable[ClassifierRule], section: Document
) -> None:
    """Fill a new engine from a saved model. Rules without a ``state`` start as new ones."""
    pool, fields = engine.pool, _get_engine_fields(engine, episode)
    for key in fields.keys() - section.settings.keys():
        owner, name = fields[key]
        if key in _SPARSE_KEYS or name in getattr(owner, "optional_saved", ()):
            del fields[key]
    read_fields(fields, section)
    check_integer("waiting", engine.buffered_count, 0, len(engine.n_step_buffer))
    check_integer("time", pool.population.time, 0, _MAX_COUNT // 2)
    for key in _OBSOLETE_KEYS:
        section.take(key, str)
    for part in (*_get_rule_parts(pool).values(), engine.discovery):
        part.restored()
    for rule in sorted(rules, key=lambda rule: "state" not in rule.attributes):
        with rule.to_rule_text().prefix_errors():
            _restore_rule(pool, rule)


def _get_engine_fields(engine: Engine, episode: Episode) -> StoredFields:
    pool = engine.pool
    fields = get_stored_fields(engine, engine.saved)
    fields |= get_stored_fields(pool.population, ("time", "tolerance", "draws"))
    fields |= get_stored_fields(episode, ("draws",), "task_")
    fields |= get_stored_fields(pool, pool.saved, "pool_")
    for role, part in (_get_rule_parts(pool) | {"discovery": engine.discovery}).items():
        fields |= get_stored_fields(part, part.saved, f"{role}_")
    return fields


def _get_rule_parts(pool: RulePool) -> dict[str, Part]:
    """Return the parts that have a row for each rule, by role, in the order of ``state``."""
    return {
        "condition": pool.conditions,
        "action": pool.actions,
        "prediction": pool.predictions,
        "credit": pool.credit,
    }


# Rules


def export_rules(pool: RulePool, inputs: Inputs) -> list[Rule[Any, Any]]:
    """Export every rule, sorted by fitness, which counts up to double for a high prediction."""
    slots = np.flatnonzero(pool.population.numerosity[: pool.population.nursery]).tolist()
    rules = [export_rule(pool, inputs, slot, with_state=True) for slot in slots]
    predictions = [rule.attributes.get("prediction") for rule in rules]
    payoffs = np.array([value if isinstance(value, float) else 0.0 for value in predictions] or [0])
    factors = 1 + (payoffs - payoffs.min()) / (np.ptp(payoffs) or 1)
    scores = np.array([*map(get_weight, rules)]) * factors
    return [rules[index] for index in np.argsort(-scores, kind="stable")]


def export_rule(
    pool: RulePool, inputs: Inputs, slot: int, with_state: bool = False
) -> ClassifierRule:
    """Convert the rule in `slot` to a `Rule`, whose weight is its fitness."""
    population, result = pool.population, pool.actions.describe(slot)
    attributes: dict[str, Any] = {}
    if pool.credit.decision == "payoff":
        constant, *slopes = coefficients = pool.predictions.describe(slot)
        if isinstance(pool.actions, Estimate):
            terms = zip(inputs.positions, slopes, strict=False)
            result = Linear(constant, tuple((name, slope) for name, slope in terms if slope))
        else:
            attributes["prediction"] = tuple(coefficients) if slopes else constant
    for name in ("error", "numerosity", "experience"):
        attributes[name] = getattr(population, name).item(slot)
    if with_state:
        values = [value for part in _get_rule_parts(pool).values() for value in part.state(slot)]
        stamp, niche_size = population.stamp.item(slot), population.niche_size.item(slot)
        attributes["state"] = (slot, stamp, niche_size, *values)
    fitness = population.fitness.item(slot)
    return Rule(pool.conditions.describe(slot), result, fitness, None, attributes)


def _restore_rule(pool: RulePool, rule: ClassifierRule) -> None:
    """Insert `rule` into `pool`. A rule without a ``state`` starts like a covered rule."""
    population = pool.population
    values = {name: parse_numbers(format_value(value)) for name, value in rule.attributes.items()}

    def get_scalar(name: str, default: float) -> float:
        return (values.get(name) or [default])[0]

    numerosity = check_integer("numerosity", get_scalar("numerosity", 1), 1, _MAX_COUNT)
    if population.total + numerosity > population.capacity:
        raise ProdsysError(f"the rules do not fit in a population of {population.capacity:,}")

    # Start from a covering rule in the scratch slot, which has each part's default state.
    scratch, slot = population.nursery, _choose_slot(pool, values.get("state"))
    population.prediction[scratch] = get_scalar("prediction", getattr(rule.result, "constant", 0))
    pool.predictions.start(scratch, True)
    pool.copy(scratch, slot)

    experience = check_integer("experience", get_scalar("experience", 0), 0, _MAX_COUNT)
    population.experience[slot], population.numerosity[slot] = experience, numerosity
    population.error[slot] = check_real("error", get_scalar("error", 0), 0)
    population.fitness[slot] = 1.0 if rule.weight is None else max(rule.weight, _MIN_WEIGHT)
    population.total += numerosity
    _restore_state(pool, slot, rule, values.get("state"))
    pool.admit(slot)


def _restore_state(
    pool: RulePool, slot: int, rule: ClassifierRule, state: tuple[float, ...] | None
) -> None:
    """Fill each part's row from the text of `rule` and from `state`, or else its default."""
    population, parts = pool.population, _get_rule_parts(pool).values()
    part_defaults = [part.state(population.nursery) for part in parts]
    default = (slot, population.time, 1, *chain.from_iterable(part_defaults))
    if state and len(state) != len(default):
        raise ProdsysError(f"state must have {len(default)} numbers, got {len(state)}")

    _, stamp, niche_size, *part_values = state or default
    population.stamp[slot] = check_integer("the time stamp", stamp, 0, _MAX_COUNT)
    population.niche_size[slot] = check_real("the niche size", niche_size, 0)
    remaining = iter(part_values)
    for part, part_default in zip(parts, part_defaults, strict=True):
        part.restore(slot, rule, [*islice(remaining, len(part_default))])


def _choose_slot(pool: RulePool, state: tuple[float, ...] | None) -> int:
    """Prefer the saved slot, since random selection depends on the order of the slots."""
    population = pool.population
    if state and 0 <= state[0] < population.nursery and not population.numerosity[int(state[0])]:
        return int(state[0])
    return pool.find_vacant_slot()
