"""The message format, and the multi-part conditions that match messages."""

import re
from dataclasses import dataclass
from typing import Self

from prodsys.core.errors import ProdsysError
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.core.validation import check_integer

TAG_BITS = 2  # messages have a leading tag only if the system has inputs and actions
DETECTOR_TAG, EFFECTOR_TAG = "00", "01"  # tags that start with 1 denote internal messages

MAX_MESSAGES = 60  # a set of list positions must fit in one int64
MAX_CONDITIONS = 16

_NEGATION = re.compile(r"\s*(?:[~!¬-]|(?i:not))")


@dataclass(frozen=True, slots=True)
class MessageCondition:
    """Schemata that must each match some message, and schemata that must match none.

    >>> print(MessageCondition.parse("1# 0, ~0##, 11#"))
    1#0, 11#, ~0##
    """

    positive: tuple[Schema, ...]
    negated: tuple[Schema, ...] = ()

    def __post_init__(self) -> None:
        check_integer("the number of conditions", len(self.schemata), 1, MAX_CONDITIONS)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse schemata separated by ``,``, ``;`` or ``&``."""
        if _NEGATION.match(text):
            raise ProdsysError("a rule's first condition cannot be negated")
        positive: list[Schema] = []
        negated: list[Schema] = []
        for term in re.split("[,;&]", text):
            if negation := _NEGATION.match(term):
                negated.append(Schema.parse(term[negation.end() :]))
            else:
                positive.append(Schema.parse(term))
        return cls(tuple(positive), tuple(negated))

    @property
    def schemata(self) -> tuple[Schema, ...]:
        """The positive schemata, then the negated ones."""
        return self.positive + self.negated

    def __str__(self) -> str:
        return ", ".join([*map(str, self.positive), *(f"~{schema}" for schema in self.negated)])


MessageRule = Rule[MessageCondition, Schema]
Messages = tuple[str, ...]


def count_action_bits(action_count: int) -> int:
    """Return how many trailing bits of an effector message hold the action index."""
    return max(action_count - 1, 0).bit_length()


def compute_min_message_length(input_count: int, action_count: int) -> int:
    """Return the length that holds a tag and either the inputs or an action index."""
    return TAG_BITS + max(input_count, count_action_bits(action_count))


def decode_action(message: str, action_count: int) -> int | None:
    """Return the action index of an effector message, or None for any other message."""
    if not (action_count and message.startswith(EFFECTOR_TAG)):
        return None
    return int(message, 2) % (1 << count_action_bits(action_count)) % action_count
