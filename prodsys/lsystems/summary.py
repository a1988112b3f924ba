"""The summary of an L-system that ``prodsys show`` prints."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice

import numpy as np

from prodsys.core.errors import LimitError, ProdsysError, format_count
from prodsys.core.limits import get_limits, limits
from prodsys.lsystems.derivation import Deriver
from prodsys.lsystems.productions import Production, format_production
from prodsys.lsystems.word import Word

_MAX_PREDICTED_STEPS = 20_000
_MAX_SAMPLE_STEPS = 2_000
_MAX_SAMPLE_MODULES = 5_000_000
_MAX_SAMPLE_TOTAL = 50_000_000  # the modules of all steps together
_MAX_PRINTED_MODULES = 60
_MAX_EXACT_LENGTH = 10**60  # a larger one is printed in scientific notation


def summarize_derivation(deriver: Deriver, axiom: Word, steps: int) -> Iterator[tuple[str, object]]:
    """Yield labelled values. Lengths are predicted if possible; the rest comes from a short run."""
    yield "class", _classify_grammar(deriver)
    yield "steps", steps
    predicted = deriver.predict_lengths(axiom, range(min(steps, _MAX_PREDICTED_STEPS)))
    lengths = [len(axiom), *predicted]
    if is_predicted := len(lengths) == steps + 1:
        yield from _summarize_growth(lengths, "")
    try:
        word, lengths, fire_counts, is_complete = _run_sample(deriver, axiom, steps)
    except ProdsysError as error:
        yield "a run fails", error
        return
    qualifier = "" if is_complete else f" in the first {format_count(len(lengths) - 1, 'step')}"
    qualifier += " with seed 0" if deriver.is_stochastic else ""
    if not is_predicted:
        yield from _summarize_growth(lengths, qualifier)
    if len(word) <= _MAX_PRINTED_MODULES:
        yield f"word{qualifier}", str(word)
    yield "symbols that draw nothing", " ".join(deriver.find_inert_symbols()) or "none"
    if not deriver.definition.settings.interpretation_depth:
        for symbol in _iter_recursive_symbols(deriver.interpretation.rules):
            yield f"{symbol} is interpreted once", "for recursion, set interpretation_depth"
    if fire_counts:
        names = deriver.definition.settings.modules
        rows = (f"\n{n:>13,}  {format_production(rule, names)}" for rule, n in fire_counts.items())
        yield f"times fired{qualifier}", "".join(rows)


def _iter_recursive_symbols(rules: Iterable[Production]) -> Iterator[str]:
    """Yield the symbol of each guarded rule whose successor contains its own predecessor."""
    for rule in rules:
        symbol, _ = letter = rule.condition.predecessor.letters[0]
        if rule.guard and letter in rule.result.letters:
            yield symbol


def _classify_grammar(deriver: Deriver) -> str:
    has_context = any(len(rule.condition.letters) > 1 for rule in deriver.rules)
    properties = {
        "stochastic" if deriver.is_stochastic else "deterministic": True,
        "context-sensitive" if has_context else "context-free": True,
        "parametric": any(arity for _, arity in deriver.alphabet),
        "sequential": deriver.definition.is_sequential,
        "environmentally sensitive": deriver.has_queries,
    }
    return ", ".join(name for name, applies in properties.items() if applies)


def _summarize_growth(lengths: list[int], qualifier: str) -> Iterator[tuple[str, object]]:
    length = lengths[-1]
    yield (
        f"modules{qualifier}",
        f"{length:,}" if length < _MAX_EXACT_LENGTH else f"{Decimal(length):.6e}",
    )
    if len(lengths) > 2 and lengths[-3]:  # over two steps, as some words grow at alternate steps
        yield "growth per step", f"{np.sqrt(length / lengths[-3]):.3g}"


def _run_sample(
    deriver: Deriver, axiom: Word, steps: int
) -> tuple[Word, list[int], Counter[Production], bool]:
    """Return the last word, all lengths, the fire counts, and whether all `steps` were taken."""
    fire_counts = Counter(dict.fromkeys([*deriver.rules, *deriver.interpretation.rules], 0))
    word, lengths, is_complete = deriver.prepare_axiom(axiom, 0), [len(axiom)], False
    with suppress(LimitError), limits(modules=min(_MAX_SAMPLE_MODULES, get_limits().modules)):
        for step, (next_word, counts) in enumerate(islice(deriver.iter_words(word, 0), steps)):
            for rule, count in zip(deriver.list_step_rules(step), counts.tolist(), strict=True):
                fire_counts[rule] += count
            lengths.append(len(word := next_word))
            if len(lengths) > _MAX_SAMPLE_STEPS or sum(lengths) > _MAX_SAMPLE_TOTAL:
                break
        else:
            is_complete = True
        counts = deriver.interpret_with_counts(word, 0)[1]
        for rule, count in zip(deriver.interpretation.rules, counts.tolist(), strict=True):
            fire_counts[rule] += count
    return word, lengths, fire_counts, is_complete
