"""Random generation, mutation and crossover of flames, by rejection sampling on previews.

Each operator samples candidates, and gives each a *penalty* from its `Preview`: the sum of the
amounts by which it violates the operator's constraints.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.random_xforms import cross_xforms, mutate_color, mutate_xform, sample_xform
from prodsys.ifs.flames.screening import Preview
from prodsys.ifs.flames.templates import TEMPLATES, sample_game
from prodsys.ifs.flames.xform_rules import ResolvedXForm

_MAX_ATTEMPTS = 30
_MUTATION_TOLERANCE_STEP = 0.04  # some parents have few mutants without any penalty
_NOISE_DISTANCE = 0.2  # between two previews of one flame
_MAX_MUTATION_DISTANCE = 0.6  # beyond the noise, at a strength of 1
_STEP_GROWTH = 1.3  # the factor on the step size after a mutant that is too similar
_STEP_DECAY = 0.75  # and after one that is too different
_MAX_STEP_SIZE = 1.5

# The constraints on a mutant.
_DISTANCE_TOLERANCE = 0.15  # relative to the target distance
_MAX_PENALTY_INCREASE = 0.25  # over its parent's penalty
_MIN_VISIBLE_FRACTION = 0.85  # of the number of points that its parent has in view

_MIN_MUTATION_COUNT = 2  # of xforms, per mutant
_XFORMS_PER_EXTRA_MUTATION = 4
_FINAL_XFORM_PROBABILITY = 0.3  # that it mutates, or that a child takes the donor's
_MIN_CROSSOVER_DISTANCE = 0.45
_CROSSOVER_STRENGTH = 0.15  # few xforms have few combinations, so children also mutate

# Empirical values, per unit of mutation strength.
_WEIGHT_SIGMA = 0.4  # of the log of the factor on an xform's weight
_NEW_XFORM_PROBABILITY = 0.3
_NEW_XFORM_WEIGHT = 0.2  # relative to the total weight of the mutable xforms

Candidate = tuple[FlameChaosGame, float]  # with its penalty; 0 is acceptable


def create_random_game(
    rng: Generator, symmetry: int | None, size: tuple[int, int], names: Sequence[str] = ()
) -> FlameChaosGame:
    """Return a random flame, framed for `size` pixels, with the variations `names` if any."""
    template_index = int(rng.integers(len(TEMPLATES)))  # once, or the filter would bias the choice

    def sample_candidate() -> Candidate:
        game = sample_game(rng, template_index, symmetry, names)
        return _fit_camera_and_exposure(game._replace(settings=game.settings.replace(size=size)))

    return _select_candidate(sample_candidate)


def mutate_game(
    parent: FlameChaosGame, reference: Preview, rng: Generator, strength: float
) -> FlameChaosGame:
    """Return a mutant whose preview differs from `reference`, the parent's, by `strength`."""
    if not reference.coverage:
        raise EvaluationError("too few points are in the flame's view; lower its scale or zoom")
    parent_penalty = reference.compute_penalty()
    target_distance = _NOISE_DISTANCE + _MAX_MUTATION_DISTANCE * math.sqrt(strength)
    step_size = strength

    def sample_candidate() -> Candidate:
        nonlocal step_size
        game = _perturb_game(parent, rng, step_size)
        preview = Preview.from_game(game)
        ratio = preview.compute_distance(reference) / target_distance
        step_size = min(step_size * (_STEP_GROWTH if ratio < 1 else _STEP_DECAY), _MAX_STEP_SIZE)
        violations = (
            abs(ratio - 1) - _DISTANCE_TOLERANCE,
            preview.compute_penalty() - parent_penalty - _MAX_PENALTY_INCREASE,
            _MIN_VISIBLE_FRACTION - preview.counts.sum() / max(reference.counts.sum(), 1),
        )
        return game, sum(max(violation, 0) for violation in violations)

    return _select_candidate(sample_candidate, _MUTATION_TOLERANCE_STEP)


