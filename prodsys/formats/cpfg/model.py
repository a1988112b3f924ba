"""Translation of a parsed model into the arguments of `LSystem`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Expression, Name
from prodsys.core.notation import RuleText
from prodsys.core.validation import check_integer
from prodsys.formats.cpfg.expressions import (
    STEP_COUNTER,
    Globals,
    Translator,
    is_random,
    iter_assigned_names,
    translate_name,
)
from prodsys.formats.cpfg.syntax import Production, Section, Sections
from prodsys.lsystems.declarations import MAX_ARRAY_SIZE
from prodsys.lsystems.productions import Pattern, Term, Terms
from prodsys.lsystems.sequential.passes import MAIN_SYSTEM
from prodsys.lsystems.tokens import CUT, QUERIES

_BLOCK_NAMES = {"start": "start", "starteach": "before step", "endeach": "after step", "end": "end"}
_RECURSIVE_SECTIONS = {"decomposition": "decomposition", "homomorphism": "interpretation"}
_CONTEXT_FILTERS = ("ignore", "consider")
_MAX_NUMBER_DIGITS = 18  # of a sub-L-system's number, which then fits 64 bits


def translate_model(systems: list[Sections], model: Globals) -> dict[str, Any]:
    """Return the arguments of `LSystem` for the main L-system and its sub-L-systems."""
    main = systems[0]["lsystem"]
    _check_modules(systems)
    if "axiom" not in main.items:
        raise ProdsysError("a cpfg model needs a line `Axiom: ...`")
    model.steps = _evaluate_item(main, "derivationlength", model, default=0)
    arrays = _translate_arrays([system["lsystem"] for system in systems], model)
    blocks = _translate_blocks(main, model)
    with prefix_errors(f"{main.items['axiom'].location}: axiom"):
        axiom = _translate_axiom(main.items["axiom"].value, blocks["start"], model)
    rule_arguments = _translate_rules(systems, model)

    # Features without a setting of their own become statements.
    if "seed" in (homomorphism := systems[0]["homomorphism"]).items:
        blocks["end"].append(f"srand({_evaluate_item(homomorphism, 'seed', model, default=0)})")
    if STEP_COUNTER in model.variables:
        blocks["before step"].insert(0, f"{STEP_COUNTER} += 1")
    return {
        "axiom": axiom,
        "steps": model.steps,
        **rule_arguments,
        **_translate_context_settings(systems),
        "variables": dict.fromkeys(sorted(model.variables), 0) | arrays,
        "blocks": {
            name: _pad_to_line(main, keyword) + "; ".join(blocks[name])
            for keyword, name in _BLOCK_NAMES.items()
        },
        "rule_order": "written",
        "right_context": "literal",
        "query_timing": "before",
        "precision": "single",
        "sequential": True,
    }


def _translate_rules(systems: list[Sections], model: Globals) -> dict[str, Any]:
    """Return the arguments for the productions, decompositions and homomorphisms of `systems`."""
    numbers = [MAIN_SYSTEM, *(_read_subsystem_number(system["lsystem"]) for system in systems[1:])]
    if len(set(numbers)) < len(systems):
        raise ProdsysError(f"the numbers of the sub-L-systems must differ, got {numbers[1:]}")
    numbered = dict(zip(numbers, systems, strict=True))
    rules = {
        number: _translate_section(each["lsystem"], model) for number, each in numbered.items()
    }
    arguments: dict[str, Any] = {"rules": rules.pop(MAIN_SYSTEM)}
    if rules:
        arguments |= {"subsystems": rules, "subsystem_end": "$"}
    for name, argument in _RECURSIVE_SECTIONS.items():
        sections = {number: system[name] for number, system in numbered.items()}
        arguments |= _translate_recursive_sections(argument, sections, model)
    return arguments


def collect_words(systems: list[Sections]) -> list[Terms]:
    """Return the axiom and all successors."""
    axioms = [systems[0]["lsystem"].items.get("axiom")]
    successors = [production.successor for production in _iter_productions(systems)]
    return [axiom.value for axiom in axioms if axiom] + successors


def _iter_productions(systems: list[Sections]) -> Iterator[Production]:
    for system in systems:
        for section in system.values():
            yield from section.productions


def _check_modules(systems: list[Sections]) -> None:
    """Reject unsupported modules, and patterns that rely on a query being two modules."""
    words = collect_words(systems)
    if any(pair == (("?", 0), ("Q", 4)) for word in words for pair in pairwise(word.letters)):
        raise ProdsysError("the query ?Q is not supported; use ?H, ?L and ?U")
    letters = {letter for word in words for letter in word.letters}
    if any(symbol == CUT and arity for symbol, arity in letters):
        raise ProdsysError("%(n), which moves a cut branch to the word's end, is not supported")
    for production in _iter_productions(systems):
        for symbol, arity in production.pattern.letters:
            if (f"?{symbol}", arity) in letters and (symbol, arity) not in letters:
                raise ProdsysError(
                    f"{production.location}: {symbol} is part of a query; write ?{symbol}"
                )


def _evaluate_item(section: Section, keyword: str, model: Globals, default: int) -> int:
    if (item := section.items.get(keyword)) is None:
        return default
    with prefix_errors(str(item.location)):
        return Translator(model).evaluate_integer("the value", item.value)


def _read_subsystem_number(section: Section) -> int:
    label = section.items["lsystem"]
    with prefix_errors(str(label.location)):
        if _BLOCK_NAMES.keys() & section.items.keys():
            raise ProdsysError(
                "statement blocks are supported only in the main L-system: cpfg gives each "
                "occurrence of a sub-L-system its own variables"
            )
        if not (text := (label.value or "").strip()).isdecimal():
            raise ProdsysError(f"a sub-L-system needs a number, got {format_excerpt(text)}")
        return int(text[:_MAX_NUMBER_DIGITS])


def _translate_arrays(sections: list[Section], model: Globals) -> dict[str, Any]:
    """Declare the arrays of the ``define:`` blocks in `model`, and return their initial values."""
    arrays: dict[str, Any] = {}
    translator, total_size = Translator(model), 0
    for item in filter(None, (section.items.get("define") for section in sections)):
        for declaration, initializers in item.value:
            array_name, *sizes = getattr(declaration, "arguments", [declaration])
            with prefix_errors(f"{item.location}: array {array_name}"):
                if (name := translate_name(str(array_name))) in arrays or not sizes:
                    raise ProdsysError("it must be declared once, with a size")
                shape = tuple(translator.evaluate_integer("a size", size) for size in sizes)
                element_count = math.prod(shape)
                for size in (*shape, element_count):
                    check_integer("the size", size, 1, MAX_ARRAY_SIZE)
                total_size += element_count
                check_integer("the size of all arrays", total_size, 1, MAX_ARRAY_SIZE)
                arrays[name] = _translate_initializers(initializers, shape, translator)
            model.array_shapes[name] = shape
    return arrays


def _translate_initializers(
    initializers: Sequence[Expression] | None, shape: tuple[int, ...], translator: Translator
) -> Any:
    """Return an array's initial value: nested lists, or a call of ``zeros`` if it has none."""
    if not initializers:
        return f"zeros({', '.join(map(str, shape))})"
    values = [translator.evaluate_constant("a value", value) for value in initializers]
    element_count = math.prod(shape)
    padded = values + [0.0] * element_count  # missing values are 0, and extra ones are dropped
    return np.reshape(padded[:element_count], shape).tolist()


