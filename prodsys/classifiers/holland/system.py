"""Holland's performance system: rules that read a message list and bid to post the next one."""

import copy
import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.actions import format_action
from prodsys.classifiers.file_format import parse_actions, read_learner_section
from prodsys.classifiers.holland.messages import (
    DETECTOR_TAG,
    MAX_MESSAGES,
    TAG_BITS,
    MessageCondition,
    MessageRule,
    Messages,
    compute_min_message_length,
    decode_action,
)
from prodsys.classifiers.holland.settings import MAX_BID_TERM, AuctionSettings
from prodsys.classifiers.mutation import mutate_schema
from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.notation import RuleText, parse_count
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.schemata import Bits, Schema, to_bit_string
from prodsys.core.selection import Match, by_auction, get_weight
from prodsys.core.settings import expose_settings
from prodsys.core.systems import System
from prodsys.core.validation import check_integer, check_real
from prodsys.environments.base import normalize_actions
from prodsys.environments.features import Inputs
from prodsys.environments.policies import Action, create_label_array

if TYPE_CHECKING:  # imported on use, so that reading a file does not load the learners' parts
    from prodsys.classifiers.holland.message_list import Auction, MessageList
    from prodsys.classifiers.holland.rule_table import RuleTable

_STEPS_PER_CALL = 10_000  # bounds the latency of KeyboardInterrupt
_MIN_COMPILED_WORK = 1000  # steps times rules; the reference step is quicker than loading kernels


