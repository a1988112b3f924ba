"""Random and mutated productions for evolution. Their brackets are always balanced."""

from collections.abc import Sequence

import numpy as np

from prodsys.core.expressions import Call, Expression, Name, Number, make_call
from prodsys.core.rules import Rule
from prodsys.core.variants import choose_item
from prodsys.lsystems.productions import Pattern, Production, Term, Terms
from prodsys.lsystems.tokens import BRANCH_CHANGES
from prodsys.lsystems.word import Letter

_NEW_SYMBOLS = "XYZABUVW"
_INSERT, _DELETE, _REPLACE, _DUPLICATE, _MOVE, _OPERATION_COUNT = range(6)
_MAX_NEW_SUBTREES = 6  # in the successor of a new rule
_MAX_BRANCH_LENGTH = 3  # of a new branch, in modules

# Empirical probabilities, and standard deviations of the logarithm of a random factor.
_WEIGHT_PROBABILITY = 0.2  # of mutating a rule's weight
_WEIGHT_SIGMA = 0.4
_PARAMETER_PROBABILITY = 0.5  # of mutating a successor's parameter
_PARAMETER_SIGMA = 0.15
_BRANCH_PROBABILITY = 0.25  # that a new subtree is a branch
_COEFFICIENT_SIGMA = 0.3  # in the arguments of a new module


def sample_production(
    letters: Sequence[Letter], rules: Sequence[Production], rng: np.random.Generator
) -> Production:
    """Return a random rule for one of `letters` that has none, or else for a new letter."""
    left_sides = {rule.condition.letters for rule in rules}
    unused = [letter for letter in letters if letter[0].isalnum() and (letter,) not in left_sides]
    new_letters = [(symbol, 0) for symbol in _NEW_SYMBOLS if ((symbol, 0),) not in left_sides]
    symbol, arity = letter = choose_item(unused or new_letters[:1] or [(_NEW_SYMBOLS[0], 0)], rng)
    variables = [Name(f"x{index + 1}") for index in range(arity)]
    terms: list[Term] = []
    for _ in range(rng.integers(1, _MAX_NEW_SUBTREES + 1)):
        terms += _sample_subtree([*letters, letter], variables, rng)
    return Rule(Pattern(Terms([Term(symbol, tuple(variables))])), Terms(terms))


def mutate_production(
    rule: Production, letters: Sequence[Letter], rng: np.random.Generator
) -> Production:
    """Perturb the weight or a parameter of `rule`, or edit one subtree of its successor.

    A subtree is a module or a whole branch. It is inserted, deleted, replaced, duplicated or moved.
    """
    if rule.weight is not None and rng.random() < _WEIGHT_PROBABILITY:
        return rule.replace(weight=round_significant(rule.weight * rng.lognormal(0, _WEIGHT_SIGMA)))
    terms = list(rule.result)
    if rule.result.arguments and rng.random() < _PARAMETER_PROBABILITY:
        _scale_random_argument(terms, rng)
    else:
        variables = [*map(Name, rule.condition.variables)]
        _edit_random_subtree(terms, _sample_subtree(letters, variables, rng), rng)
    return rule.replace(result=Terms(terms))


def _scale_random_argument(terms: list[Term], rng: np.random.Generator) -> None:
    index = choose_item([index for index, term in enumerate(terms) if term.arguments], rng)
    arguments = list(terms[index].arguments)
    parameter = rng.integers(len(arguments))
    factor = rng.lognormal(0, _PARAMETER_SIGMA)
    arguments[parameter] = scale_expression(arguments[parameter], factor)
    terms[index] = Term(terms[index].symbol, tuple(arguments))


def _edit_random_subtree(
    terms: list[Term], new_subtree: list[Term], rng: np.random.Generator
) -> None:
    index = int(rng.integers(len(terms) + 1))
    subtree = terms[index : find_subtree_end(terms, index)]
    operation = int(rng.integers(_OPERATION_COUNT)) if subtree else _INSERT
    replacements = {_INSERT: new_subtree + subtree, _REPLACE: new_subtree, _DUPLICATE: subtree * 2}
    terms[index : index + len(subtree)] = replacements.get(operation, [])  # or else it is removed
    if operation == _MOVE:
        index = int(rng.integers(len(terms) + 1))
        terms[index:index] = subtree


def _sample_subtree(
    letters: Sequence[Letter], variables: Sequence[Name], rng: np.random.Generator
) -> list[Term]:
    """Return one random module or, if `letters` has brackets, sometimes a short branch.

    Each argument is a random multiple of one of `variables`, or a number if there are none.
    """
    choices = [letter for letter in letters if letter[0] not in ("[", "]")] or [("F", 0)]
    operands: Sequence[Expression] = variables or [Number(1.0)]

    def sample_term() -> Term:
        symbol, arity = choose_item(choices, rng)
        factors = rng.lognormal(0, _COEFFICIENT_SIGMA, arity)
        arguments = (scale_expression(choose_item(operands, rng), factor) for factor in factors)
        return Term(symbol, tuple(arguments))

    has_brackets = len(choices) < len(letters)
    if has_brackets and rng.random() < _BRANCH_PROBABILITY:
        length = rng.integers(1, _MAX_BRANCH_LENGTH + 1)
        return [Term("["), *(sample_term() for _ in range(length)), Term("]")]
    return [sample_term()]


def find_subtree_end(terms: Sequence[Term], start: int) -> int:
    """Return the end of the module or branch at `start`, or `start` at an unmatched bracket."""
    depth = 0
    for index in range(start, len(terms)):
        depth += BRANCH_CHANGES.get(terms[index].symbol, 0)
        if depth <= 0:
            return start if depth else index + 1
    return start


def scale_expression(expression: Expression, factor: float) -> Expression:
    """Return `expression` times `factor`, merged into a numeric coefficient if it has one."""
    match expression:
        case Number(value):
            return Number(round_significant(value * factor))
        case Call("*", (operand, Number() as coefficient)):
            return make_call("*", operand, scale_expression(coefficient, factor))
    return make_call("*", expression, Number(round_significant(factor)))


def round_significant(number: float) -> float:
    """Round `number` to four significant digits."""
    return float(f"{number:.4g}")
