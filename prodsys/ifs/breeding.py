"""Mutation of an affine system that keeps a resemblance to its attractor."""

from typing import TypeVar

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.variants import compute_silhouette, sample_variant
from prodsys.ifs.affine import MAX_MUTATED_NORM, AffineMap, compute_area_weights
from prodsys.ifs.base import IteratedSystem

AffineSystem = TypeVar("AffineSystem", bound=IteratedSystem[AffineMap])

_POINT_COUNT = 8000
_MAX_ATTEMPTS = 12
_SHARED_DISTORTION_PROBABILITY = 0.3  # one distortion of all maps keeps a rotational symmetry
_MAP_MUTATION_PROBABILITY = 0.5
_MIN_DECIMALS = 5  # to which coefficients are rounded

# The amplitudes of the noise at a step size of 1.
_ROTATION = 0.16
_SHEAR = 0.05
_LOG_SCALE = 0.1
_SHIFT = 0.05  # relative to the attractor's size


def mutate_system(parent: AffineSystem, rng: Generator, strength: float) -> AffineSystem:
    """Rotate, scale, shear and move some maps, or apply one such distortion to all of them.

    Each copy of the attractor is distorted about its own center. `strength`, in (0, 1], sets the
    expected distance between the two attractors.
    """
    points = parent.points(_POINT_COUNT, seed=0, workers=1)
    center, extent = points.mean(axis=0), np.ptp(points, axis=0).max()
    dimensions, old_maps = parent.dimensions, [rule.result for rule in parent.rules]

    def sample_mutant(step_size: float) -> tuple[AffineSystem, FloatArray]:
        is_shared = rng.random() < _SHARED_DISTORTION_PROBABILITY
        is_changed = rng.random(len(old_maps)) < (1 if is_shared else _MAP_MUTATION_PROBABILITY)
        is_changed[rng.integers(len(old_maps))] = True
        new_maps, distortion = [*old_maps], _sample_distortion(dimensions, rng, step_size)
        for index in np.flatnonzero(is_changed):
            old_map = old_maps[index]
            copy_center = np.array(old_map(center.tolist()))
            if not is_shared:
                distortion = _sample_distortion(dimensions, rng, step_size)
                copy_center += rng.normal(0, _SHIFT * step_size * extent, dimensions)
            linear = _distort_matrix(old_map.linear, distortion)
            new_maps[index] = AffineMap.from_parts(linear, copy_center - linear @ center)
        mutant = _replace_maps(parent, np.array(new_maps))
        return mutant, compute_silhouette(mutant.points(_POINT_COUNT, seed=0, workers=1))

    return sample_variant(sample_mutant, compute_silhouette(points), strength, _MAX_ATTEMPTS)


def _distort_matrix(linear: FloatArray, distortion: FloatArray) -> FloatArray:
    """Return the product, scaled down to the larger of `MAX_MUTATED_NORM` and the old norm."""
    product = distortion @ linear
    max_norm = max(float(np.linalg.norm(linear, 2)), MAX_MUTATED_NORM)
    return np.asarray(product / max(np.linalg.norm(product, 2) / max_norm, 1))


def _sample_distortion(dimensions: int, rng: Generator, step_size: float) -> FloatArray:
    """Return a matrix near the identity that is mostly a similarity."""
    noise = rng.normal(0, step_size, (dimensions, dimensions))
    skew, identity = _ROTATION * (noise - noise.T), np.eye(dimensions)
    rotation = np.linalg.solve(identity - skew, identity + skew)  # the Cayley transform
    shear = identity + _SHEAR * (noise + noise.T)
    return np.asarray(rng.lognormal(0, _LOG_SCALE * step_size) * rotation @ shear)


def _replace_maps(parent: AffineSystem, maps: FloatArray) -> AffineSystem:
    """Return `parent` with `maps`, rounded, and with any weights scaled as their areas are."""
    old_maps = np.array([rule.result for rule in parent.rules])
    factors = compute_area_weights(maps) / compute_area_weights(old_maps)
    max_translation = np.abs(maps[:, -parent.dimensions :]).max() or 1
    decimals = _MIN_DECIMALS + max(-int(np.log10(max_translation)), 0)  # more for a tiny attractor
    rules = []
    for rule, row, factor in zip(parent.rules, maps.round(decimals).tolist(), factors, strict=True):
        weight = float(f"{rule.weight * factor:.4g}") if rule.weight else rule.weight
        rules.append(rule.replace(result=AffineMap(row), weight=weight))
    return parent.with_rules(rules)
