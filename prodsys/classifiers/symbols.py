"""The published parameters of XCS, and the settings that correspond to them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from prodsys.classifiers.memory import MAX_MEMORY_BITS
from prodsys.core.errors import ProdsysError
from prodsys.core.registry import normalize_name
from prodsys.core.settings import Settings, declare_field

SETTING_NAMES = {
    "N": "population",
    "beta": "learning_rate",
    "epsilon_0": "target_error",
    "nu": "accuracy_power",
    "gamma": "discount",
    "theta_ga": "ga_interval",
    "chi": "crossover",
    "mu": "mutation",
    "theta_del": "deletion_experience",
    "theta_sub": "subsumption_experience",
    "p_hash": "specificity",
    "p_explore": "exploration",
    "do_ga_subsumption": "subsumption",
    "do_action_set_subsumption": "action_set_subsumption",
}
_DIFFERENCES = {
    "epsilon_0": ", a fraction of the payoff range",
    "mu": ", a rate per offspring",
    "p_hash": ", which is 1 - p_hash",
}


def _declare_probability(default: float, description: str) -> Any:
    return declare_field(default, description, minimum=0, maximum=1)


def _declare_experience(description: str, key: str = "") -> Any:
    return declare_field(20, description, key=key, minimum=0, maximum=10**15)


@dataclass(frozen=True, kw_only=True)
class PublishedSettings(Settings):
    """The parameters of `XCS.from_published`."""

    N: int = declare_field(2000, "Maximum sum of numerosities.", key="n", minimum=2)
    beta: float = declare_field(
        0.2, "Learning rate of prediction, error, action set size and fitness.", above=0, maximum=1
    )
    alpha: float = declare_field(0.1, "Accuracy just above epsilon_0.", above=0, maximum=1)
    epsilon_0: float = declare_field(
        10.0, "Error below which a rule is accurate, in units of payoff.", above=0
    )
    nu: float = declare_field(5.0, "Exponent of the accuracy function.", above=0, maximum=100)
    gamma: float = declare_field(0.71, "Discount factor.", minimum=0, maximum=0.9999)
    theta_ga: float = declare_field(
        25.0, "Explore steps between runs of the genetic algorithm in an action set.", minimum=0
    )
    chi: float = _declare_probability(0.8, "Probability of two-point crossover.")
    mu: float = _declare_probability(0.04, "Probability of mutating each input, and the action.")
    theta_del: int = _declare_experience("Experience above which fitness affects deletion.")
    delta: float = _declare_probability(
        0.1, "Fraction of the mean fitness below which fitness affects deletion."
    )
    theta_sub: int = _declare_experience("Experience above which a rule may subsume.")
    p_hash: float = _declare_probability(0.5, "Probability of # at each input of a covering rule.")
    p_explore: float = _declare_probability(
        1.0, "Probability of a random action at each step of an explore trial."
    )
    theta_mna: int | None = declare_field(
        None, "Number of actions that a match set must advocate; by default all.", minimum=1
    )
    p_i: float = declare_field(10.0, "Initial prediction.", minimum=-1e150, maximum=1e150)
    epsilon_i: float = declare_field(0.0, "Initial error.", minimum=0, maximum=1e150)
    f_i: float = declare_field(0.01, "Initial fitness.", minimum=1e-100, maximum=1e100)
    do_ga_subsumption: bool = declare_field(True, "A parent may subsume its offspring.")
    do_action_set_subsumption: bool = declare_field(
        False, "The most general accurate rule of an action set subsumes the others."
    )
    selection: str = declare_field(
        "roulette", "Parent selection.", choices=("roulette", "tournament")
    )
    gradient: bool = declare_field(
        False, "Scale each prediction update by the rule's share of the action set's fitness."
    )
    specify: bool = declare_field(
        False, "Specialize a rule of an action set that has twice the population's mean error."
    )
    N_sp: int = _declare_experience("Mean experience from which specify applies.", key="n_sp")
    p_sp: float = _declare_probability(0.5, "Probability that specify replaces each #.")
    memory: int = declare_field(
        0, "Bits of a register that rules read and write.", minimum=0, maximum=MAX_MEMORY_BITS
    )


def find_symbol(name: str) -> str | None:
    """Return the published parameter that `name` spells, ignoring case and underscores."""
    symbols = {normalize_name(symbol): symbol for symbol in PublishedSettings.get_specs()}
    return symbols.get(normalize_name(name))


def normalize_symbols(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Respell keywords such as ``theta_GA``, and reject the settings of the other learners."""
    for symbol, name in SETTING_NAMES.items():
        if name in parameters:
            raise ProdsysError(f"the published XCS takes {symbol} in place of {name}")
    return {find_symbol(name) or name: value for name, value in parameters.items()}


def reject_symbol(name: str, setting_names: Collection[str]) -> None:
    """Raise ProdsysError, naming the equivalent setting, if `name` is a published parameter."""
    symbol = find_symbol(name)
    if symbol is None or name in setting_names or symbol.lower() in setting_names:
        return
    message, call = f"unknown setting {name!r}; use ", f"XCS.from_published({symbol}=...)"
    if (setting := SETTING_NAMES.get(symbol)) in setting_names:
        raise ProdsysError(f"{message}{setting}{_DIFFERENCES.get(symbol, '')}, or {call}")
    if "accuracy_power" in setting_names:
        raise ProdsysError(message + call)