def cross_games(
    first: FlameChaosGame, second: FlameChaosGame, references: Sequence[Preview], rng: Generator
) -> FlameChaosGame:
    """Return a framed child with xforms of both parents that differs from their `references`."""

    def sample_candidate() -> Candidate:
        parents = list(zip((first, second), references, strict=True))
        (recipient, reference), (donor, _) = parents if rng.random() < 0.5 else reversed(parents)
        game = _perturb_game(_recombine_games(recipient, donor, rng), rng, _CROSSOVER_STRENGTH)
        distance = Preview.from_game(game).compute_distance(reference)
        settings = replace(game.settings, size=first.settings.size, center=None, scale=None)
        game, penalty = _fit_camera_and_exposure(game._replace(settings=settings))
        return game, penalty + max(1 - distance / _MIN_CROSSOVER_DISTANCE, 0)

    return _select_candidate(sample_candidate)


def _select_candidate(
    sample_candidate: Callable[[], Candidate], tolerance_step: float = 0
) -> FlameChaosGame:
    """Return the best candidate so far, once its penalty is at most `tolerance_step` per retry."""
    best_game, best_penalty = None, math.inf
    for retry_count in range(_MAX_ATTEMPTS):
        with suppress(ProdsysError):  # it diverges, or a variation rejects a mutated parameter
            game, penalty = sample_candidate()
            if penalty < best_penalty:
                best_game, best_penalty = game, penalty
        if best_penalty <= tolerance_step * retry_count:
            break
    if best_game is None:
        raise EvaluationError(f"none of {_MAX_ATTEMPTS} candidate flames has points in its view")
    return best_game


def _fit_camera_and_exposure(game: FlameChaosGame) -> Candidate:
    preview = Preview.from_game(game)
    return game._replace(settings=preview.fit_exposure()), preview.compute_penalty()


def _find_mutable_indices(game: FlameChaosGame) -> list[int]:
    """Return the indices of all xforms but those that form a symmetry, or else of all."""
    indices = range(len(game.xforms))
    return [index for index in indices if not game.xforms[index].is_symmetry] or list(indices)


def _perturb_game(game: FlameChaosGame, rng: Generator, strength: float) -> FlameChaosGame:
    """Mutate a few xforms, preferably frequent ones, with their colors and weights; or add one."""
    xforms, weight_factors = list(game.xforms), np.ones(len(game.xforms))
    indices = _find_mutable_indices(game)
    importances = np.sqrt(game.weights[indices]) + 1e-9  # positive even if all weights are 0
    mutation_count = _MIN_MUTATION_COUNT + len(indices) // _XFORMS_PER_EXTRA_MUTATION
    for index in rng.choice(indices, mutation_count, p=importances / importances.sum()):
        color = mutate_color(xforms[index].color, rng, strength)
        xform = mutate_xform(xforms[index].xform, rng, strength)
        xforms[index] = xforms[index]._replace(xform=xform, color=color)
        weight_factors[index] *= rng.lognormal(0, _WEIGHT_SIGMA * strength)
    if (final := game.final) and rng.random() < _FINAL_XFORM_PROBABILITY:
        final = final._replace(xform=mutate_xform(final.xform, rng, strength / 2))

    # An xform is added only without xaos, whose matrix would need another row and column.
    weights, transitions = game.weights * weight_factors, game.transitions
    if transitions is not None:
        transitions = transitions * weight_factors
    elif rng.random() < _NEW_XFORM_PROBABILITY * strength:
        xforms.append(ResolvedXForm(sample_xform(rng), color=round(rng.random(), 3)))
        weights = np.append(weights, _NEW_XFORM_WEIGHT * strength * weights[indices].sum())
    return FlameChaosGame(xforms, final, weights / weights.sum(), transitions, game.settings)


def _recombine_games(game: FlameChaosGame, donor: FlameChaosGame, rng: Generator) -> FlameChaosGame:
    """Replace up to half of the xforms of `game`, or their variations, with those of `donor`."""
    donors = [donor.xforms[index].xform for index in _find_mutable_indices(donor)]
    parents = [resolved.xform for resolved in game.xforms]
    children = cross_xforms(parents, _find_mutable_indices(game), donors, rng)
    xforms = [old._replace(xform=new) for old, new in zip(game.xforms, children, strict=True)]
    final = donor.final if rng.random() < _FINAL_XFORM_PROBABILITY else game.final
    return game._replace(xforms=xforms, final=final)