def _translate_blocks(section: Section, model: Globals) -> dict[str, list[str]]:
    """Declare the variables of the four blocks in `model`, and return their statements."""
    blocks: dict[str, list[str]] = {name: [] for name in _BLOCK_NAMES.values()}
    if "seed" in section.items:
        blocks["start"].append(f"srand({_evaluate_item(section, 'seed', model, default=0)})")
    items = {name: section.items[key] for key, name in _BLOCK_NAMES.items() if key in section.items}
    for item in items.values():
        model.variables.update(iter_assigned_names(item.value))
    for name, item in items.items():
        with prefix_errors(str(item.location)):
            blocks[name] += filter(None, [Translator(model).translate_block(item.value)])
    return blocks


def _pad_to_line(section: Section, keyword: str) -> str:
    """Return newlines that put a block on its line of the model, so that errors name that line."""
    item = section.items.get(keyword)
    return "\n" * (item.location.line - 1) if item and not item.location.file_name else ""


def _translate_axiom(axiom: Terms, start_block: list[str], model: Globals) -> Terms:
    """Translate the axiom, and append the sampling of its random parameters to `start_block`."""

    def hoist_sampling(argument: Expression) -> Expression:
        if not is_random(argument):
            return argument
        model.variables.add(name := f"axiom_{len(start_block)}_")
        start_block.append(f"{name} = {argument}")
        return Name(name)

    terms = _translate_word(axiom, Translator(model))
    return Terms(Term(symbol, tuple(map(hoist_sampling, arguments))) for symbol, arguments in terms)


