"""Evolving an iterated function system toward a picture or a density."""

from typing import Any

from prodsys.evolution.ifs.density_search import DensitySearch
from prodsys.evolution.ifs.mask_search import MaskSearch
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.density import Density
from prodsys.evolution.targets.image import Image
from prodsys.ifs import IFS


def create_search(problem: Problem) -> Search[Any] | None:
    """Return the specialized search, or None for other targets and for a start with transitions."""
    if any(isinstance(start, IFS) and start.transitions is not None for start in problem.starts):
        return None
    if isinstance(problem.target, Density):
        return DensitySearch(problem, problem.target)
    return MaskSearch(problem, problem.target) if isinstance(problem.target, Image) else None
