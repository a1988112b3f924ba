"""Validation of what the user asks for, and the choice of a search for it."""

import importlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from deap import tools

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.limits import check_limit
from prodsys.core.rules import Rule
from prodsys.core.systems import System
from prodsys.core.validation import check_integer
from prodsys.evolution.result import Candidate
from prodsys.evolution.rule_search import RuleSearch
from prodsys.evolution.search import AnySystem, Problem, Search
from prodsys.evolution.targets.base import FunctionTarget, Target
from prodsys.evolution.variation import DeapIndividual, find_changed_frozen_part

Start = AnySystem | type[AnySystem] | Sequence[AnySystem | Candidate | DeapIndividual]
FrozenPart = int | str | Rule[Any, Any]
Frozen = FrozenPart | Iterable[FrozenPart] | None

# Each package has `create_search(problem) -> Search | None`; None selects the generic search.
_SEARCH_PACKAGES = {
    "ifs": "ifs",
    "lsystem": "lsystems",
    "classifier": "pittsburgh",
    "flame": "flames",
}
_MAX_ISLAND_COUNT = 1024


def create_problem(start: Start, target: Callable[[Any], Any], frozen: Frozen = None) -> Problem:
    """Validate the arguments of the same names in `evolve`."""
    first, *others = _list_starts(start)
    kind = first if isinstance(first, type) else type(first)
    if not issubclass(kind, System) or not hasattr(kind, "kind"):
        raise ProdsysError(
            "start must be a system, a list of systems or a kind such as ps.IFS, "
            f"got {format_excerpt(first)}"
        )
    if isinstance(target, type) or not callable(target):
        raise ProdsysError(
            "target must be a function of a system, or an object such as ps.targets.Image(path), "
            f"got {format_excerpt(target)}"
        )
    target = target if isinstance(target, Target) else FunctionTarget(target)
    frozen = () if frozen is None else frozen
    parts = [frozen] if isinstance(frozen, str) or not isinstance(frozen, Iterable) else [*frozen]
    if isinstance(first, System):
        problem = Problem(kind, target, first, *_parse_frozen(first, parts), tuple(others))
        _check_other_starts(problem)
        return problem
    if parts or others:
        argument = "frozen" if parts else "a list of starts"
        raise ProdsysError(f"{argument} needs a starting system, got the kind {kind.__name__}")
    return Problem(kind, target)


def _list_starts(start: Any) -> list[Any]:
    """Return `start` as a list, with the system in place of each candidate or individual."""
    member_types = Candidate, DeapIndividual
    is_sequence = isinstance(start, list | tuple | tools.HallOfFame) and len(start) > 0
    members = start if is_sequence and not isinstance(start, Candidate) else [start]
    return [member.system if isinstance(member, member_types) else member for member in members]


def _parse_frozen(start: AnySystem, parts: list[Any]) -> tuple[frozenset[int], frozenset[str]]:
    """Return the indices of the frozen rules and the names of the frozen settings."""
    names = [part for part in parts if isinstance(part, str) and part.isidentifier()]
    indices = {_find_rule_index(start, part) for part in parts if part not in names}
    settings = frozenset(map(str.lower, names))
    return frozenset(range(len(start.rules)) if "rules" in settings else indices), settings


def _find_rule_index(start: AnySystem, part: Any) -> int:
    if isinstance(part, Rule) or (isinstance(part, str) and not part.isdecimal()):
        (rule,) = start.parse_rules([part])
        if rule not in start.rules:
            raise ProdsysError(f"cannot freeze {format_excerpt(part)}: start has no such rule")
        return start.rules.index(rule)
    count = len(start.rules)
    index = int(part) if isinstance(part, str) else part
    return check_integer("a frozen rule's index", index, -count, count - 1) % count


def _check_other_starts(problem: Problem) -> None:
    for index, start in enumerate(problem.other_starts, 1):
        if not isinstance(start, problem.kind):
            raise ProdsysError(
                f"start[{index}] must be of type {problem.kind.__name__} like start[0], "
                f"got {type(start).__name__}"
            )
        if part := find_changed_frozen_part(problem, start):
            raise ProdsysError(f"start[{index}] differs from start[0] in the frozen {part}")


def create_search(problem: Problem) -> Search[Any]:
    """Return the specialised search for the problem's kind and target, or the generic one."""
    search: Search[Any] | None = None
    if package := _SEARCH_PACKAGES.get(problem.kind.kind):
        search = importlib.import_module(f"prodsys.evolution.{package}").create_search(problem)
    search = search or RuleSearch(problem)
    freezable = ["rules", *search.freezable_settings]
    if unknown_names := problem.frozen_settings.difference(freezable):
        raise make_unknown_name_error("part to freeze", min(unknown_names), freezable)
    return search


def resize_search(search: Search[Any], islands: int | None, population: int | None) -> None:
    """Set the island count and population size, and scale the dependent counts in proportion."""
    if islands is not None:
        search.island_count = check_integer("islands", islands, 1, _MAX_ISLAND_COUNT)
    if population is not None:
        size = check_integer("population", population, 2)
        check_limit("rules", size * search.island_count, "the population")
        search.niche_capacity, search.offspring_count, search.migrant_count = (
            math.ceil(count * size / search.population_size)
            for count in (search.niche_capacity, search.offspring_count, search.migrant_count)
        )
        search.population_size = size
