"""Proposing and fitting maps under the collage loss."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.evolution.ifs.collage import (
    CollageObjective,
    allocate_matches,
    fit_jointly,
    fit_separately,
    match_targets,
)
from prodsys.evolution.ifs.initialization import propose_cluster_maps, propose_corner_maps
from prodsys.evolution.ifs.maps import compute_norm_bounds, compute_spectral_norms
from prodsys.evolution.ifs.mask_pyramid import MaskPyramid

_NO_ITERATIONS = np.empty(0)  # as the norms and scales of a fit, which then only evaluates
_UNCOVERED_DISTANCE = 1000.0  # of a target that no copy is near; the shape is 256 units across
_SOURCE_COUNT = 96
_TARGET_COUNT = 192
_DENSE_SAMPLE_COUNT = 128  # for spills, proposals and the choice among the last candidates
_JOINT_ROBUST_SCALES = np.geomspace(20, 3, 8)

# A gap is a sample of the shape that lies far from every existing copy.
_MIN_GAP_DISTANCE = 1.2
_MIN_GAP_FRACTION = 0.04  # the farthest samples count as gaps at any distance

_CLUSTER_PROPOSAL_COUNT = 48
_CORNER_PROPOSAL_COUNT = 208
# A map near the identity tiles any shape, so few proposals may approach it.
_NORM_LIMIT_PROBABILITIES = {0.68: 0.45, 0.78: 0.4, 0.93: 0.15}
# Each proposal samples its objective from these ranges, so that repeated proposals differ.
_GAP_CLIP_RANGE = 6, 36
_EARLY_GAP_CLIP_RANGE = 6, 18  # for the first two maps
_SPILL_WEIGHT_RANGE = 1, 2.2
_FINAL_SPILL_FACTOR = 3


class _Stage(NamedTuple):
    """One round of successive halving, which fits the candidates and keeps the best."""

    source_count: int
    target_count: int
    robust_scales: FloatArray  # one for each iteration
    survivor_count: int


_STAGES = (
    _Stage(16, 16, np.array([30.0]), survivor_count=48),
    _Stage(32, 32, np.geomspace(20, 10, 3), survivor_count=12),
    _Stage(48, 48, np.geomspace(12, 6, 4), survivor_count=4),
    _Stage(80, 96, np.geomspace(6, 3, 8), survivor_count=4),
)


class CollageFitter:
    """Fits maps, shape (n, 6), so that their copies of the shape in `pyramid` tile it."""

    def __init__(self, pyramid: MaskPyramid) -> None:
        self.pyramid = pyramid
        self._objective = self._create_objective(_SOURCE_COUNT, _TARGET_COUNT)
        self._spill_objective = self._create_objective(_DENSE_SAMPLE_COUNT, 0)
        self._gap_objective = self._create_objective(0, len(pyramid.samples))

    def _create_objective(self, source_count: int, target_count: int) -> CollageObjective:
        """Return the objective of covering the whole shape."""
        pyramid = self.pyramid
        sources, targets = pyramid.samples[:source_count], pyramid.samples[:target_count]
        distances, weight = np.full(len(targets), _UNCOVERED_DISTANCE), 1 / max(len(targets), 1)
        return CollageObjective(
            pyramid.fine, pyramid.hull, sources, targets, distances, weight, 1.0
        )

    def compute_loss(self, maps: FloatArray) -> float:
        """Return the collage loss, which is near 0 if the copies have neither spill nor gaps."""
        return fit_jointly(maps, self._objective, _NO_ITERATIONS, _NO_ITERATIONS)

    def compute_spills(self, maps: FloatArray) -> FloatArray:
        """Return how far each map's copy extends outside the shape, relative to its size."""
        losses = fit_separately(maps, self._spill_objective, _NO_ITERATIONS, _NO_ITERATIONS)
        return losses / (compute_spectral_norms(maps) + 1e-9)

    def fit(self, maps: FloatArray, frozen_count: int) -> FloatArray:
        """Return `maps` with all but the first `frozen_count` fitted jointly."""
        frozen, free = maps[:frozen_count], maps[frozen_count:].copy()
        distances = _measure_target_distances(frozen, self._objective)
        objective = self._objective._replace(max_distances=distances)
        fit_jointly(free, objective, compute_norm_bounds(free), _JOINT_ROBUST_SCALES)
        return np.concatenate([frozen, free])

    def propose_map(self, maps: FloatArray, hints: FloatArray, rng: Generator) -> FloatArray:
        """Return a map, shape (1, 6), for the gaps of `maps`: the best of `hints` and new ones."""
        gaps, distances = self._find_gaps(maps)
        limits = _NORM_LIMIT_PROBABILITIES
        max_norm = rng.choice(list(limits), p=list(limits.values()))
        candidates = np.concatenate([hints, self._sample_maps(gaps, distances, max_norm, rng)])

        # Distant gaps are ignored, or one approximate copy would replace several exact ones.
        max_distance = rng.uniform(*(_EARLY_GAP_CLIP_RANGE if len(maps) < 2 else _GAP_CLIP_RANGE))
        gap_fraction = len(gaps) / len(self.pyramid.samples)
        objective = self._objective._replace(
            sources=self.pyramid.samples,
            targets=gaps,
            max_distances=np.minimum(distances, max_distance),
            target_weight=gap_fraction / len(gaps),
            spill_weight=rng.uniform(*_SPILL_WEIGHT_RANGE) * math.sqrt(gap_fraction),
        )
        return _select_candidate(candidates, objective, max_norm)

    def _find_gaps(self, maps: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the gaps, shape (n, 2), and their distances from the copies of `maps`."""
        distances = _measure_target_distances(maps, self._gap_objective)
        min_gap_count = math.ceil(_MIN_GAP_FRACTION * len(distances))
        is_gap = distances >= min(_MIN_GAP_DISTANCE, np.sort(distances)[-min_gap_count])
        return self.pyramid.samples[is_gap], distances[is_gap]

    def _sample_maps(
        self, gaps: FloatArray, distances: FloatArray, max_norm: float, rng: Generator
    ) -> FloatArray:
        """Propose maps for all `gaps` or, half of the time, for the more distant ones."""
        if rng.random() < 0.5:
            gaps = gaps[distances >= distances.mean() / 2]
        points, pyramid = gaps[:_DENSE_SAMPLE_COUNT], self.pyramid
        clusters = propose_cluster_maps(points, pyramid.whitening, _CLUSTER_PROPOSAL_COUNT, rng)
        corners = propose_corner_maps(points, pyramid.hull, max_norm, _CORNER_PROPOSAL_COUNT, rng)
        return np.vstack([clusters, corners])


def _measure_target_distances(maps: FloatArray, objective: CollageObjective) -> FloatArray:
    """Return the distance from each target of `objective` to the nearest copy."""
    matches = allocate_matches(len(objective.targets))
    match_targets(maps, objective, matches)
    return np.sqrt(matches.squared_distances)


def _select_candidate(
    candidates: FloatArray, objective: CollageObjective, max_norm: float
) -> FloatArray:
    """Return the best of `candidates`, fitted, by successive halving; shape (1, 6)."""
    max_norms = np.array([max_norm])
    for stage in _STAGES:
        subsample = _subsample_objective(objective, stage.source_count, stage.target_count)
        losses = fit_separately(candidates, subsample, max_norms, stage.robust_scales)
        candidates = candidates[losses.argsort()[: stage.survivor_count]]

    # Choose among the last survivors without fitting them, under a stricter spill penalty.
    strict = _subsample_objective(objective, _DENSE_SAMPLE_COUNT, _STAGES[-1].target_count)
    strict = strict._replace(spill_weight=_FINAL_SPILL_FACTOR * objective.spill_weight)
    return candidates[[fit_separately(candidates, strict, max_norms, _NO_ITERATIONS).argmin()]]


def _subsample_objective(
    objective: CollageObjective, source_count: int, target_count: int
) -> CollageObjective:
    """Keep the first sources and targets, which are evenly spread, and the total target weight."""
    targets = objective.targets[:target_count]
    return objective._replace(
        sources=objective.sources[:source_count],
        targets=targets,
        max_distances=objective.max_distances[:target_count],
        target_weight=objective.target_weight * len(objective.targets) / len(targets),
    )
