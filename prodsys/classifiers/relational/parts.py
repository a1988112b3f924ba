"""The condition, action and credit parts of FOXCS.

A rule's *head* is a move over variables, such as ``move(X, Y)``, and an *atom* is a relation over
them. A *grounding* is a binding of the variables to distinct objects, paired with a move that is
legal under that binding. A rule matches if its condition is true in some grounding of its head.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from prodsys.classifiers.parts import NONE, Accuracy, Actions, Conditions, Situation
from prodsys.classifiers.parts.base import list_set_bits
from prodsys.classifiers.relational.literals import Conjunction, Literal
from prodsys.classifiers.settings import LearnerSettings, Setup
from prodsys.core.arrays import Floats, IntArray, IntRows, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.settings import declare_field
from prodsys.core.validation import check_integer
from prodsys.environments.predicates import World, enumerate_bindings, parse_fact

VARIABLE_NAMES = "XYZWV"
MAX_ATOMS = 63

# The columns of a rule's row.
_MASK = 0  # a bit for each atom in its condition
_VALUES = 1  # a bit for each of those atoms that is not negated
_HEAD = 2  # an index into `heads`
_COLUMN_COUNT = 3

_NEGATION_WEIGHT = 0.25  # the probability of adding a negated literal, relative to a positive one


@dataclass(frozen=True)
class RelationalSettings(LearnerSettings):
    """The settings of `FOXCS`."""

    variables: int = declare_field(
        3, "Number of variables per rule; at most the number of objects.", minimum=1, maximum=5
    )


class RelationalConditions(Conditions):
    """Conditions that are ternary schemata over all atoms that the variables can form."""

    stored_name = "Literals"
    variable_count: int
    atom_inputs: IntRows  # (binding_count, atom_count): the input index of each ground atom
    head_inputs: IntRows  # (head_count, binding_count): the input index of each ground move
    first_action_index: int
    # The groundings of the current inputs, sorted by head and then by action.
    head_offsets: Ints  # (head_count + 1,)
    grounding_values: Ints  # one bit per atom
    grounding_actions: Ints
    specificity: float
    mutation_rate: float

    def prepare(self, setup: Setup) -> None:
        setup.get_part("action", RelationalActions)
        if not isinstance(setup.settings, RelationalSettings):
            raise ProdsysError("relational conditions need the learner FOXCS")
        self.variable_count = setup.settings.variables
        moves = tuple(dict.fromkeys(parse_fact(action)[0] for action in setup.actions))
        self.world = world = World.from_inputs(setup.inputs, moves)
        if not moves or world.actions != setup.actions or setup.settings.memory:
            raise ProdsysError("FOXCS needs the inputs and actions of a World, and memory=0")
        max_arity = max(world.moves.values())
        check_integer("variables", self.variable_count, max_arity, len(world.objects))

        self._tabulate_literals()
        self.first_action_index = world.first_action_index
        self.head_offsets = np.zeros(len(moves) + 1, np.int64)
        self.grounding_values = np.zeros(self.head_inputs.size, np.int64)
        self.grounding_actions = np.zeros_like(self.grounding_values)
        self.specificity, self.mutation_rate = setup.settings.specificity, setup.settings.mutation
        self.allocate(_COLUMN_COUNT)

    def _tabulate_literals(self) -> None:
        """List the heads and the atoms, and the input that each denotes under each binding."""
        names, world = VARIABLE_NAMES[: self.variable_count], self.world
        self.heads = [Literal(move, tuple(names[:arity])) for move, arity in world.moves.items()]
        self.atoms = [
            Literal(relation, variables)
            for relation, arity in world.relations.items()
            for variables in itertools.permutations(names, arity)
        ]
        check_integer("the number of atoms over the variables", len(self.atoms), 1, MAX_ATOMS)
        self.atom_inputs = np.transpose([self._get_input_indices(atom) for atom in self.atoms])
        self.head_inputs = np.array([self._get_input_indices(head) for head in self.heads])

    def _get_input_indices(self, atom: Literal) -> IntArray:
        """Return the input index of `atom` under each binding."""
        bindings = enumerate_bindings(len(self.world.objects), self.variable_count)
        columns = [VARIABLE_NAMES.index(name) for name in atom.variables]
        return self.world.get_input_indices(atom.relation, bindings[:, columns])

    def describe(self, rule: int) -> Any:
        mask, values, _ = self.words[rule].tolist()
        return Conjunction(
            Literal(atom.relation, atom.variables, negated=not values >> index & 1)
            for index, atom in enumerate(self.atoms)
            if mask >> index & 1
        )

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        def find_index(literal: Literal, atoms: list[Literal]) -> int:
            if (atom := Literal(literal.relation, literal.variables)) not in atoms:
                names = ", ".join(VARIABLE_NAMES[: self.variable_count])
                raise ProdsysError(f"{format_excerpt(literal)} does not fit the variables {names}")
            return atoms.index(atom)

        positive_bits = negated_bits = 0
        for literal in written.condition:
            bit = 1 << find_index(literal, self.atoms)
            if literal.negated:
                negated_bits |= bit
            else:
                positive_bits |= bit
        if positive_bits & negated_bits:
            raise ProdsysError("the condition contains a literal and its negation")
        head = find_index(written.result, self.heads)
        self.words[rule] = positive_bits | negated_bits, positive_bits, head

    @verb
    def compute_groundings(self, inputs: Floats) -> None:
        # For each legal move under each binding, record the action and the atoms' truth values.
        count = 0
        for head in range(len(self.head_inputs)):
            for binding in range(len(self.atom_inputs)):
                move = self.head_inputs[head, binding]
                if inputs[move]:
                    values = 0
                    for atom in range(self.atom_inputs.shape[1]):
                        values |= int(inputs[self.atom_inputs[binding, atom]]) << atom
                    self.grounding_values[count] = values
                    self.grounding_actions[count] = move - self.first_action_index
                    count += 1
            self.head_offsets[head + 1] = count

    @verb
    def find_next_grounding(self, rule: int, previous: int) -> int:
        """Return the next satisfying grounding with another action than `previous`, or NONE."""
        head, offsets = self.words[rule, _HEAD], self.head_offsets
        previous_action = NONE if previous == NONE else self.grounding_actions[previous]
        for grounding in range(max(previous + 1, offsets[head]), offsets[head + 1]):
            is_new_action = self.grounding_actions[grounding] != previous_action
            if is_new_action and _satisfies(self, rule, grounding):
                return grounding
        return NONE

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        self.compute_groundings(inputs)
        return self.find_next_grounding(rule, NONE) != NONE

    @verb
    def match(self, inputs: Floats, matched: Ints) -> int:
        self.compute_groundings(inputs)
        count, population = 0, self.population
        for rule in matched[: list_set_bits(population.alive[: population.extent], matched)]:
            head, is_match = self.words[rule, _HEAD], False
            for grounding in range(self.head_offsets[head], self.head_offsets[head + 1]):
                is_match |= _satisfies(self, rule, grounding)
            matched[count] = rule
            count += is_match
        return count

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        """Clear the rule. `generalize_grounding` completes it once the action is known."""
        self.compute_groundings(inputs)
        self.words[rule, _MASK] = self.words[rule, _VALUES] = 0

    @verb
    def generalize_grounding(self, rule: int, action: int) -> None:
        """Give the rule the head, and some of the literals, of a random grounding of `action`."""
        # Select one grounding of `action` uniformly.
        rng_state, selected, count = self.population.draws, 0, 0
        for head in range(len(self.head_inputs)):
            for grounding in range(self.head_offsets[head], self.head_offsets[head + 1]):
                if self.grounding_actions[grounding] == action:
                    count += 1
                    if next_below(rng_state, count) == 0:  # reservoir sampling
                        selected, self.words[rule, _HEAD] = grounding, head

        # Add each of its literals at random. Negated ones are less likely.
        for atom in range(self.atom_inputs.shape[1]):
            probability = self.specificity * _get_literal_weight(self, selected, atom)
            if next_uniform(rng_state) < probability:
                _add_literal(self, rule, selected, atom)

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        """Randomly delete a literal, and randomly add one from a satisfying grounding."""
        rng_state = self.population.draws
        if self.words[rule, _MASK] and next_uniform(rng_state) < self.mutation_rate:
            self.delete_random_literal(rule)
        if next_uniform(rng_state) < self.mutation_rate:
            self.compute_groundings(inputs)
            grounding = self.sample_satisfying_grounding(rule)
            if grounding != NONE:
                self.add_random_literal(rule, grounding)

    @verb
    def delete_random_literal(self, rule: int) -> None:
        """Delete a literal of a nonempty condition, by rejection sampling of the atoms."""
        row, bit = self.words[rule], 0
        while not row[_MASK] & bit:
            bit = 1 << next_below(self.population.draws, self.atom_inputs.shape[1])
        row[_MASK] &= ~bit
        row[_VALUES] &= ~bit

    @verb
    def sample_satisfying_grounding(self, rule: int) -> int:
        """Select a grounding that satisfies `rule` by reservoir sampling, or return NONE."""
        head = self.words[rule, _HEAD]
        selected, count = NONE, 0
        for grounding in range(self.head_offsets[head], self.head_offsets[head + 1]):
            if _satisfies(self, rule, grounding):
                count += 1
                if next_below(self.population.draws, count) == 0:
                    selected = grounding
        return selected

    @verb
    def add_random_literal(self, rule: int, grounding: int) -> None:
        """Add a literal that is true in `grounding`, by rejection sampling of the atoms."""
        while True:
            atom = next_below(self.population.draws, self.atom_inputs.shape[1])
            if next_uniform(self.population.draws) < _get_literal_weight(self, grounding, atom):
                _add_literal(self, rule, grounding, atom)
                return

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        """Test theta-subsumption under the identity substitution."""
        row, other = self.words[general], self.words[special]
        # The atoms of `general` that `special` omits, or has with the opposite sign.
        conflicts = row[_MASK] & (~other[_MASK] | (row[_VALUES] ^ other[_VALUES]))
        return row[_HEAD] == other[_HEAD] and not conflicts


@inner
def _satisfies(part: RelationalConditions, rule: int, grounding: int) -> bool:
    """Test whether every literal of a rule is true in a grounding of its head."""
    tested_values = part.grounding_values[grounding] & part.words[rule, _MASK]
    return bool(tested_values == part.words[rule, _VALUES])


@inner
def _get_literal_weight(part: RelationalConditions, grounding: int, atom: int) -> float:
    return 1.0 if part.grounding_values[grounding] >> atom & 1 else _NEGATION_WEIGHT


@inner
def _add_literal(part: RelationalConditions, rule: int, grounding: int, atom: int) -> None:
    """Add `atom` to the condition, negated if it is false in `grounding`."""
    part.words[rule, _MASK] |= 1 << atom
    part.words[rule, _VALUES] |= part.grounding_values[grounding] & (1 << atom)


class RelationalActions(Actions):
    """A rule advocates the action of every grounding that satisfies its condition."""

    stored_name = "Moves"
    conditions: RelationalConditions

    def prepare(self, setup: Setup) -> None:
        self.conditions = setup.get_part("condition", RelationalConditions)
        self.choices = len(setup.actions)

    def describe(self, rule: int) -> Any:
        return self.conditions.heads[self.conditions.words.item(rule, _HEAD)]

    @verb
    def cover(self, rule: int, situation: Situation, choice: int) -> None:
        self.conditions.generalize_grounding(rule, choice)

    @verb
    def enact(self, situation: Situation) -> None:
        """Mark each matching rule that advocates the chosen action, to form the action set."""
        conditions = self.conditions
        situation.action = situation.choice
        for rule in situation.matched[: situation.match_count]:
            grounding = conditions.find_next_grounding(rule, NONE)
            while grounding != NONE and conditions.grounding_actions[grounding] != situation.choice:
                grounding = conditions.find_next_grounding(rule, grounding)
            self.population.choice[rule] = NONE if grounding == NONE else situation.choice


class RelationalAccuracy(Accuracy):
    """XCS's credit assignment where a rule advocates several actions, and only some are legal."""

    stored_name = "MoveVotes"
    conditions: RelationalConditions

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.conditions = setup.get_part("condition", RelationalConditions)
        self.explores_new_rules = False

    @verb
    def lacking(self, situation: Situation) -> int:
        for action in self.conditions.grounding_actions[: self.conditions.head_offsets[-1]]:
            if np.isnan(situation.votes[action]):
                return int(action)
        return NONE

    @verb
    def vote(self, situation: Situation) -> None:
        population, votes = self.population, situation.votes
        for action in range(len(votes)):
            votes[action] = self.fitness_sums[action] = 0.0
        for rule in situation.matched[: situation.match_count]:
            grounding = self.conditions.find_next_grounding(rule, NONE)
            while grounding != NONE:
                action = self.conditions.grounding_actions[grounding]
                votes[action] += population.fitness[rule] * population.prediction[rule]
                self.fitness_sums[action] += population.fitness[rule]
                grounding = self.conditions.find_next_grounding(rule, grounding)
        for action in range(len(votes)):
            votes[action] /= self.fitness_sums[action]

    @verb
    def explore(self, situation: Situation) -> int:
        """Choose a legal action uniformly, by reservoir sampling."""
        selected, count = 0, 0
        for action in range(len(situation.votes)):
            if situation.inputs[self.conditions.first_action_index + action]:
                count += 1
                selected = action if next_below(self.population.draws, count) == 0 else selected
        return selected
