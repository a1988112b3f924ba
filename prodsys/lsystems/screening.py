"""Rejection sampling of an L-system's children, by their size and their silhouette.

A *primitive* is a segment, a polygon or an organ of a drawing. A *silhouette* is a small blurred
image of it, as `prodsys.core.variants` defines.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError, LimitError
from prodsys.core.limits import get_limits, limits
from prodsys.core.variants import compute_silhouette, sample_variant
from prodsys.graphics.plotting import PlottableGeometry
from prodsys.lsystems.mutation import round_significant
from prodsys.lsystems.tokens import CUT, QUERIES
from prodsys.lsystems.word import Word

System = Any  # an LSystem, whose module imports this one
Arguments = dict[str, Any]  # of the constructor

_SEED = 1  # of every derivation here, so that only the edits differ

# The number of candidates is the budget divided by the cost of one, in primitives.
_MAX_ATTEMPTS = 8
_PRIMITIVE_BUDGET = 120_000
_STEP_COST = 400  # the fixed cost of a derivation step

# The bounds on a child's primitives, as multiples of its parent's.
_MAX_SHRINKAGE = 5
_MAX_GROWTH = 3
_MAX_LARGE_GROWTH = 1.2  # the bound from `_LARGE_COUNT` primitives on
_LARGE_COUNT = 50_000
_FALLBACK_STEP_COUNTS = 5  # a child that is too large may end at any of this many last steps

# The `modules` limit of a child's derivation. The values are empirical.
_MIN_MODULE_LIMIT = 30_000
_MODULE_MARGIN = 1.4  # a child's modules per primitive, relative to its parent's
_INTERPRETED_MODULES_PER_PRIMITIVE = 30  # an upper estimate

# The line density is the total length of a drawing's lines, divided by its size.
_MAX_DENSITY_RATIO = 2  # of a child to its parent
_ALWAYS_ACCEPTED_DENSITY = 100
_MAX_DENSITY_REJECTIONS = 4

# The points of a silhouette.
_MAX_SAMPLED_SEGMENTS = 20_000
_INTERIOR_POINT_BUDGET = 2000  # shared by the segments, besides their ends
_SEGMENT_COUNT_OFFSET = 50  # limits the share of each of very few segments
_POINTS_PER_ORGAN = 4

_MIN_DEPTH_FIRST_STEPS = 200  # from here on, the fixed cost of the steps dominates
_MAX_RETAINED_COUNT = 300_000  # primitives of a geometry in `_recent_children`

# A child is usually rendered next, so the latest ones keep their geometry. The key is the identity
# of the initial word, which a system shares only with its copies in another style.
_recent_children: deque[tuple[Word, PlottableGeometry]] = deque(maxlen=4)


class _Measurements(NamedTuple):
    silhouette: FloatArray
    bounds: FloatArray  # (2, 3): the lower and the upper corner
    primitive_count: int
    module_count: int
    line_density: float


def sample_child(
    parent: System, edit_arguments: Callable[[Arguments, float], None], strength: float
) -> System:
    """Return a copy of `parent` that has about as much detail, after `edit_arguments`.

    That function changes the constructor's arguments in place, given a step size. A candidate that
    has too many primitives is tried with fewer steps, and one that has too few is rejected.
    """
    sampler = _CandidateSampler(parent, edit_arguments)

    # The more a derivation costs, the fewer attempts are made.
    budget = 0 if parent.settings["organs"] else _PRIMITIVE_BUDGET  # meshes are slow to build
    step_cost = _STEP_COST * parent.steps
    affordable_count = budget // (sampler.reference.primitive_count + step_cost)
    attempt_count = min(max(affordable_count, 1), _MAX_ATTEMPTS)

    child, geometry = sample_variant(
        sampler.sample_candidate,
        sampler.reference.silhouette,
        strength,
        attempt_count,
        retry_copies=step_cost < budget,
    )
    if not parent.settings["environment"] and geometry.primitive_count <= _MAX_RETAINED_COUNT:
        _recent_children.append((child.start, geometry))
    return child


class _CandidateSampler:
    """Edits copies of `parent`, and compares them with its measurements, `reference`."""

    def __init__(self, parent: System, edit_arguments: Callable[[Arguments, float], None]) -> None:
        self.parent, self.edit_arguments = parent, edit_arguments
        self.reference = _measure_system(parent, parent.settings["environment"])
        self.density_rejection_count = 0

        # Limit a child's primitives, and its modules, which stops a runaway derivation early.
        count, module_count = self.reference.primitive_count, self.reference.module_count
        grown_count = min(_MAX_GROWTH * count, _LARGE_COUNT)
        self.max_primitive_count = max(grown_count, _MAX_LARGE_GROWTH * count)
        self.max_module_count = max(
            round(_MODULE_MARGIN * module_count * self.max_primitive_count / count),
            _INTERPRETED_MODULES_PER_PRIMITIVE * count if parent.settings["interpretation"] else 0,
            _MIN_MODULE_LIMIT,
        )

    def sample_candidate(
        self, step_size: float
    ) -> tuple[tuple[System, PlottableGeometry], FloatArray]:
        """Return a child with its geometry, and its silhouette; or raise `EvaluationError`."""
        parent, arguments = self.parent, dict(self.parent.settings)
        self.edit_arguments(arguments, step_size)
        # Passing an unchanged setting would replace an expression of constants by its value.
        changes = {key: new for key, new in arguments.items() if new != parent.settings[key]}
        child = parent.replace(**changes, steps=parent.steps, view=None)

        with limits(modules=min(self.max_module_count, get_limits().modules)):
            step_count, geometry = self._select_step_count(child)
            points = _sample_points(geometry)
            silhouette, bounds = compute_silhouette(points), _find_bounds(points)
            self._check_density(_compute_line_density(geometry, bounds))
            child = child if step_count == parent.steps else child.replace(steps=step_count)
            return (_move_camera(child, self.reference.bounds, bounds), geometry), silhouette

    def _select_step_count(self, child: System) -> tuple[int, PlottableGeometry]:
        """Return the largest step count whose geometry is small enough, and that geometry."""
        for step_count, geometry in _iter_final_geometries(child):
            if geometry.primitive_count < self.reference.primitive_count / _MAX_SHRINKAGE:
                break
            if geometry.primitive_count <= self.max_primitive_count:
                return step_count, geometry
        raise EvaluationError("the variant has far more or far less detail than its parent")

    def _check_density(self, density: float) -> None:
        """Reject the first few curves that overdraw themselves, which a silhouette cannot show."""
        max_density = max(
            _MAX_DENSITY_RATIO * self.reference.line_density, _ALWAYS_ACCEPTED_DENSITY
        )
        if density > max_density and self.density_rejection_count < _MAX_DENSITY_REJECTIONS:
            self.density_rejection_count += 1
            raise EvaluationError(f"line density {density:.0f} exceeds {max_density:.0f}")


def find_screened_geometry(system: System, seed: int | None) -> PlottableGeometry | None:
    """Return the geometry for `seed`, if it was retained when `sample_child` created `system`."""
    matches = (geometry for start, geometry in _recent_children.copy() if start is system.start)
    return next(matches, None) if seed == _SEED else None


@lru_cache(maxsize=16)  # `_environment` is part of the key, as equal systems may differ in it
def _measure_system(system: System, _environment: object) -> _Measurements:
    system.resolve_drawing_arguments(None, _SEED)  # rejects the commands of another dialect
    word = system.run(seed=_SEED)
    if not (count := (geometry := system.compute_word_geometry(word, _SEED)).primitive_count):
        raise system.make_empty_drawing_error()
    points = _sample_points(geometry)
    silhouette, bounds = compute_silhouette(points), _find_bounds(points)
    density = _compute_line_density(geometry, bounds)
    return _Measurements(silhouette, bounds, count, len(word), density)


def _compute_line_density(geometry: PlottableGeometry, bounds: FloatArray) -> float:
    """Return the total length of the segments divided by the longest side of `bounds`."""
    stride = 1 + len(geometry.segments) // _MAX_SAMPLED_SEGMENTS
    lengths = np.linalg.norm(np.diff(geometry.segments[::stride], axis=1), axis=2)
    return float(stride * lengths.sum() / np.ptp(bounds, axis=0).max())


def _iter_final_geometries(system: System) -> Iterator[tuple[int, PlottableGeometry]]:
    """Yield the last few step counts that fit the limits, descending, each with its geometry."""
    steps, words = system.steps, {}
    with suppress(LimitError):
        if _can_derive_depth_first(system):
            # As decomposition rules, the productions take all steps in one pass.
            recursive = system.replace(
                rules=(), decomposition=system.rules, decomposition_depth=steps
            )
            word = recursive.run(1, seed=_SEED)
        else:
            for step_count, word in enumerate(system.iter_words(_SEED)):
                if step_count > max(steps // 2, steps - _FALLBACK_STEP_COUNTS):
                    words[step_count] = word
        words[steps] = word  # also of a fixed point, at which the iteration ends early
    for step_count, word in reversed(words.items()):
        with suppress(LimitError):
            yield step_count, system.compute_word_geometry(word, _SEED)


def _can_derive_depth_first(system: System) -> bool:
    """Return whether one recursive pass gives the same word as many steps, and is faster.

    That needs each module's successor to depend on that module alone.
    """
    options = ("tables", "subsystems", "decomposition", "angle_jitter", "length_jitter")
    return (
        system.steps >= _MIN_DEPTH_FIRST_STEPS
        and not (system.is_sequential or system.is_stochastic)
        and not any(system.settings[name] for name in options)
        and all(len(rule.condition.letters) == 1 for rule in system.rules)
        and not any(symbol == CUT or symbol in QUERIES for symbol, _ in system.start.alphabet)
    )


def _sample_points(geometry: PlottableGeometry) -> FloatArray:
    """Return points (n, 3) along the segments, at polygon vertices and on every organ."""
    # The fewer segments there are, the more points each gets; all get both ends.
    segments = geometry.segments[:: 1 + len(geometry.segments) // _MAX_SAMPLED_SEGMENTS]
    interior_count = _INTERIOR_POINT_BUDGET // (len(segments) + _SEGMENT_COUNT_OFFSET)
    fractions = np.linspace(0, 1, 2 + interior_count)[:, None, None]
    lines = segments[:, 0] + fractions * (segments[:, 1] - segments[:, 0])

    # Transform a few vertices of each mesh by every instance of it.
    organs = []
    for group in geometry.instances:
        vertices = group.mesh.vertices[:: 1 + len(group.mesh.vertices) // _POINTS_PER_ORGAN]
        rows = group.transforms.reshape(-1, 4)
        organs.append((vertices @ rows[:, :3].T + rows[:, 3]).reshape(-1, 3))
    return np.vstack([lines.reshape(-1, 3), geometry.vertices, *organs])


def _find_bounds(points: FloatArray) -> FloatArray:
    """Return the lower and the upper corner of the bounding box, with shape (2, 3)."""
    return np.array([[axis.min(), axis.max()] for axis in points.T]).T


def _move_camera(child: System, old_bounds: FloatArray, new_bounds: FloatArray) -> System:
    """Move a fixed camera with the bounding box, since it would crop a larger child."""
    scale = np.ptp(new_bounds, axis=0).max() / np.ptp(old_bounds, axis=0).max()
    changes: Arguments = {}
    if look_at := child.style.look_at:
        moved = new_bounds.mean(axis=0) + scale * (look_at - old_bounds.mean(axis=0))
        changes["look_at"] = [*map(round_significant, moved)]
    if distance := child.style.camera_distance:
        changes["camera_distance"] = round_significant(scale * distance)
    return child.replace(**changes)
