"""The settings of Holland's system and its variants."""

from dataclasses import MISSING, dataclass
from typing import Any

from prodsys.classifiers.holland.messages import MAX_CONDITIONS, MAX_MESSAGES
from prodsys.core.settings import Settings, declare_field

MAX_BID_TERM = 1e100  # of a strength or a bid coefficient, so that no bid overflows


def _declare_fraction(default: Any, description: str) -> Any:
    return declare_field(default, description, minimum=0, maximum=1)


@dataclass(frozen=True, kw_only=True)
class AuctionSettings(Settings):
    """The settings of `MessageSystem`."""

    messages: int = declare_field(
        8, "Maximum number of rules that post in a step.", minimum=1, maximum=MAX_MESSAGES
    )
    bid_base: float = declare_field(
        1.0, "Constant term of the bid per unit of strength.", minimum=0, maximum=MAX_BID_TERM
    )
    bid_per_bit: float = declare_field(
        0.0, "Increase of that bid per specified condition bit.", minimum=0, maximum=MAX_BID_TERM
    )


@dataclass(frozen=True, kw_only=True)
class HollandSettings(AuctionSettings):
    """The settings of `Holland` and `SCS`. The auction's defaults are Goldberg's."""

    messages: int = declare_field(
        description="Maximum number of rules that post in a step; by default 8 (multi-step: 4).",
        minimum=1,
        maximum=MAX_MESSAGES,
    )
    population: int = declare_field(
        description="Maximum number of rules; by default 4 * inputs², from 400 to 10,000.",
        minimum=1,
    )
    conditions: int = declare_field(
        2, "Number of conditions in a coupled rule.", minimum=1, maximum=MAX_CONDITIONS
    )
    strength: float = declare_field(
        10.0,
        "Strength of an unweighted initial rule, or the first covering rule.",
        above=0,
        maximum=1e9,
    )
    bid: float = declare_field(
        0.1, "Fraction of its bid that a winner pays.", minimum=1e-9, maximum=1
    )
    noise: float = declare_field(
        0.075, "Standard deviation of the noise on payments, for ranking.", minimum=0, maximum=1e9
    )
    bid_tax: float = _declare_fraction(0.01, "Fraction of its strength that each bidder pays.")
    life_tax: float = _declare_fraction(
        0.0, "Fraction of its strength that each rule pays per step."
    )
    discount: float = _declare_fraction(
        MISSING,
        "Fraction of a payment that the suppliers receive; by default 0 (multi-step: 0.7). "
        "1 is Holland's bucket brigade.",
    )
    covering: bool = declare_field(True, "Create rules by covering.")
    weakness: float = _declare_fraction(
        0.5, "Covering threshold: the strongest bidder's strength relative to the mean."
    )
    specificity: float = _declare_fraction(
        MISSING,
        "Probability that covering specifies a bit; by default min(0.67, 7 / inputs) "
        "(multi-step: min(0.85, 20 / inputs)).",
    )
    coupling: float = _declare_fraction(
        0.0,
        "Probability per step of a new rule that also reads the list. Half of these post an "
        "internal message.",
    )
    ga_rate: float = _declare_fraction(0.2, "Probability per step of creating two offspring.")
    crossover: float = _declare_fraction(0.5, "Probability of uniform crossover.")
    mutation: float = _declare_fraction(
        0.2, "Probability that a condition generalizes a bit, and that it specializes one."
    )
    action_mutation: float = _declare_fraction(0.1, "Probability that a result is mutated.")
    inheritance: float = _declare_fraction(
        0.65, "An offspring's strength relative to its parents' mean (single-step SCS: 0.8)."
    )
    crowding_factor: int = declare_field(
        10, "Number of candidates for replacement.", minimum=1, maximum=1000
    )
    crowding_sample: int = declare_field(
        description="Each candidate is the weakest of this many; by default 8 (multi-step: 2).",
        minimum=1,
        maximum=1000,
    )


@dataclass(frozen=True, kw_only=True)
class OrganizationSettings(Settings):
    """The settings of `OCS`."""

    max_size: int = declare_field(
        8, "Number of rules up to which an organization grows.", minimum=1, maximum=10**9
    )
    probation: int = declare_field(
        10,
        "Reorganization interval in trials; 0 keeps the organizations fixed.",
        minimum=0,
        maximum=10**9,
    )
    learning_rate: float = declare_field(
        0.2, "Rate of the short-term reputations.", above=0, maximum=1
    )
    noise: float = declare_field(
        0.05, "Standard deviation of the noise on reputations, for ranking.", minimum=0, maximum=1e9
    )