@expose_settings(AuctionSettings)
class MessageSystem(System[Messages, MessageCondition, Schema]):
    """Holland's classifier system without learning. A state is a tuple of bit strings.

    A satisfied rule bids its strength times ``bid_base + bid_per_bit * specified_bits``, and the
    highest bidders post the next messages.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules such as ``01#, ~111 -> 10# : 5``, whose weight is the strength. ``#`` in a result
        copies a bit of the first message that the first condition matches.
    start : str or iterable of str, optional
        The initial messages.
    steps : int, default 1
        The default number of steps.
    inputs : int, optional
        The number of input bits. With `inputs` and `actions`, messages start with a two-bit tag
        and the system can `predict`.
    actions : int or sequence, optional
        The number of actions, or their labels.
    learner : Document, optional
        The state of the learner that produced the rules.

    Raises
    ------
    ProdsysError
        If a rule or a setting is invalid, or the messages differ in length.

    Examples
    --------
    >>> MessageSystem(["00# -> 01#", "01#, ~111 -> 10#"], start=["001"]).run(2)
    ('101',)
    """

    kind = "holland"
    halts = False
    learner: Document | None = None

    def __init__(
        self,
        rules: Iterable[MessageRule | RuleText | str] = (),
        start: str | Iterable[Bits] = (),
        steps: int = 1,
        *,
        inputs: int | None = None,
        actions: int | Sequence[Action] | None = None,
        learner: Document | None = None,
        **options: Any,
    ) -> None:
        self.settings, self.learner = AuctionSettings().replace(**options), learner
        self.messages = self.settings.messages
        self.bid_base, self.bid_per_bit = self.settings.bid_base, self.settings.bid_per_bit
        self.inputs = Inputs()
        if inputs is not None:
            self.inputs = Inputs.from_spec(check_integer("inputs", inputs))
        self.actions = () if actions is None else normalize_actions(actions)
        if bool(self.inputs) != bool(self.actions):
            raise ProdsysError("give both `inputs` and `actions`, or neither")
        self.message_length = 0  # set by the first rule, else by the task, else by `start`
        super().__init__(rules, (), steps)
        self._check_rules(self.rules)
        if self.actions:
            minimum = compute_min_message_length(len(self.inputs), len(self.actions))
            self.message_length = self.message_length or minimum
            if self.message_length < minimum:
                raise ProdsysError(
                    f"the task needs messages of {minimum} bits, not {self.message_length}"
                )
        self.start = self.as_state(start)
        self.message_length = self.message_length or len(next(iter(self.start), ""))

    def _check_rules(self, rules: Iterable[MessageRule]) -> None:
        for rule in rules:
            condition, result = rule.condition, rule.result
            if not (isinstance(condition, MessageCondition) and isinstance(result, Schema)):
                raise ProdsysError(f"{format_excerpt(rule)} is not a rule over messages")
            self.message_length = self.message_length or len(result)
            for schema in (*condition.schemata, result):
                _check_length(schema, self.message_length)
            check_real("a strength", get_weight(rule), 0, MAX_BID_TERM)

    # Reference step

    def as_state(self, start: Any) -> Messages:
        if not isinstance(start, Iterable):
            raise ProdsysError(f"start must be a list of messages, not {format_excerpt(start)}")
        items = start.replace(";", ",").split(",") if isinstance(start, str) else start
        messages = tuple(filter(None, map(_parse_message, items)))
        check_integer("the number of messages", len(messages), 0, MAX_MESSAGES)
        for message in messages:
            _check_length(message, self.message_length or len(messages[0]))
        return messages

    def match(self, state: Messages, chance: StepRng) -> Iterable[Match]:
        for rule in self.rules:
            if message := compute_message(rule, state):
                yield Match(rule, 0, message, self._compute_bid(rule))

    def _compute_bid(self, rule: MessageRule) -> float:
        first_bit = TAG_BITS if self.actions else 0
        symbols = "".join(schema.pattern[first_bit:] for schema in rule.condition.schemata)
        specified_bits = len(symbols) - symbols.count("#")
        return (self.bid_base + self.bid_per_bit * specified_bits) * get_weight(rule)

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        winners = [
            (match, decode_action(match.bindings, len(self.actions)))
            for match in by_auction(self.messages)(matches, chance)
        ]
        total_bids: dict[int, float] = defaultdict(float)
        for match, action in winners:
            if action is not None:
                total_bids[action] += match.priority
        best_action = max(total_bids, key=total_bids.__getitem__, default=None)
        return [match for match, action in winners if action in (None, best_action)]

    def apply(self, state: Messages, fired: Sequence[Match], chance: StepRng) -> Messages:
        return tuple(match.bindings for match in fired)

    def encode_observation(self, observation: Bits) -> str:
        """Encode an observation as a detector message.

        Parameters
        ----------
        observation : str or sequence of 0 and 1
            The input bits.

        Returns
        -------
        str
            The tag ``00``, zero padding, and the bits.
        """
        return DETECTOR_TAG + to_bit_string(observation).zfill(self.message_length - TAG_BITS)

    # Compiled runs

    def _create_rule_table(
        self, min_capacity: int = 0, min_conditions: int = 1, default_strength: float = 1
    ) -> "RuleTable":
        from prodsys.classifiers.holland.rule_table import RuleTable

        conditions = max([min_conditions, *(len(rule.condition.schemata) for rule in self.rules)])
        capacity = max(min_capacity, len(self.rules))
        table = RuleTable(capacity, conditions, self.message_length, len(self.actions))
        table.bid_base, table.bid_per_bit = self.bid_base, self.bid_per_bit
        for rule in self.rules:
            table.append_rule(rule, default_strength if rule.weight is None else rule.weight)
        return table

    def _create_auction(self, rules: "RuleTable", min_capacity: int = 0) -> "Auction":
        from prodsys.classifiers.holland.message_list import Auction

        return Auction(rules, self.messages, max(self.messages, min_capacity))

    def _create_message_list(self) -> "MessageList":
        return self._create_auction(self._create_rule_table())

    @functools.cached_property
    def _message_list(self) -> "MessageList":
        return self._create_message_list()

    @property
    def _list_capacity(self) -> int:
        return self.messages

    @property
    def memory(self) -> int:
        """The number of bits that the message list carries from one step to the next."""
        return self._list_capacity * self.message_length

    def advance(self, steps: int, state: Messages, seed: int) -> Messages:
        if steps * len(self.rules) < _MIN_COMPILED_WORK:
            return super().advance(steps, state, seed)
        auction = self._create_auction(self._create_rule_table(), len(state))
        for position, message in enumerate(state, 1):
            auction.messages[position] = [*map(int, message)]
        for first_step in range(0, steps, _STEPS_PER_CALL):
            auction.run_cycles(min(_STEPS_PER_CALL, steps - first_step))
        return tuple(to_bit_string(bits) for bits in auction.messages if bits[0] >= 0)

    def predict(self, rows: Any, *, gaps: bool = False) -> NDArray[Any]:
        """Compute the action for each row, starting from an empty message list.

        Parameters
        ----------
        rows : array_like of shape (n, inputs)
            Binary observations.
        gaps : bool, default False
            Accepted as by every classifier; a bit cannot be missing.

        Returns
        -------
        ndarray of shape (n,)
            The action labels. The first action is the default if none is posted.

        Raises
        ------
        ProdsysError
            If the system has no inputs and actions, or `rows` does not fit them.
        """
        values = self._encode_rows(rows)
        return self._predict_actions(values, np.empty((len(values), 0)))

    def recall(
        self, rows: Any, registers: Any, *, gaps: bool = False
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Take one step for each row from the given message lists (predict with state).

        Parameters
        ----------
        rows : array_like of shape (n, inputs)
            Binary observations.
        registers : ndarray of shape (n, memory), or None
            The lists that the previous call returned; None for empty lists.
        gaps : bool, default False
            Accepted as by every classifier; a bit cannot be missing.

        Returns
        -------
        actions : ndarray of shape (n,)
            The action labels.
        registers : ndarray of shape (n, memory)
            The next message lists, flattened. An empty position starts with -1.

        Raises
        ------
        ProdsysError
            If `rows` or `registers` does not fit the system.
        """
        values = self._encode_rows(rows)
        shape = len(values), self.memory
        if np.ndim(registers) < 2 and not np.any(registers):  # None, or an episode's initial zeros
            registers = np.full(shape, -1)
        lists = np.array(registers, float, order="C")
        if lists.shape != shape or not np.isin(lists, (-1, 0, 1)).all():
            raise ProdsysError(f"registers must be the lists of shape {shape} that recall returned")
        return self._predict_actions(values, lists), lists

    def _encode_rows(self, rows: Any) -> FloatArray:
        if not self.actions:
            raise ProdsysError("prediction needs a system with `inputs` and `actions`")
        return self.inputs.encode(rows)

    def _predict_actions(self, rows: FloatArray, lists: FloatArray) -> NDArray[Any]:
        indices = np.zeros(len(rows), dtype=np.int64)
        message_list = copy.deepcopy(self._message_list)  # threads may share a system
        message_list.predict_actions(rows, lists, indices)
        return create_label_array(self.actions)[indices]

    # Serialization

    def parse_rule(self, text: RuleText) -> MessageRule:
        if text.guard:
            raise ProdsysError("a message rule takes no guard; separate conditions with commas")
        condition, result = MessageCondition.parse(text.condition), Schema.parse(text.result)
        rule = Rule.from_text(text, condition, result)
        self._check_rules([rule])
        return rule

    @classmethod
    def from_document(cls, document: Document) -> Self:
        return cls(
            document.take_rules(),
            document.take("start", str, ""),
            document.take("steps", parse_count, 1),
            inputs=document.take("inputs", parse_count),
            actions=document.take("actions", parse_actions),
            learner=read_learner_section(document),
            **cls._take_options(document),
        )

    @classmethod
    def _take_options(cls, document: Document) -> dict[str, Any]:
        """Take the constructor keywords that are specific to this kind."""
        return AuctionSettings.take_options(document)

    def _get_stored_options(self) -> dict[str, Any]:
        """Return the settings that `_take_options` reads."""
        return self.settings.to_dict()

    def to_document(self) -> Document:
        settings = {
            "inputs": len(self.inputs) or None,
            "actions": ", ".join(map(format_action, self.actions)) or None,
            **self._get_stored_options(),
            "start": self.start or None,
            "steps": self.steps,
        }
        sections = {"learner": self.learner} if self.learner else {}
        return Document(settings, [rule.to_rule_text() for rule in self.rules], sections)

    def facts(self) -> dict[str, object]:
        return {"rules": len(self.rules), "message bits": self.message_length}

    # Variation

    def with_rules(self, rules: Iterable[MessageRule | str]) -> Self:
        system = copy.copy(self)
        vars(system).pop("_message_list", None)
        system.rules, system.learner = system.parse_rules(rules), None
        system._check_rules(system.rules)
        return system

    def random_rule(self, random: np.random.Generator) -> MessageRule:
        if not self.message_length:
            raise ProdsysError("the message length is unknown; give a rule or a start")
        wildcard_rate = max(1 - 3 / self.message_length, 1 / 3)
        probabilities = [(1 - wildcard_rate) / 2, (1 - wildcard_rate) / 2, wildcard_rate]
        shape = 2, self.message_length
        condition, result = random.choice(["0", "1", "#"], shape, p=probabilities)
        if self.actions:
            result[:TAG_BITS] = random.choice(["0", "1"]), "1"
        return Rule(MessageCondition((Schema("".join(condition)),)), Schema("".join(result)))

    def mutate_rule(self, rule: MessageRule, random: np.random.Generator) -> MessageRule:
        schemata, split = [*rule.condition.schemata, rule.result], len(rule.condition.positive)
        index = int(random.integers(len(schemata)))
        schemata[index] = mutate_schema(schemata[index].pattern, random)
        condition = MessageCondition(tuple(schemata[:split]), tuple(schemata[split:-1]))
        return rule.replace(condition=condition, result=schemata[-1])


def compute_message(rule: MessageRule, messages: Messages) -> str | None:
    """Return the message that `rule` would post, or None if `messages` does not satisfy it."""
    condition = rule.condition
    if any(schema.matches(message) for schema in condition.negated for message in messages):
        return None
    if not all(any(map(schema.matches, messages)) for schema in condition.positive):
        return None
    return rule.result.fill(next(filter(condition.positive[0].matches, messages)))


def _check_length(message: Schema | str, length: int) -> None:
    if len(message) != length:
        bits = format_count(len(message), "bit")
        raise ProdsysError(f"{format_excerpt(message)} has {bits}, not {length}")


def _parse_message(bits: Any) -> str:
    if not isinstance(bits, Iterable):
        raise ProdsysError(f"a message must be a string of 0 and 1, not {format_excerpt(bits)}")
    return to_bit_string("".join(bits.split()) if isinstance(bits, str) else bits)
