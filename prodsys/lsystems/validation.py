"""Static checks of an L-system's rules."""

import difflib
from collections.abc import Hashable, Iterable

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import Call, Name, collect_names
from prodsys.core.expressions.statements import Assignment, walk_statements
from prodsys.lsystems.evaluation import collect_arguments, iter_expressions
from prodsys.lsystems.namespace import Namespace
from prodsys.lsystems.productions import Pattern, ProceduralRule, Production, Terms, as_procedural
from prodsys.lsystems.prose import MIN_SIMILARITY
from prodsys.lsystems.tokens import CUT, QUERIES


def check_production(rule: Production, namespace: Namespace, has_cuts: bool) -> None:
    """Check the brackets, the left side and the expressions of `rule`."""
    pattern = rule.condition
    check_brackets(rule.result, pattern.predecessor.unmatched_brackets)
    _check_pattern(pattern, has_cuts)
    if rule.result.arguments or rule.guard or isinstance(rule, ProceduralRule):
        rule, local_names = as_procedural(rule), pattern.variables
        namespace.check_statements(rule.before, local_names)
        namespace.check_expressions(filter(None, [rule.guard, rule.weight_expression]), local_names)
        namespace.check_statements(rule.after, local_names)
        arguments = collect_arguments(rule.result, namespace.names | dict.fromkeys(local_names))
        namespace.check_expressions(arguments, local_names)
        for name in local_names[len(pattern.variables) :]:
            _warn_if_misspelt(name, rule, namespace)


def _warn_if_misspelt(name: str, rule: ProceduralRule, namespace: Namespace) -> None:
    """Warn if the local variable `name` is never read and resembles a global one."""
    statements = (statement for statement, _ in walk_statements(rule.before + rule.after))
    targets = [statement.target for statement in statements if isinstance(statement, Assignment)]
    elements = (target for target in targets if isinstance(target, Call))  # their indices are read
    expressions = [*iter_expressions(rule), *elements, rule.get_weight_expression()]
    if not any(name in collect_names(expression) for expression in expressions):
        for match in difflib.get_close_matches(name, namespace.variables, 1, cutoff=MIN_SIMILARITY):
            progress.show_warning(
                f"rule {format_excerpt(rule)} assigns {name} and never reads it; did you mean "
                f"{match!r}?"
            )


def check_brackets(terms: Terms, expected: tuple[int, int] = (0, 0)) -> None:
    """Require the `expected` numbers of unmatched ``]`` and ``[``, so that words stay balanced."""
    closing_count, opening_count = terms.unmatched_brackets
    expected_closing_count, expected_opening_count = expected
    if closing_count > expected_closing_count:
        raise ProdsysError("unbalanced brackets: a ] closes no [")
    if opening_count > expected_opening_count:
        raise ProdsysError("unbalanced brackets: a [ is never closed")
    if (closing_count, opening_count) != expected:
        raise ProdsysError("unbalanced brackets: the rule removes a bracket")


def check_no_shadowed_rules(rules: Iterable[Production]) -> None:
    """Reject an unweighted rule whose left side repeats that of an earlier unweighted rule."""
    rules_by_key: dict[Hashable, Production] = {}
    for rule in rules:
        if rule.weight is not None:
            continue
        pattern, guard = rule.condition, (getattr(rule, "before", ()), rule.guard)
        key = (pattern, guard) if rule.guard else tuple(part.letters for part in pattern)
        if key in rules_by_key:
            raise ProdsysError(
                f"rule {format_excerpt(rule)} can never fire, because "
                f"{format_excerpt(rules_by_key[key])} has the same left side; to choose between "
                "them at random, give both a weight, as in `: 0.5`"
            )
        rules_by_key[key] = rule


def check_interpretation_rules(rules: Iterable[Production]) -> None:
    """Reject queries in interpretation rules; query results are matched to the derived word."""
    for rule in rules:
        if any(term.symbol in QUERIES for term in rule.condition.predecessor + rule.result):
            with rule.to_rule_text().prefix_errors():
                raise ProdsysError("an interpretation rule cannot produce or replace a query")


def _check_pattern(pattern: Pattern, has_cuts: bool) -> None:
    if not pattern.predecessor:
        raise ProdsysError("the predecessor is empty")
    if any(symbol in ("[", "]") for symbol, _ in pattern.left):
        raise ProdsysError("a left context follows the path to the root, so it has no brackets")
    if has_cuts and any(symbol == CUT for symbol, _ in pattern.predecessor):
        raise ProdsysError(f"{CUT} is the cut symbol, so no rule can replace it")
    names = set()
    for argument in (argument for part in pattern for argument in part.arguments):
        if not isinstance(argument, Name):
            raise ProdsysError(
                f"the parameters of a left side must be names, got {format_excerpt(argument)}; "
                "a test goes in a guard, as in `A(x) : x = 1 -> B`, and a weight after the rule"
            )
        if argument in names:
            raise ProdsysError(f"the left side has two parameters called {argument}")
        names.add(argument)
