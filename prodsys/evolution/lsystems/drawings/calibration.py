"""Estimation of a curve's step length and turn angle, from short paths along its centerline."""

import cmath
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from prodsys.core.arrays import FloatArray
from prodsys.core.variants import choose_item
from prodsys.evolution.lsystems.drawings import kalman, tracker
from prodsys.evolution.lsystems.drawings.centerlines import Centerlines


class Corner(NamedTuple):
    """A point at which a path may start."""

    position: complex
    vector: complex  # of a straight run along the lines from there


class Errors(NamedTuple):
    """The uncertainty of a step length and an angle."""

    step_length: float  # as a fraction of it
    angle: float  # in radians


_PROBABILITY_PER_TIP = 0.15  # that a path starts at a tip
_MAX_TIP_PROBABILITY = 0.4
_MIN_HEADING_ERROR = 0.01  # radians

# Random guesses.
_GUESS_COUNT = 2500
_GUESS_ERRORS = Errors(0.08, math.radians(4))
_RUN_STEP_COUNTS = [1, 1, 2, 3]  # a guessed step length is a straight run divided by one of these
_MIN_STEP_LENGTH = 3  # pixels; or else it is log-uniform from here
_STEP_LENGTH_RATIO = 12  # up to this multiple
_COMMON_ANGLES = [*map(math.radians, [90, 90, 90, 60, 60, 60, 45, 45, 72, 120, 36, 30])]
_COMMON_ANGLE_PROBABILITY = 0.6
_ANGLE_RANGE = 0.25, 2.2  # radians

# Clusters of the best guesses. Costs and rewards are in nats per segment.
_RANKING_REWARD = 0.7  # for the logarithm of a path's step length
_CLUSTER_WIDTHS = Errors(0.06, 0.08)
_MAX_CLUSTER_COUNT = 60
_CLUSTER_CORE_SIZE = 9  # the best paths, whose median is the cluster's estimate
_CLUSTER_ERRORS = Errors(0.02, 0.02)  # of that estimate
_TEST_PATH_COUNT = 30
_TYPICAL_PATH_COUNT = 22  # the best of those; the others probably start where no vertex is
# Rewards for the logarithms of a cluster's step length and of its size.
_BEST_PATH_REWARDS = 1, 0.1
_TYPICAL_PATH_REWARDS = 0.5, 0.4
_TEMPERATURE = 0.15  # of the softmax over costs


class _Path(NamedTuple):
    cost: float  # in nats per segment
    step_length: float
    angle: float


class Calibrator:
    """Proposes the starts of paths along `centerlines`: corners, step lengths and angles."""

    def __init__(self, centerlines: Centerlines) -> None:
        self.centerlines = centerlines

    @cached_property
    def _corners(self) -> list[Corner]:
        """The ends of random straight runs, and then the tips."""
        corners = np.concatenate([np.add(*self.centerlines.runs), self.centerlines.tips])
        vectors = self.centerlines.cast_rays(corners)
        return list(map(Corner, corners.tolist(), vectors.tolist()))

    def choose_corner(self, rng: Generator) -> Corner:
        """Return a random corner, or often a tip, where a curve may begin."""
        tip_count = len(self.centerlines.tips)
        if rng.random() < min(_PROBABILITY_PER_TIP * tip_count, _MAX_TIP_PROBABILITY):
            return self._corners[-1 - int(rng.random() * tip_count)]
        return self._corners[int(rng.random() * (len(self._corners) - tip_count))]

    def create_start(
        self, corner: Corner, step_length: float, angle: float, errors: Errors
    ) -> tracker.Start:
        """Return the prior of a path from `corner`. A longer run gives a more exact heading."""
        position, vector = corner
        variance = self.centerlines.variance
        position_error = 2 * math.sqrt(variance)
        heading_error = _MIN_HEADING_ERROR + 1 / (abs(vector) + 2)
        mean = [position.real, position.imag, step_length, cmath.phase(vector), angle]
        length_error = errors.step_length * step_length
        deviation = [position_error, position_error, length_error, heading_error, errors.angle]
        return tracker.Start(np.array(mean), np.array(deviation), 0, variance)

    @cached_property
    def candidates(self) -> tuple[list[tuple[float, float]], FloatArray]:
        """Pairs of a step length and an angle, and their probabilities.

        A long step is preferred, since its fractions follow the lines too. A pair's best path
        ranks it well where corners are hard to locate; its typical path and its frequency do so
        on a lattice, where multiples of the step fit in places. The probabilities mix both.
        """
        rng, trie = np.random.default_rng(0), tracker.allocate_trie()
        clusters = _cluster_paths([self._track_guess(trie, rng) for _ in range(_GUESS_COUNT)])
        corners = [self.choose_corner(rng) for _ in range(_TEST_PATH_COUNT)]
        pairs, best_costs, typical_costs = [], [], []
        for cluster in clusters:
            _, step_length, angle = np.median(cluster[:_CLUSTER_CORE_SIZE], axis=0).tolist()
            pairs.append((step_length, angle))
            path_costs = sorted(
                self._track_path(trie, corner, step_length, angle, _CLUSTER_ERRORS).cost
                for corner in corners
            )
            typical_cost = np.mean(path_costs[:_TYPICAL_PATH_COUNT])
            logarithms = math.log(step_length), math.log(len(cluster))
            best_costs.append(cluster[0].cost - np.dot(_BEST_PATH_REWARDS, logarithms))
            typical_costs.append(typical_cost - np.dot(_TYPICAL_PATH_REWARDS, logarithms))
        costs = np.array([best_costs, typical_costs])
        return pairs, softmax(-costs / _TEMPERATURE, axis=1).mean(axis=0)

    def _track_guess(self, trie: tracker.Trie, rng: Generator) -> _Path:
        """Track a path from a random corner, with a random step length and angle."""
        corner = self.choose_corner(rng)
        step_length = abs(corner.vector) / choose_item(_RUN_STEP_COUNTS, rng)
        if rng.random() < 0.5 or step_length < _MIN_STEP_LENGTH:
            step_length = _MIN_STEP_LENGTH * _STEP_LENGTH_RATIO ** rng.random()
        is_common = rng.random() < _COMMON_ANGLE_PROBABILITY
        angle = choose_item(_COMMON_ANGLES, rng) if is_common else rng.uniform(*_ANGLE_RANGE)
        return self._track_path(trie, corner, step_length, angle, _GUESS_ERRORS)

    def _track_path(
        self, trie: tracker.Trie, corner: Corner, step_length: float, angle: float, errors: Errors
    ) -> _Path:
        start = self.create_start(corner, step_length, angle, errors)
        cost, node = tracker.track_free_path(trie, start, self.centerlines.fields)
        state = trie.nodes["mean"][node].tolist()
        return _Path(cost, state[kalman.STEP_LENGTH], state[kalman.ANGLE])


def _cluster_paths(paths: list[_Path]) -> list[list[_Path]]:
    """Group the best quarter of `paths` by step length and angle; all lists are best first."""
    ranked = sorted(
        paths, key=lambda path: path.cost - _RANKING_REWARD * math.log(path.step_length)
    )
    length_width, angle_width = _CLUSTER_WIDTHS
    clusters: list[list[_Path]] = []
    for path in ranked[: len(ranked) // 4]:
        for cluster in clusters:
            has_similar_length = abs(path.step_length / cluster[0].step_length - 1) < length_width
            if has_similar_length and abs(path.angle - cluster[0].angle) < angle_width:
                cluster.append(path)
                break
        else:
            clusters.append([path])
    return clusters[:_MAX_CLUSTER_COUNT]
