"""A beam search for the grammar of an unbranched curve.

Each round extends every hypothesis (see `hypotheses`) by one segment, which `tracker` checks
against the picture. A hypothesis costs the description length of its grammar plus the misfit of its
path, in nats, and the cheapest ones form the next beam.
"""

from typing import Any

import numpy as np

from prodsys.core.kernels import inner, kernel
from prodsys.evolution.lsystems.drawings.hypotheses import (
    DRAW,
    HYPOTHESIS,
    RETURN,
    Family,
    Hypotheses,
    advance_derivation,
    initialize_hypothesis,
    push_forks,
)
from prodsys.evolution.lsystems.drawings.placement import Fields
from prodsys.evolution.lsystems.drawings.tracker import (
    OFF_LINE,
    Start,
    Trie,
    find_child,
    reset_trie,
)

_MAX_PATH_LENGTH = 1200  # segments
_FULL_WIDTH_LENGTH = 48  # segments, after which few decisions remain and the beam narrows
_MIN_BEAM_WIDTH = 20
_STACK_SIZE = 256
_PRUNING_MARGIN = 4  # nats above the last beam's worst cost, at which a fork is dropped unseen
_MISFIT_WEIGHT = 0.25  # in a score, where each new segment counts 1


@kernel
def search_curve(
    trie: Trie, start: Start, fields: Fields, family: Family, beam_width: int
) -> tuple[Hypotheses, int]:
    """Return the grammar of `family` that best predicts a path along the lines from `start`.

    Returns
    -------
    best : ndarray of HYPOTHESIS, shape (1,)
        The hypothesis with the highest score. If that is 0, its other fields are undefined.
    work : int
        The number of times that a derivation was advanced.
    """
    reset_trie(trie, start)
    beam, next_beam = np.empty(2 * beam_width, HYPOTHESIS), np.empty(2 * beam_width, HYPOTHESIS)
    initialize_hypothesis(beam[0], family)
    best = np.empty(1, HYPOTHESIS)
    best[0].score = 0
    count, max_cost, total_work = 1, np.inf, 0
    for length in range(1, _MAX_PATH_LENGTH):
        width = min(beam_width, _MIN_BEAM_WIDTH + beam_width * _FULL_WIDTH_LENGTH // length)
        count, work = _extend_beam(
            beam[:count], next_beam, width, max_cost, best, trie, start, fields, family
        )
        total_work += work
        if count == 0:
            break
        # The worst survivor bounds the cost of the forks in the next round.
        max_cost = np.inf
        if count > width:
            count, max_cost = width, _truncate_beam(next_beam[:count], width) + _PRUNING_MARGIN
        beam, next_beam = next_beam, beam
    return best, total_work


@inner
def _extend_beam(
    beam: Hypotheses,
    next_beam: Hypotheses,
    width: int,
    max_cost: float,
    best: Hypotheses,
    trie: Trie,
    start: Start,
    fields: Fields,
    family: Family,
) -> tuple[int, int]:
    """Fill `next_beam` with the extensions of `beam` by one segment that cost under `max_cost`.

    Return their count and the work done. `next_beam` is truncated to `width` whenever it is full.
    A hypothesis that completes a successor replaces ``best[0]`` if it scores higher.
    """
    stack = np.empty(_STACK_SIZE, HYPOTHESIS)
    next_count = work = 0
    for index in range(len(beam)):
        # Fork depth first, until each fork has drawn one more segment or is pruned.
        stack[0], size = beam[index], 1
        while size:
            work += 1
            hypothesis = stack[size - 1]
            event = advance_derivation(hypothesis, family.rewrites_nodes)
            path = trie.nodes[hypothesis.node]
            if event == RETURN:
                hypothesis.score = path.new_count - _MISFIT_WEIGHT * path.cost - hypothesis.cost
                if hypothesis.score > best[0].score:
                    best[0] = hypothesis
            elif event == DRAW:
                size -= 1
                if _draw_segment(hypothesis, trie, start, fields) < max_cost:
                    next_beam[next_count] = hypothesis
                    next_count += 1
                if next_count == len(next_beam):
                    next_count, max_cost = width, _truncate_beam(next_beam, width)
            else:
                size = push_forks(stack, size - 1, event, start, family, max_cost - path.cost)
    return next_count, work


@inner
def _draw_segment(hypothesis: Any, trie: Trie, start: Start, fields: Fields) -> float:
    """Extend the hypothesis's path; return its total cost, which is infinite off the lines."""
    # The casts let `find_child` compile only once.
    parent, turn = np.int64(hypothesis.node), np.int64(hypothesis.pending_turn)
    node = find_child(trie, parent, turn, start, fields)  # type: ignore[arg-type]
    if node == OFF_LINE:
        return np.inf
    hypothesis.node, hypothesis.pending_turn = node, 0
    hypothesis.total_cost = hypothesis.cost + trie.nodes[node].cost
    return float(hypothesis.total_cost)


@kernel
def _truncate_beam(beam: Hypotheses, width: int) -> float:
    """Move the `width` cheapest hypotheses to the front, and return their greatest total cost."""
    costs = np.empty(len(beam))
    for index in range(len(beam)):
        costs[index] = beam[index].total_cost
    order = np.argsort(costs)

    # Each survivor beyond the front overwrites a discarded hypothesis within it.
    discarded_rank = width
    for rank in range(width):
        if order[rank] >= width:
            while order[discarded_rank] >= width:
                discarded_rank += 1
            beam[order[discarded_rank]] = beam[order[rank]]
            discarded_rank += 1
    return float(costs[order[width - 1]])
