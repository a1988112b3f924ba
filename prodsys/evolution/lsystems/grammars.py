"""Evolution of any L-system toward any target: its rules, axiom, angle, steps and constants."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

from numpy.random import Generator

from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.core.expressions import collect_names, parse_expression
from prodsys.core.limits import Limits, get_limits, limits
from prodsys.core.rules import Rule
from prodsys.core.variants import choose_item
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, evaluate_objectives, get_candidate_limits
from prodsys.evolution.individuals import Individual
from prodsys.evolution.lsystems.drawings.genes import split_genes
from prodsys.evolution.lsystems.drawings.seeds import create_seed
from prodsys.evolution.lsystems.grammar_edits import choose_weighted, list_deletions, list_fragments
from prodsys.evolution.rule_search import REPEAT_MUTATION_PROBABILITY, RuleSearch
from prodsys.evolution.search import Problem
from prodsys.evolution.targets.base import Score
from prodsys.lsystems import LSystem
from prodsys.lsystems.mutation import mutate_production
from prodsys.lsystems.productions import Pattern, Production, Term, Terms
from prodsys.lsystems.word import Letter

Changes = dict[str, Any]  # keyword arguments of `LSystem.replace`
Mutation = Callable[[LSystem, Generator], Changes]

_PLANAR_LETTERS = [(symbol, 0) for symbol in "F+-[]"]
_ROTATION_SYMBOLS = set("+-&^\\/")

# A start is an L-system from which the search begins. The tuning values below are empirical.
_DEFAULT_ANGLE = 30  # degrees, of the start that is used if the problem has none
_DEFAULT_STEPS = 4  # of that start
_INITIAL_ANGLE_RANGE = 10, 91  # degrees, of a random genome
_MAX_INITIAL_STEPS = 4  # of a random genome

# Size limits. A growth factor multiplies the corresponding size of the starts.
_SUCCESSOR_GROWTH_FACTOR = 2
_MAX_SUCCESSOR_LENGTH = 60  # symbols, unless the growth factor allows more
_WORD_GROWTH_FACTOR = 4
_STEPS_GROWTH_FACTOR = 4
_MAX_EXTRA_STEPS = 20  # allowed beyond what the growth factor allows

# A niche is a group of systems of similar size. All systems above a maximum size share one.
_NICHE_WIDTH = 8  # symbols
_NICHE_GROWTH_FACTOR = 2  # the maximum is this multiple of the start's size, plus the extra symbols
_MAX_EXTRA_SYMBOLS = 40

# The relative frequencies of the mutations.
_SUCCESSOR_FREQUENCY = 10
_RULE_SET_FREQUENCY = 3
_CONTEXT_FREQUENCY = 3
_WEIGHT_FREQUENCY = 4
_CONSTANT_FREQUENCY = 3  # for each mutable constant, up to `_MAX_COUNTED_CONSTANTS`
_MAX_COUNTED_CONSTANTS = 3
_ANGLE_FREQUENCY = 3
_STEPS_FREQUENCY = 1
_AXIOM_FREQUENCY = 1

_STEPS_CHANGE_DIVISOR = 8  # a mutation changes the step count by at most 1 + steps // this
_CONTEXT_IN_PLACE_PROBABILITY = 0.5  # or else the context is changed in a mutated copy of the rule
_WEIGHT_PERTURBATION_PROBABILITY = 0.8  # or else the weight is split
_FRAGMENT_CROSSOVER_PROBABILITY = 0.7  # or else whole rules are copied

# The standard deviation of a perturbation is log-uniform, from a maximum down to a fraction of it.
_MAX_ANGLE_SIGMA = 20  # degrees
_MIN_ANGLE_SIGMA_FRACTION = 0.01
_MAX_WEIGHT_SIGMA = 1  # of the logarithm of a rule's weight
_MAX_CONSTANT_SIGMA = 0.5  # of the logarithm of a constant's magnitude
_MIN_VALUE_SIGMA_FRACTION = 0.03  # for weights and constants

# Weights and constants are perturbed by a factor, so a value of 0 is replaced first.
_ZERO_WEIGHT_REPLACEMENT = 0.01
_ZERO_CONSTANT_SIGMA = 0.1  # of the normal distribution from which the replacement is drawn


class GrammarSearch(RuleSearch):
    """A search whose genome is the L-system itself.

    Weights, contexts and constants evolve only if the start has them.

    Parameters
    ----------
    problem : Problem
        The starts, the target and the frozen parts.
    max_module_count : int, optional
        The limit on a candidate's word, raised to four times the longest start's. A `modules`
        limit that the user has set takes precedence.
    """

    freezable_settings: tuple[str, ...] = ("axiom", "angle", "steps", "constants")
    simplification_tolerance = 0.0  # the score that simplifying a result may lose

    def __init__(self, problem: Problem, max_module_count: int | None = None) -> None:
        # The base class needs a start, so it receives a default one if the problem has none.
        # `self.problem` is then restored, because `create_genome` tests it for a missing start.
        starts: list[Any] = [*problem.starts] or [
            LSystem("F", ["F -> F"], angle=_DEFAULT_ANGLE, steps=_DEFAULT_STEPS)
        ]
        start = starts[0]
        self.initial_system: LSystem = self.from_system(start)
        super().__init__(problem._replace(start=self.initial_system))
        self.problem = problem

        # The user can also freeze each constant by its lowercase name.
        self.freezable_settings = (*self.freezable_settings, *map(str.lower, start.constants))

        # Mutations draw from these letters, which are (symbol, parameter count) pairs. A start
        # that has a parameterless F also gets the planar turtle commands.
        alphabet = self.initial_system.start.alphabet
        self.letters = [*alphabet, *_PLANAR_LETTERS] if ("F", 0) in alphabet else [*alphabet]

        # The limit on a successor's length leaves room for every rule of the starts to grow.
        length_limits = [
            _SUCCESSOR_GROWTH_FACTOR * len(rule.result)
            for system in starts
            for rule in system.rules
        ]
        self.max_successor_length = max([_MAX_SUCCESSOR_LENGTH, *length_limits])

        # A constant evolves unless it is frozen or is defined in terms of other constants.
        self.mutable_constants = [
            name
            for name, value in start.settings["constants"].items()
            if not {"constants", name.lower()} & problem.frozen_settings
            and not _is_derived(value, start)
        ]

        # Limit the length of a candidate's word, unless the user has changed the `modules` limit.
        # If a start cannot be derived, no limit is added.
        self.limits: dict[str, int] = {}
        if max_module_count and get_limits().modules == Limits().modules:
            with suppress(*CANDIDATE_ERRORS), limits(**get_candidate_limits()):
                word_length = max(len(system.run(seed=0)) for system in starts)
                self.limits["modules"] = max(max_module_count, _WORD_GROWTH_FACTOR * word_length)

    # Representation

    def from_system(self, system: Any) -> Any:
        return system.replace(steps=system.steps) if system.settings["steps"] is None else system

    def from_json(self, data: Any) -> Any:
        system: Any = super().from_json(data)
        return system.replace(environment=self.initial_system.settings["environment"])

    def compute_size(self, genome: Any) -> int:
        """Return the number of symbols in the axiom and on both sides of the rules."""
        lengths = (len(rule.condition.letters) + len(rule.result) for rule in genome.rules)
        return len(genome.start) + sum(lengths)

    def compute_niche(self, genome: Any) -> Hashable:
        max_size = (
            _NICHE_GROWTH_FACTOR * self.compute_size(self.initial_system) + _MAX_EXTRA_SYMBOLS
        )
        return min(self.compute_size(genome), max_size) // _NICHE_WIDTH

    def is_stochastic(self, genome: Any) -> bool:
        jitter = genome.settings["angle_jitter"] or genome.settings["length_jitter"]
        return bool(jitter or genome.is_stochastic)

    def evaluate_fitness(self, genome: Any, seed: int) -> Score:
        with limits(**self.limits):
            return super().evaluate_fitness(genome, seed)

    # Variation

    def apply_changes(self, system: LSystem, changes: Changes) -> LSystem:
        """Return ``system.replace(**changes)``; invalid changes fail the candidate."""
        try:
            system = system.replace(**changes)
        except ProdsysError as error:
            raise EvaluationError(str(error)) from error
        if any(len(rule.result) > self.max_successor_length for rule in system.rules):
            raise EvaluationError(f"a successor exceeds {self.max_successor_length} symbols")
        return system

    def create_genome(self, rng: Generator) -> Any:
        if self.problem.start is not None or ("F", 0) not in self.letters:
            return super().create_genome(rng)
        genes, steps = create_seed(rng)
        angle = int(rng.integers(*_INITIAL_ANGLE_RANGE))
        return LSystem(*split_genes(genes), angle=angle, steps=min(steps, _MAX_INITIAL_STEPS))

    def mutate(self, genome: Any, rng: Generator) -> Any:
        while weights := self._select_mutations(genome):
            genome = self.apply_changes(genome, choose_weighted(weights, rng)(genome, rng))
            if rng.random() >= REPEAT_MUTATION_PROBABILITY:
                break
        return genome

    def _select_mutations(self, system: LSystem) -> dict[Mutation, int]:
        """Return the mutations that apply to `system`, with their relative frequencies."""
        frozen = self.problem.frozen_settings
        mutable_rules = [system.rules[index] for index in self.get_mutable_indices(system.rules)]
        has_contexts = any(rule.condition.has_context for rule in self.initial_system.rules)
        has_rotations = any((symbol, 0) in system.start.alphabet for symbol in _ROTATION_SYMBOLS)
        has_weights = any(rule.weight is not None for rule in mutable_rules)
        constant_count = min(len(self.mutable_constants), _MAX_COUNTED_CONSTANTS)
        mutations = [  # with the frequency, and whether it applies
            (self._mutate_successor, _SUCCESSOR_FREQUENCY, bool(mutable_rules)),
            (self._mutate_rule_set, _RULE_SET_FREQUENCY, "rules" not in frozen),
            (self._mutate_context, _CONTEXT_FREQUENCY, bool(mutable_rules) and has_contexts),
            (self._mutate_weight, _WEIGHT_FREQUENCY, has_weights),
            (self._mutate_constant, _CONSTANT_FREQUENCY * constant_count, constant_count > 0),
            (self._mutate_angle, _ANGLE_FREQUENCY, has_rotations and "angle" not in frozen),
            (self._mutate_steps, _STEPS_FREQUENCY, "steps" not in frozen),
            (self._mutate_axiom, _AXIOM_FREQUENCY, "axiom" not in frozen),
        ]
        return {mutation: weight for mutation, weight, applies in mutations if applies}

    def _list_letters(self, system: LSystem) -> list[Letter]:
        """Return the letters of `system` and of the start, so that a lost letter can return."""
        return [*dict.fromkeys([*system.start.alphabet, *self.letters])]

    def _mutate_successor(self, system: LSystem, rng: Generator) -> Changes:
        index = choose_item(self.get_mutable_indices(system.rules), rng)
        rule = mutate_production(system.rules[index], self._list_letters(system), rng)
        return {"rules": system.rules.put(index, rule)}

    def _mutate_rule_set(self, system: LSystem, rng: Generator) -> Changes:
        return {"rules": super().mutate(system, rng).rules}

    def _mutate_context(self, system: LSystem, rng: Generator) -> Changes:
        """Add, remove or replace a parameterless context of a rule, or of a copy of it."""
        index = choose_item(self.get_mutable_indices(system.rules), rng)
        rule, side = system.rules[index], choose_item(["left", "right"], rng)
        if getattr(rule.condition, side).arguments:
            return {}
        ignored = {"[", "]", *system.settings["ignore"]}
        letters = self._list_letters(system)
        symbols = [symbol for symbol, arity in letters if not arity and symbol not in ignored]
        context = choose_item([Terms(), *(Terms([Term(symbol)]) for symbol in symbols)], rng)
        rule = rule.replace(condition=rule.condition._replace(**{side: context}))
        if rng.random() < _CONTEXT_IN_PLACE_PROBABILITY or len(system.rules) >= self.max_rule_count:
            return {"rules": system.rules.put(index, rule)}
        return {"rules": system.rules.add(mutate_production(rule, letters, rng), index)}

    def _mutate_weight(self, system: LSystem, rng: Generator) -> Changes:
        """Perturb a weight, or split it between its rule and a mutant of that rule."""
        rules = system.rules
        indices = self.get_mutable_indices(rules)
        index = choose_item([index for index in indices if rules[index].weight is not None], rng)
        weight = rules[index].weight or _ZERO_WEIGHT_REPLACEMENT
        if rng.random() < _WEIGHT_PERTURBATION_PROBABILITY or len(rules) >= self.max_rule_count:
            rule = rules[index].replace(weight=_perturb_value(weight, _MAX_WEIGHT_SIGMA, rng))
            return {"rules": rules.put(index, rule)}
        halved = rules[index].replace(weight=weight / 2)
        mutant = mutate_production(halved, self._list_letters(system), rng)
        return {"rules": rules.put(index, halved).add(mutant, index + 1)}

    def _mutate_constant(self, system: LSystem, rng: Generator) -> Changes:
        name = choose_item(self.mutable_constants, rng)
        value = system.constants.get(name) or rng.normal(0, _ZERO_CONSTANT_SIGMA)
        return {"constants": {name: _perturb_value(value, _MAX_CONSTANT_SIGMA, rng)}}

    def _mutate_angle(self, system: LSystem, rng: Generator) -> Changes:
        sigma = _MAX_ANGLE_SIGMA * _MIN_ANGLE_SIGMA_FRACTION ** rng.random()
        return {"angle": round(system.angle + rng.normal(0, sigma), 2)}

    def _mutate_steps(self, system: LSystem, rng: Generator) -> Changes:
        change = choose_item([-1, 1], rng) * int(
            rng.integers(1, 2 + system.steps // _STEPS_CHANGE_DIVISOR)
        )
        max_steps = _STEPS_GROWTH_FACTOR * self.initial_system.steps + _MAX_EXTRA_STEPS
        return {"steps": min(max(1, system.steps + change), max_steps)}

    def _mutate_axiom(self, system: LSystem, rng: Generator) -> Changes:
        """Mutate the axiom as the successor of a placeholder rule."""
        rule: Production = Rule(Pattern(Terms([Term("S")])), system.settings["axiom"])
        axiom = mutate_production(rule, self._list_letters(system), rng).result
        max_length = self.max_successor_length + len(self.initial_system.start)
        return {"axiom": axiom} if 0 < len(axiom) <= max_length else {}

    def mate(self, genome: Any, other: Any, rng: Generator) -> Any:
        """Copy whole rules, or a module or branch between rules with the same predecessor."""
        pairs = [
            (index, other_rule.result)
            for index in self.get_mutable_indices(genome.rules)
            for other_rule in other.rules
            if other_rule.condition == genome.rules[index].condition
        ]
        if pairs and rng.random() < _FRAGMENT_CROSSOVER_PROBABILITY:
            index, donor = choose_item(pairs, rng)
            rule = genome.rules[index]
            if (sites := list_fragments(rule.result)) and (fragments := list_fragments(donor)):
                site, fragment = choose_item(sites, rng), donor[choose_item(fragments, rng)]
                # The fragment is either inserted before the site or replaces it.
                stop = choose_item([site.start, site.stop], rng)
                successor = Terms(rule.result[: site.start] + fragment + rule.result[stop:])
                rules = genome.rules.put(index, rule.replace(result=successor))
                return self.apply_changes(genome, {"rules": rules})
        return super().mate(genome, other, rng)

    # Postprocessing

    def postprocess_front(self, front: Sequence[Individual[Any]], rng: Generator) -> Sequence[Any]:
        seed = int(rng.integers(2**31))
        systems: Sequence[Any] = super().postprocess_front(front, rng)
        return [self.simplify_system(system, self.evaluate_fitness, seed) for system in systems]

    def simplify_system(
        self, system: LSystem, evaluate: Callable[[Any, int], Score], seed: int
    ) -> LSystem:
        """Delete each module, branch and rule whose absence lowers no objective of `evaluate`."""
        with suppress(*CANDIDATE_ERRORS):
            baseline = () if is_past_deadline() else evaluate_objectives(evaluate, system, seed)
            index = 0
            while index < len(deletions := self._list_deletions(system)) and not is_past_deadline():
                index += 1
                with suppress(*CANDIDATE_ERRORS):
                    shorter = self.apply_changes(system, deletions[index - 1])
                    objectives = evaluate_objectives(evaluate, shorter, seed)
                    pairs = zip(objectives, baseline, strict=False)
                    if all(new >= old - self.simplification_tolerance for new, old in pairs):
                        # The list has shifted, and the previous deletion may now succeed.
                        system, index = shorter, max(0, index - 2)
        return system

    def _list_deletions(self, system: LSystem) -> list[Changes]:
        rules, indices = system.rules, self.get_mutable_indices(system.rules)
        is_axiom_frozen = "axiom" in self.problem.frozen_settings
        axioms = [] if is_axiom_frozen else list_deletions(system.settings["axiom"])
        deletions: list[Changes] = [{"axiom": axiom} for axiom in axioms if axiom]
        for index in indices:
            for successor in list_deletions(rules[index].result):
                rule = rules[index].replace(result=successor)
                deletions.append({"rules": rules.put(index, rule)})
        return deletions + [{"rules": rules.drop(index)} for index in indices]


def _is_derived(value: Any, system: LSystem) -> bool:
    """Return whether a constant's value is an expression in other constants of `system`."""
    names = collect_names(parse_expression(value)) if isinstance(value, str) else ()
    return any(name in system.constants for name in names)


def _perturb_value(value: float, max_sigma: float, rng: Generator) -> float:
    """Multiply `value` by a log-normal factor, and round to four significant digits."""
    sigma = max_sigma * _MIN_VALUE_SIGMA_FRACTION ** rng.random()
    return float(f"{value * rng.lognormal(0, sigma):.4g}")
