"""The default settings of XCS, which depend on the task."""

import math
from collections.abc import Mapping
from typing import Any

from prodsys.classifiers.settings import MAX_TILED_INPUTS, VARIED, Task

# The base defaults, which the tables below override. The values are empirical.
_SINGLE_STEP = {
    "memory": 0,
    "learning_rate": 0.01,
    "horizon": 1,
    "exploration": 1.0,
    "target_error": 0.005,
    "accuracy_power": 20,
    "spread": 0.6,
    "ga_interval": 50,
    "ga_cooling": 0.0,
    "niche": "action",
    "selection": "tournament",
    "crossover": 1.0,
    "mutation": 0.2,
    "action_mutation": 0.02,
    "specify": False,
    "subsumption": True,
    "subsumption_experience": 50,
    "deletion_experience": 10,
}
# An interval bound needs many small mutations.
_SINGLE_STEP_INTERVALS = {"mutation": 0.4, "ga_interval": 25}
# One overgeneral rule corrupts the payoffs of all earlier steps, so rules start fully specific.
_MULTI_STEP = {"exploration": VARIED, "specificity": 1.0, "target_error": 0.001, "crossover": 0.8}
_DISCRETE_STATES = {
    "learning_rate": 0.2, "accuracy_power": 10, "spread": 0.0, "specify": True,
    "ga_interval": 400, "ga_cooling": 0.25,
}  # fmt: skip
# If the whole Q-table fits, generalization gains nothing, and stochastic outcomes mislead it.
# A polynomially decaying rate follows early changes of the targets, and later averages out noise.
_TABULAR = {"learning_rate": 0.005, "learning_rate_decay": 0.6, "ga_cooling": 1.0}
# Rule combining replaces the genetic algorithm, unless the caller configures that.
_GENETIC_SETTING_NAMES = {
    "ga_interval", "ga_cooling", "niche", "selection", "crossover", "mutation", "action_mutation",
    "accuracy_power", "specificity", "specify", "subsumption", "action_set_subsumption",
}  # fmt: skip
# Bootstrapping from an aliased state is biased, so use longer returns.
_WITH_MEMORY = {"learning_rate": 0.02, "horizon": 8}
# Many overlapping local models control better than the few general rules that evolution keeps.
_CONTINUOUS_STATES = {
    "learning_rate": 0.05, "accuracy_power": 1, "spread": 0.3, "horizon": 32, "ga_cooling": 1.0,
}  # fmt: skip
# Averaging several local models smooths the value function, as in tile coding.
_TILED = {"min_advocates": 4, "spread": 0.2, "horizon": 8}

# Population sizes, in rules. A choice is an action together with a value of the memory bits.
_MIN_RULES_PER_BIT = 75  # for each choice
_RULES_PER_NUMERIC_INPUT = 200  # for each choice
_MAX_NUMERIC_POPULATION = 6000
_MAX_POPULATION = 100_000
_RULES_PER_INITIAL_CHOICE = 1000  # a minimum for each of the first few choices
_INITIAL_CHOICE_COUNT = 4
_MIN_RULES_PER_CHOICE = 20
_MULTI_STEP_POPULATION_FACTOR = 4
_MIN_TILED_RULES_PER_CHOICE = 100

_ACTION_SET_SIZE = 12  # the expected number of covering rules in each action set
_MAX_BIT_SPECIFICITY = 0.8
_CONTINUOUS_TESTED_COUNT = 6  # the inputs that a covering rule tests, for continuous states
_HORIZONS_PER_EPISODE = 5  # the effective horizon is 1 / (1 - discount) steps
_MIN_DISCOUNT, _MAX_DISCOUNT = 0.9, 0.999
_MIN_TILED_DISCOUNT = 0.99
_COMBINING_ERROR_FRACTION = 0.05  # of the difference between the values of consecutive states


def compute_default_settings(task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return XCS's default for every setting, given the task and the user's settings."""
    memory = options.get("memory", 0)
    input_count, choice_count = len(task.inputs) + memory, max(len(task.actions), 1) << memory
    population = options.get("population", _compute_population(task, input_count, choice_count))
    defaults = _SINGLE_STEP | {"population": population, "discount": _compute_discount(task)}

    # Each tested input about halves the number of rules that match.
    tested_count = max(math.log2(population / choice_count / _ACTION_SET_SIZE), 1)
    max_specificity = _MAX_BIT_SPECIFICITY if task.inputs.are_bits else 1.0
    defaults["specificity"] = min(tested_count / input_count, max_specificity)

    if task.max_steps == 1:
        return defaults if task.inputs.are_bits else defaults | _SINGLE_STEP_INTERVALS
    defaults |= _MULTI_STEP
    if task.is_discrete:
        defaults |= _DISCRETE_STATES
        state_count = math.prod(len(feature.categories) or 2 for feature in task.inputs) << memory
        if 2 * state_count * choice_count <= population:
            defaults |= _TABULAR
        return defaults | _WITH_MEMORY if memory else defaults

    defaults |= _CONTINUOUS_STATES
    defaults["specificity"] = min(_CONTINUOUS_TESTED_COUNT / input_count, 1.0)
    has_enough_rules = population >= _MIN_TILED_RULES_PER_CHOICE * choice_count
    if input_count <= MAX_TILED_INPUTS and task.actions and has_enough_rules:
        defaults |= _TILED | {"discount": max(_compute_discount(task), _MIN_TILED_DISCOUNT)}
    return defaults


def compute_combining_settings(task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that differ with rule combining, or none if it does not apply."""
    has_delayed_rewards = task.max_steps > 1 and not options.get("memory")
    configures_genetic_algorithm = not _GENETIC_SETTING_NAMES.isdisjoint(options)
    if configures_genetic_algorithm or not (has_delayed_rewards and task.inputs.are_bits):
        return {}
    # The values of consecutive states differ by a fraction 1 - discount, and must stay distinct.
    discount = options.get("discount", _compute_discount(task))
    target_error = _COMBINING_ERROR_FRACTION * (1 - discount)
    return _TABULAR | {"subsumption_experience": 0, "target_error": round(target_error, 9)}


def _compute_population(task: Task, input_count: int, choice_count: int) -> int:
    """Return a population size that grows with the numbers of inputs and of choices."""
    if task.inputs.are_bits:
        population = max(2 * input_count, _MIN_RULES_PER_BIT) * input_count * choice_count
    else:
        population = _RULES_PER_NUMERIC_INPUT * input_count * choice_count
        population = min(population, _MAX_NUMERIC_POPULATION)
    population = max(
        population,
        _RULES_PER_INITIAL_CHOICE * min(choice_count, _INITIAL_CHOICE_COUNT),
        _MIN_RULES_PER_CHOICE * choice_count,
    )
    factor = 1 if task.max_steps == 1 else _MULTI_STEP_POPULATION_FACTOR
    return min(factor * population, _MAX_POPULATION)


def _compute_discount(task: Task) -> float:
    """Return the discount whose effective horizon is a fixed part of an episode, within limits."""
    return min(max(1 - _HORIZONS_PER_EPISODE / task.max_steps, _MIN_DISCOUNT), _MAX_DISCOUNT)
