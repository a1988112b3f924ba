"""Evolving L-systems: toward a line drawing, a sequence of words, or any other target."""

from typing import Any

from prodsys.evolution.lsystems.grammars import GrammarSearch
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.examples import Examples
from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.traits import Trait, Traits
from prodsys.evolution.targets.words import Words
from prodsys.lsystems import LSystem

_MAX_PLANT_MODULE_COUNT = 5_000  # traits would reward size without end


def create_search(problem: Problem) -> Search[Any]:
    """Return the search that suits the target of `problem`."""
    if isinstance(problem.target, Examples) and problem.start is None:
        from prodsys.evolution.lsystems.silhouettes.species import SpeciesSearch

        return SpeciesSearch(problem, problem.target)
    if isinstance(problem.target, Image):
        from prodsys.evolution.lsystems.drawing_search import (
            create_drawing_search,
            is_line_drawing,
        )
        from prodsys.evolution.lsystems.silhouettes import SilhouetteSearch

        if problem.start is None and not is_line_drawing(problem.target):
            return SilhouetteSearch(problem, problem.target)
        return create_drawing_search(problem, problem.target)
    if isinstance(problem.target, Words):
        from prodsys.evolution.lsystems.word_search import WordSearch

        return WordSearch(problem, problem.target)
    is_plant = isinstance(problem.target, Trait | Traits)
    return GrammarSearch(problem, _MAX_PLANT_MODULE_COUNT if is_plant else None)


def score_drawing(system: LSystem, target: Image) -> float:
    """Return the similarity, from 0 to 1, of the drawing of `system` and the picture `target`."""
    from prodsys.evolution.lsystems.reference import get_reference
    from prodsys.evolution.lsystems.silhouettes import get_silhouette, score_render
    from prodsys.evolution.lsystems.similarity import compute_similarity

    if system.style.view:
        silhouette = get_silhouette(target)
        if silhouette.is_in_frame(system) and silhouette.has_varying_width:
            return score_render(system, silhouette)
    return compute_similarity(system.geometry(), get_reference(target))
