"""A policy of first-order rules."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.actions import parse_prediction
from prodsys.classifiers.file_format import read_learner_section
from prodsys.classifiers.inference_kernels import TIE_TOLERANCE, select_best_choices
from prodsys.classifiers.relational.literals import Conjunction, Literal
from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.notation import RuleText, parse_count
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.selection import Match, get_weight
from prodsys.core.systems import System
from prodsys.environments.features import EncodedRows, Inputs
from prodsys.environments.predicates import Fact, World, enumerate_bindings, format_fact, parse_fact

RelationalRule = Rule[Conjunction, Literal]

_BATCH_SIZE = 1024
_PRIOR_WEIGHT = 0.2  # every move gets a vote of this weight for the lowest prediction


class RelationalRules(System[Any, Conjunction, Literal]):
    """First-order rules that choose a move in a world with any number of objects.

    A state is a set of facts that includes the legal moves, and `run` returns one move. A rule
    advocates each legal move for which some binding of its variables to distinct objects satisfies
    its condition. If rules have a ``prediction``, the move with the highest weighted mean wins,
    shrunk toward the lowest prediction; otherwise the first applicable rule decides. Ties, and
    states that no rule matches, go to the alphabetically first legal move.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules such as ``goal(X, Y) & !on(X, Y) -> move(X, Y)``.
    world : World, optional
        The world in which the rules were learned. It defines the columns for `predict`.
    learner : Document, optional
        The state of the learner that produced the rules.

    Raises
    ------
    ProdsysError
        If a rule is malformed or does not fit `world`.

    Examples
    --------
    >>> rules = RelationalRules(["on(X, Y) & !goal(X, Y) -> drop(X)"])
    >>> rules.run(start="on(a,b) goal(a,b) on(c,d) drop(a) drop(c)")
    'drop(c)'
    """

    kind = "relational"
    halts = False
    memory = 0
    learner: Document | None = None

    def __init__(
        self,
        rules: Iterable[RelationalRule | RuleText | str],
        world: World | None = None,
        *,
        learner: Document | None = None,
    ) -> None:
        self.world, self.learner = world, learner
        super().__init__(rules, frozenset())
        self._moves = {rule.result.relation for rule in self.rules} | {*getattr(world, "moves", ())}
        self._has_predictions = any("prediction" in rule.attributes for rule in self.rules)
        # A rule's priority is its prediction or, without any, its negated index; the least is 0.
        priorities = [
            parse_prediction(rule, Inputs())[0] if self._has_predictions else -index
            for index, rule in enumerate(self.rules)
        ]
        self._priorities = np.subtract(priorities, min(priorities, default=0)).tolist()

    @property
    def inputs(self) -> Inputs:
        """The ground atoms of `world`."""
        if self.world is None:
            raise ProdsysError("these rules have no world; pass facts to `run`, or use a task")
        return self.world.inputs

    @property
    def actions(self) -> tuple[str, ...]:
        """The ground moves of `world`."""
        return self.world.actions if self.world else ()

    # Batch evaluation

    def predict(self, rows: Any, *, gaps: bool = False) -> NDArray[np.str_]:
        """Choose a move for each row.

        Parameters
        ----------
        rows : array_like of shape (n, input_count)
            The truth value of each ground atom of `world`. Rows that an environment passes carry
            their own inputs, so they may come from another world.
        gaps : bool, default False
            Accepted as by every classifier; a fact cannot be missing.

        Returns
        -------
        ndarray of str, shape (n,)
            The moves.

        Raises
        ------
        ProdsysError
            If the rows do not describe a world with the rules' relations.
        """
        inputs = rows.inputs if isinstance(rows, EncodedRows) and rows.inputs else self.inputs
        world, facts = World.from_inputs(inputs), inputs.encode(rows) > 0
        for rule in self.rules:
            _check_rule(rule, world)

        # The input indices of the moves, in alphabetical order, which breaks ties.
        atoms = sorted((parse_fact(name), index) for name, index in inputs.positions.items())
        moves = [index for (relation, _), index in atoms if relation in self._moves]
        if not moves:
            raise ProdsysError("the world has none of the moves that the rules make")
        choices = np.zeros(len(facts), dtype=np.int64)
        for first_row in range(0, len(facts), _BATCH_SIZE):
            batch = slice(first_row, first_row + _BATCH_SIZE)
            votes = self._compute_votes(world, facts[batch])[moves]
            # Where no rule matches, each legal move gets the vote 1 and the others 0.
            is_unmatched = np.isnan(votes).all(axis=0)
            votes[:, is_unmatched] = facts[batch][is_unmatched][:, moves].T
            select_best_choices(votes, 0, choices[batch])
        return np.array([inputs[index].name for index in moves])[choices]

    def _compute_votes(self, world: World, facts: BoolArray) -> FloatArray:
        """Return votes of shape (input_count, row_count), with NaN where no rule advocates."""
        fact_bitsets = np.packbits(facts.T, axis=1)
        totals, weights = np.zeros((2, *facts.T.shape))
        for rule, priority in zip(self.rules, self._priorities, strict=True):
            if len(_list_variables(rule)) > len(world.objects):  # there is no binding
                continue
            moves, bitsets = _find_advocated_moves(rule, world, fact_bitsets)
            is_advocated = np.unpackbits(bitsets, axis=1, count=len(facts))
            if self._has_predictions:
                added_weights = is_advocated * get_weight(rule)
            else:  # only a move's first advocate counts
                added_weights = is_advocated & (weights[moves] == 0)
            totals[moves] += added_weights * priority
            weights[moves] += added_weights
        return np.where(weights > 0, totals / (weights + _PRIOR_WEIGHT), np.nan)

    # Reference step: from a set of facts to a move, which is a fixed point

    def as_state(self, start: Any) -> frozenset[Fact]:
        items = re.split(r"(?<=\))[\s,&]*", start) if isinstance(start, str) else start
        return frozenset(parse_fact(item) for item in items if str(item).strip())

    def match(self, state: Any, chance: StepRng) -> Iterable[Match]:
        if not isinstance(state, frozenset):
            return
        objects = {name for _, arguments in state for name in arguments}
        for rule, priority in zip(self.rules, self._priorities, strict=True):
            moves = sorted(fact for fact in state if _advocates(rule, fact, state, objects))
            yield from (Match(rule, 0, move, priority) for move in moves)

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        if not self._has_predictions:
            return matches[:1]
        action_sets: dict[Fact, list[Match]] = defaultdict(list)
        for match in matches:
            if get_weight(match.rule):
                action_sets[match.bindings].append(match)
        # A later move wins only if its vote is higher by more than the tie tolerance.
        winners, threshold = [], -np.inf
        for _, action_set in sorted(action_sets.items()):
            vote = sum(match.priority * get_weight(match.rule) for match in action_set)
            vote /= sum(get_weight(match.rule) for match in action_set) + _PRIOR_WEIGHT
            if vote > threshold:
                winners, threshold = action_set, vote + TIE_TOLERANCE * abs(vote)
        return winners

    def apply(self, state: Any, fired: Sequence[Match], chance: StepRng) -> Any:
        if fired:
            return format_fact(*fired[0].bindings)
        moves = [fact for fact in state if isinstance(fact, tuple) and fact[0] in self._moves]
        return format_fact(*min(moves)) if moves else state

    # Serialization

    def parse_rule(self, text: RuleText) -> RelationalRule:
        rule = Rule.from_text(text, Conjunction.parse(text.condition), Literal.parse(text.result))
        if text.guard or rule.result.negated:
            raise ProdsysError("a relational rule must have the form `literal & literal -> move`")
        if self.world:
            _check_rule(rule, self.world)
        return rule

    @classmethod
    def from_document(cls, document: Document) -> Self:
        world = None
        if objects := document.take("objects", _split_list):
            relations = document.require("relations", _parse_arities)
            world = World(objects, relations, document.require("moves", _parse_arities))
        return cls(document.take_rules(), world, learner=read_learner_section(document))

    def to_document(self) -> Document:
        document = Document(rules=[rule.to_rule_text() for rule in self.rules])
        if self.world:
            document.settings["objects"] = ", ".join(self.world.objects)
            for key, arities in ("relations", self.world.relations), ("moves", self.world.moves):
                document.settings[key] = ", ".join(f"{name}/{arities[name]}" for name in arities)
        if self.learner:
            document.sections["learner"] = self.learner
        return document

    def facts(self) -> dict[str, object]:
        lengths = [len(rule.condition) for rule in self.rules]
        return {"rules": len(lengths), "literals per rule": f"{np.mean(lengths or [0]):.2f}"}

    def with_rules(self, rules: Iterable[RelationalRule | str]) -> Self:
        return type(self)(rules, self.world)


@functools.lru_cache(maxsize=4096)
def _list_variables(rule: RelationalRule) -> list[str]:
    """List the rule's variables, those of the head first."""
    literals = (rule.result, *rule.condition)
    return list(dict.fromkeys(name for literal in literals for name in literal.variables))


