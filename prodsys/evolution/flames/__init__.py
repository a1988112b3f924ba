"""Evolving a fractal flame toward the colours and tones of a picture, or by any fitness."""

from typing import Any

from prodsys.evolution.flames.conversion import is_representable
from prodsys.evolution.flames.rule_search import FlameRuleSearch
from prodsys.evolution.flames.search import FlamePictureSearch, FlameSearch
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.image import Image


def create_search(problem: Problem) -> Search[Any]:
    """Return the gradient-based search toward a picture where it applies, or a rule search.

    The gradient-based search supports no frozen parts, and would discard a start's variations.
    """
    if not isinstance(problem.target, Image):
        return FlameRuleSearch(problem)
    has_frozen_parts = problem.frozen_rules or problem.frozen_settings
    if has_frozen_parts or not all(map(is_representable, problem.starts)):
        return FlamePictureSearch(problem)
    return FlameSearch(problem, problem.target)
