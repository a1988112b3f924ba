"""The rules, variables and statements of an L-system, parsed and checked."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import chain
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Number, collect_names
from prodsys.core.expressions.evaluator import Variables, evaluate_finite
from prodsys.core.expressions.statements import collect_assigned_names
from prodsys.core.notation import RuleText
from prodsys.core.rules import Rule, RuleSet
from prodsys.core.validation import check_integer
from prodsys.lsystems import declarations, queries, validation
from prodsys.lsystems.declarations import check_mapping, evaluate_declarations, parse_declarations
from prodsys.lsystems.evaluation import (
    PURE_FUNCTIONS,
    RULE_FUNCTIONS,
    SEQUENTIAL_FUNCTIONS,
    collect_arguments,
    contains_call,
    evaluate_constants,
    instantiate_modules,
    iter_expressions,
    round_parameters,
)
from prodsys.lsystems.functions import build_function
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.lines import has_statements, split_rule_text
from prodsys.lsystems.namespace import RESEED, SUBSYSTEM, Namespace
from prodsys.lsystems.parser import parse_production, parse_terms
from prodsys.lsystems.preprocessor import preprocess_rules
from prodsys.lsystems.productions import Pattern, ProceduralRule, Production, Term, Terms
from prodsys.lsystems.prose import check_no_prose
from prodsys.lsystems.schedules import Schedule
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.word import Alphabet, Word, build_alphabet, encode_word

Rules = Iterable[Rule[Any, Any] | RuleText | str] | Mapping[str, str]
Productions = RuleSet[Pattern, Terms]

_RESERVED_FUNCTIONS = {*RULE_FUNCTIONS, RESEED}
_NO_RULES: Productions = RuleSet()


class Definition:
    """The arguments of `LSystem` that determine a derivation, other than the axiom.

    The attribute `arguments` holds them in parsed form, which the constructor also accepts.
    """

    def __init__(self, settings: LSystemSettings, **arguments: Any) -> None:
        self.settings, self.has_cuts = settings, settings.turtle != "fractint"
        self.blocks = declarations.parse_blocks(arguments["blocks"])
        subsystems = check_mapping("subsystems", arguments["subsystems"])
        declared = {
            "constants": check_mapping("constants", arguments["constants"]),
            "variables": parse_declarations(
                "variables", arguments["variables"], declarations.convert_variable
            ),
            "functions": parse_declarations(
                "functions", arguments["functions"], declarations.convert_function
            ),
        }
        self.namespace = self._build_namespace(declared, bool(subsystems))
        for name, block in self.blocks.items():
            self.namespace.check_statements(block, [], name)

        # Rules are parsed after the declarations, whose names they use.
        self.rules = self.parse_rules(arguments["rules"])
        self.tables = self._parse_rule_sets(arguments["tables"], "tables", _check_table_name)
        check_number = partial(check_integer, "the number of a subsystem", minimum=1)
        self.subsystems = self._parse_rule_sets(subsystems, "subsystems", check_number)
        self.decomposition = self.parse_rules(arguments["decomposition"])
        self.interpretation = self.parse_rules(arguments["interpretation"])
        validation.check_interpretation_rules(self.interpretation)
        with prefix_errors("schedule"):
            self.schedule = Schedule.parse(settings.schedule, self.tables)

        # Each argument is now either a declaration or an attribute of the same name.
        parsed = vars(self) | declared
        self.arguments: dict[str, Any] = {name: parsed[name] for name in arguments}
        rule_sets = [self.rules, *self.tables.values(), *self.subsystems.values()]
        self.all_rules = [*chain(*rule_sets, self.decomposition, self.interpretation)]
        letters = (rule.condition.letters + rule.result.letters for rule in self.all_rules)
        self.alphabet = build_alphabet(chain.from_iterable(letters))

    @cached_property
    def is_sequential(self) -> bool:
        """Whether the modules must be rewritten one after another."""
        settings = self.settings
        return bool(
            settings.sequential
            or settings.right_context == "literal"
            or (self.blocks or self.namespace.variables or self.subsystems)
            or any(len(rule.condition.letters) > 1 for rule in self.decomposition)
            or any(
                isinstance(rule, ProceduralRule)
                or contains_call(iter_expressions(rule), SEQUENTIAL_FUNCTIONS)
                for rule in self.all_rules
            )
        )

    def merge_arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return `changes`, with each mapping of names merged into the existing one."""
        merged = dict(changes)
        for name in changes.keys() & {"constants", "variables", "functions", "blocks"}:
            existing, new = self.arguments[name], changes[name]
            if isinstance(existing, tuple):
                existing = {str(each.target): each.value for each in existing}
            if isinstance(new, Mapping | None):
                merged[name] = {**existing, **(new or {})}
        return merged

    def create_grammar(self, alphabet: Alphabet) -> Grammar:
        """Return the grammar of the rules outside all sections, for words of `alphabet`."""
        settings, ignored = self.settings, set(self.settings.ignore)
        is_literal = settings.right_context == "literal"
        if settings.consider:
            ignored = {symbol for symbol, _ in alphabet} - set(settings.consider)
        return Grammar(
            self.rules,
            self.namespace.constants,
            frozenset(ignored if is_literal else ignored - {"[", "]"}),
            self.has_cuts,
            self.namespace.callables,
            is_ordered=settings.rule_order == "written",
            is_single_precision=settings.precision == "single",
            is_ring=settings.ring,
            is_literal=is_literal,
        )

    def parse_rules(self, rules: Rules) -> Productions:
        """Parse and check one rule set."""
        if isinstance(rules, tuple) and not rules:
            return _NO_RULES
        productions = []
        for source in self._split_rules(rules):
            try:
                rule = (
                    parse_production(source, self.settings.modules)
                    if isinstance(source, RuleText)
                    else source
                )
                validation.check_production(rule, self.namespace, self.has_cuts)
            except ProdsysError:
                text = source if isinstance(source, RuleText) else source.to_rule_text()
                with text.prefix_errors():  # formatting the rule is slow
                    raise
            productions.append(rule)
        if self.settings.rule_order != "written":
            validation.check_no_shadowed_rules(productions)
        return RuleSet(productions)

    def parse_axiom(self, axiom: object) -> Terms:
        """Convert the text of an axiom, or a word, to terms."""
        if isinstance(axiom, Terms):
            return axiom
        if isinstance(axiom, Word):
            return Terms(Term(symbol, tuple(map(Number, values))) for symbol, values in axiom)
        if not isinstance(axiom, str):
            raise ProdsysError(f"axiom must be text such as 'F[+F]', got {type(axiom).__name__}")
        with prefix_errors("axiom"):
            check_no_prose(axiom, self.settings.modules)
            return parse_terms(axiom, self.settings.modules)

    def reads_variables(self, terms: Terms) -> bool:
        """Return whether an argument of `terms` reads a global variable."""
        variables = self.namespace.variables.keys()
        return bool(variables) and any(variables & collect_names(each) for each in terms.arguments)

    def evaluate_axiom(self, terms: Terms, alphabet: Alphabet, variables: Variables) -> Word:
        """Return the word of `terms`, given the values of the global variables it reads."""
        namespace, values = self.namespace, []
        with prefix_errors("axiom"):
            validation.check_brackets(terms)
            if arguments := collect_arguments(terms, namespace.names):
                namespace.check_expressions(arguments, builtins=PURE_FUNCTIONS)
                known = {SUBSYSTEM: 0.0, **namespace.constants, **variables}
                functions = {**PURE_FUNCTIONS, **namespace.callables}
                values = [evaluate_finite(argument, known, functions) for argument in arguments]
            word = encode_word(instantiate_modules(terms, values), alphabet)
            if self.settings.precision == "single":
                round_parameters(word.parameters)
        queries.check_queries(word.alphabet)
        return word

    def _build_namespace(self, declared: Mapping[str, Any], has_subsystems: bool) -> Namespace:
        constants = evaluate_constants(declared["constants"])
        if not (declared["variables"] or declared["functions"] or self.blocks):
            return Namespace(constants, {}, {}, has_subsystems)
        reserved = {*constants, RESEED, SUBSYSTEM} if has_subsystems else {*constants, RESEED}
        variables = evaluate_declarations(
            declared["variables"], declarations.InitialValues(constants), reserved
        )
        for name in chain(*map(collect_assigned_names, self.blocks.values())):
            if name not in reserved:  # an assignment in a block declares a global variable
                variables.setdefault(name, 0.0)
        functions = evaluate_declarations(
            declared["functions"], partial(build_function, constants=constants), _RESERVED_FUNCTIONS
        )
        return Namespace(constants, variables, functions, has_subsystems)

    def _parse_rule_sets(
        self, rule_sets: Mapping[Any, Rules] | None, label: str, check_key: Callable[[Any], Any]
    ) -> dict[Any, Productions]:
        items = check_mapping(label, rule_sets).items()
        return {check_key(key): self.parse_rules(rules) for key, rules in items}

    def _split_rules(self, rules: Rules) -> Iterable[Production | RuleText]:
        """Yield each rule as a production, or as text in `.rules` notation."""
        if isinstance(rules, Mapping):
            for predecessor, successor in rules.items():
                # The text of a list would parse as a branch with colour commands.
                if not isinstance(successor, str | Terms):
                    raise ProdsysError(
                        f"the successor of {format_excerpt(predecessor)} must be text, not "
                        f"{type(successor).__name__}; for alternatives, pass a list of weighted "
                        "rules such as ['F -> FF : 1', 'F -> F+F : 2']"
                    )
            rules = [f"{predecessor} -> {successor}" for predecessor, successor in rules.items()]
        if not isinstance(rules, Iterable):
            raise ProdsysError(
                f"rules must be a list of texts such as 'F -> FF', got {format_excerpt(rules)}"
            )
        for rule in split_rule_text(rules) if isinstance(rules, str) else rules:
            if isinstance(rule, str):
                line = " ".join(split_rule_text(rule)) if "{" in rule else rule
                if has_statements(line):
                    yield RuleText.parse(line)
                else:
                    yield from preprocess_rules(rule, self.settings.modules)
            elif isinstance(rule, Rule):
                yield rule if isinstance(rule.result, Terms) else rule.to_rule_text()
            elif isinstance(rule, RuleText):
                yield rule
            else:
                raise ProdsysError(
                    f"a rule must be a Rule or text such as 'A -> B', not {type(rule).__name__}"
                )


def _check_table_name(name: object) -> str:
    if not re.fullmatch(r"[\w.-]+", str(name)):
        raise ProdsysError(f"a table name must be one word, got {format_excerpt(name)}")
    return str(name).lower()