def _translate_context_settings(systems: list[Sections]) -> dict[str, Any]:
    """Return `ignore` or `consider`, and `ring`, on which all users of contexts must agree."""
    candidates = []
    for system in systems:
        items = system["lsystem"].items
        settings: dict[str, Any] = {"ring": True} if "ringlsystem" in items else {}
        if filters := [keyword for keyword in items if keyword in _CONTEXT_FILTERS]:
            keyword = filters[-1]
            symbols = dict.fromkeys("".join((items[keyword].value or "").split()))
            combine = all if keyword == "ignore" else any  # a query is skipped if both parts are
            queries = [query for query in QUERIES if combine(part in symbols for part in query)]
            settings[keyword] = (*symbols, *queries)
        if any(production.pattern.has_context for production in _iter_productions([system])):
            candidates.append(settings)
    if any(first != second for first, second in pairwise(candidates)):
        raise ProdsysError(
            "sub-L-systems with contexts must have the same `ignore`, `consider` and `ring lsystem`"
        )
    return candidates[0] if candidates else {}


def _translate_recursive_sections(
    argument: str, sections: dict[int, Section], model: Globals
) -> dict[str, Any]:
    """Merge the decompositions or the homomorphisms of all L-systems, given by their numbers."""
    rules, depths = [], set()
    for number, section in sections.items():
        depth = _evaluate_item(section, "maximumdepth", model, default=1)
        if depth > 0 and section.productions:
            rules += _translate_section(section, model, number if len(sections) > 1 else None)
            depths.add(depth)
    if len(depths) > 1:
        raise ProdsysError(f"sub-L-systems must have one `maximum depth`, got {sorted(depths)}")
    return {argument: rules, f"{argument}_depth": depths.pop()} if rules else {}


def _translate_section(
    section: Section, model: Globals, subsystem: int | None = None
) -> list[RuleText]:
    is_stochastic = "seed" in section.items
    rules = []
    for production in section.productions:
        if production.weight and not is_stochastic:
            progress.show_warning(
                "probabilities are ignored, as in cpfg, unless a line `seed: n` precedes the "
                "productions"
            )
        with prefix_errors(str(production.location)):
            rule = _translate_production(production, model, subsystem)
        # In a stochastic L-system, cpfg samples among all matching productions.
        rules.append(rule._replace(weight=(rule.weight or "1") if is_stochastic else ""))
    return rules


def _translate_production(
    production: Production, model: Globals, subsystem: int | None
) -> RuleText:
    pattern = _translate_pattern(production.pattern)
    assigned_names = [*iter_assigned_names(production.pre_statements + production.post_statements)]
    translator = Translator(model, pattern.variables, assigned_names)
    rule = _format_rule(production, pattern, translator, subsystem)
    if uninitialized := translator.uninitialized:
        # In cpfg, a production's variable keeps its value from the previous application.
        translator = Translator(model, pattern.variables, assigned_names)
        translator.renamed = {name: f"{name}_{len(model.variables)}_" for name in uninitialized}
        model.variables.update(translator.renamed.values())
        rule = _format_rule(production, pattern, translator, subsystem)
    return rule


def _format_rule(
    production: Production, pattern: Pattern, translator: Translator, subsystem: int | None
) -> RuleText:
    pre_statements = translator.translate_block(production.pre_statements)
    conditions = [] if subsystem is None else [f"subsystem == {subsystem}"]
    if production.condition:
        condition = translator.translate_expression(production.condition)
        conditions.append(f"({condition})" if conditions else str(condition))
    weight = translator.translate_expression(production.weight) if production.weight else ""
    post_statements = translator.translate_block(production.post_statements)
    guard = " && ".join(conditions)
    if pre_statements or post_statements:
        before = f"{{{pre_statements}}} " if pre_statements else ""
        after = f" {{{post_statements}}}" if post_statements else ""
        guard = before + (guard or "1") + after
    successor = _translate_word(production.successor, translator)
    line = 0 if production.location.file_name else production.location.line
    return RuleText(str(pattern), str(successor), str(weight), guard, line=line)


def _translate_pattern(pattern: Pattern) -> Pattern:
    def translate_parameters(terms: Iterable[Term]) -> Terms:
        return Terms(
            Term(symbol, tuple(Name(translate_name(str(name))) for name in arguments))
            for symbol, arguments in terms
        )

    for name in pattern.variables:
        if not name.isidentifier():
            raise ProdsysError(f"a formal parameter must be a name, got {format_excerpt(name)}")
    if not pattern.predecessor:
        raise ProdsysError("the predecessor is empty")
    return Pattern(*map(translate_parameters, pattern))


def _translate_word(terms: Terms, translator: Translator) -> Terms:
    return Terms(
        Term(symbol, tuple(map(translator.translate_expression, arguments)))
        for symbol, arguments in terms
    )