def _find_advocated_moves(
    rule: RelationalRule, world: World, fact_bitsets: NDArray[np.uint8]
) -> tuple[IntArray, NDArray[np.uint8]]:
    """Return the input indices of the head's moves, and the rows in which `rule` advocates each.

    A set of rows is a packed bitset. `fact_bitsets` has one for each input of `world`.
    """
    variables = _list_variables(rule)
    bindings = enumerate_bindings(len(world.objects), len(variables))

    def get_input_indices(literal: Literal) -> IntArray:
        objects = bindings[:, [*map(variables.index, literal.variables)]]
        return world.get_input_indices(literal.relation, objects)

    # Under each binding, the move must be legal and every literal true.
    moves = get_input_indices(rule.result)
    satisfied = fact_bitsets[moves]
    for literal in rule.condition:
        bitsets = fact_bitsets[get_input_indices(literal)]
        satisfied &= ~bitsets if literal.negated else bitsets

    # One satisfied binding suffices. The bindings of each move are adjacent.
    starts = np.flatnonzero(np.diff(moves, prepend=-1))
    return moves[starts], np.bitwise_or.reduceat(satisfied, starts)


def _advocates(rule: RelationalRule, move: Fact, facts: frozenset[Fact], objects: set[str]) -> bool:
    """Return whether some binding unifies the head with `move` and satisfies the condition."""
    relation, arguments = move
    head = rule.result
    if relation != head.relation or not len(head.variables) == len(arguments) == len({*arguments}):
        return False
    variables, unbound = _list_variables(rule), list(objects.difference(arguments))
    for indices in enumerate_bindings(len(unbound), len(variables) - len(arguments)).tolist():
        binding = dict(zip(variables, [*arguments, *(unbound[i] for i in indices)], strict=True))
        if all(_is_true(literal, binding, facts) for literal in rule.condition):
            return True
    return False


def _is_true(literal: Literal, binding: dict[str, str], facts: frozenset[Fact]) -> bool:
    fact = literal.relation, tuple(binding[name] for name in literal.variables)
    return (fact in facts) != literal.negated


def _check_rule(rule: RelationalRule, world: World) -> None:
    for literal in (*rule.condition, rule.result):
        if literal.relation not in world.arities:
            raise make_unknown_name_error("relation", literal.relation, world.arities)
        if len(literal.variables) != (arity := world.arities[literal.relation]):
            raise ProdsysError(f"{format_excerpt(literal)}: {literal.relation} has arity {arity}")


def _split_list(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def _parse_arities(text: str) -> dict[str, int]:
    items = [item.partition("/") for item in _split_list(re.sub(r"\s*/\s*", "/", text))]
    if not all(arity for _, _, arity in items):
        raise ProdsysError(f"each name needs an arity, as in on/2, not {format_excerpt(text)}")
    return {name: parse_count(arity) for name, _, arity in items}
