"""Morphological traits of a plant, measured on its turtle's segments."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.errors import EvaluationError, ProdsysError, make_unknown_name_error
from prodsys.core.systems import System
from prodsys.evolution.targets.base import Target
from prodsys.lsystems import LSystem

# Resolutions are in voxels per radius: the distance from the root to the farthest point.
_SYMMETRY_RESOLUTION = 20
_LEAF_RESOLUTION = 40
_SUN_ANGLES = np.radians([-60, -30, 0, 30, 60])  # from the zenith, in the picture plane
_ENDPOINT_RESOLUTION = 1009  # voxels per turtle step; a prime, so that no round length is a tie
_UNDERGROUND_EXPONENT = 8
_HASH_MULTIPLIERS = np.array([1, 0x9E3779B97F4A7C1, 0x5851F42D4C957F2D])


class Trait(Target):
    """One measure of an L-system's plant."""

    def __init__(self) -> None:
        self.objective_names = (type(self).__name__.lower(),)

    @abstractmethod
    def _measure(self, segments: FloatArray) -> float:
        """Return the trait of segments of shape (n, 2, 3)."""

    def __call__(self, system: System[Any, Any, Any]) -> float:
        return self._measure(_extract_segments(system))

    def compute_fingerprint(self) -> str:
        return self.objective_names[0]


class Height(Trait):
    """The height of the plant above its root, in turtle steps."""

    def _measure(self, segments: FloatArray) -> float:
        return round(float(segments[..., 1].max()), 6)


class Symmetry(Trait):
    """Bilateral symmetry: the fraction of the plant that its left-right mirror image covers."""

    max_score = 1.0

    def _measure(self, segments: FloatArray) -> float:
        segments = _scale_to_radius(segments, _SYMMETRY_RESOLUTION)
        points = np.concatenate([segments[:, 0], segments[:, 1], segments.mean(axis=1)])
        voxels = np.unique(_hash_voxels(points))
        return float(np.isin(voxels, _hash_voxels(points * [-1, 1, 1])).mean())


class Light(Trait):
    """Light interception over a day.

    Each tip bears a leaf, a fortieth of the plant's radius wide, which shades those behind it.
    Irradiance rises linearly from 0 at the ground, as among neighbours, to 1 at a height of one
    radius. The radius is the distance from the root to the farthest point.
    """

    def _measure(self, segments: FloatArray) -> float:
        starts, ends = _hash_endpoints(segments)
        # A tip is an end at which no segment starts. The leaves are sorted highest first.
        leaves = _scale_to_radius(segments, _LEAF_RESOLUTION)[~np.isin(ends, starts), 1]
        x, y, z = leaves[np.argsort(-leaves[:, 1])].T
        intercepted = 0.0
        for angle in _SUN_ANGLES:
            # Project along the sun's direction; the first leaf in each voxel is the lit one.
            rays = np.column_stack([x * math.cos(angle) - y * math.sin(angle), 0 * y, z])
            _, highest_on_ray = np.unique(_hash_voxels(rays), return_index=True)
            intercepted += y[highest_on_ray].clip(0).sum()
        light = _compute_above_ground_factor(segments) * intercepted
        return round(light / _LEAF_RESOLUTION / len(_SUN_ANGLES), 6)


class Stability(Trait):
    """The elevation of the centre of mass from the root: 1 if vertical, 0 if level or below."""

    max_score = 1.0

    def _measure(self, segments: FloatArray) -> float:
        lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
        x, y, z = (lengths @ segments.mean(axis=1) / lengths.sum()).round(6)
        return round(max(0, math.atan2(y, math.hypot(x, z)) / (math.pi / 2)), 6)


class Branching(Trait):
    """The number of branch points. Those within a fortieth of the plant's radius count as one."""

    def _measure(self, segments: FloatArray) -> float:
        starts, ends = _hash_endpoints(segments)
        # An overdrawn segment counts once; a branch point starts two distinct segments.
        _, distinct = np.unique(starts * 31 + ends, return_index=True)
        _, first, degrees = np.unique(starts[distinct], return_index=True, return_counts=True)
        points = _scale_to_radius(segments, _LEAF_RESOLUTION)[distinct[first[degrees > 1]], 0]
        return _compute_above_ground_factor(segments) * len(np.unique(_hash_voxels(points)))


_TRAIT_CLASSES = {
    trait.__name__.lower(): trait for trait in (Height, Symmetry, Light, Stability, Branching)
}


class Traits(Target):
    """Several traits as separate objectives.

    Parameters
    ----------
    *traits : str or trait
        Any of "height", "symmetry", "light", "stability" and "branching". By default all five.

    Raises
    ------
    ProdsysError
        If a name is unknown.

    Examples
    --------
    >>> Traits("height", "branching")(LSystem("F[+F]F", angle=30))
    (2.0, 1.0)
    """

    def __init__(self, *traits: str | Trait) -> None:
        self.traits = [_resolve_trait(trait) for trait in traits or _TRAIT_CLASSES]
        self.objective_names = tuple(trait.objective_names[0] for trait in self.traits)

    def __call__(self, system: System[Any, Any, Any]) -> tuple[float, ...]:
        segments = _extract_segments(system)
        return tuple(trait._measure(segments) for trait in self.traits)

    def compute_fingerprint(self) -> str:
        return ", ".join(self.objective_names)


def _resolve_trait(trait: object) -> Trait:
    if isinstance(trait, Trait):
        return trait
    name = str(getattr(trait, "__name__", trait)).strip().lower()
    if name not in _TRAIT_CLASSES:
        raise make_unknown_name_error("trait", name, _TRAIT_CLASSES)
    return _TRAIT_CLASSES[name]()


def _extract_segments(system: System[Any, Any, Any]) -> FloatArray:
    """Return the segments of nonzero length, with shape (n, 2, 3)."""
    if not isinstance(system, LSystem):
        raise ProdsysError(f"plant traits need an L-system, got a system of kind {system.kind}")
    all_segments = system.geometry().segments
    segments: FloatArray = all_segments[(all_segments[:, 0] != all_segments[:, 1]).any(axis=1)]
    if not len(segments):
        raise system.make_empty_drawing_error()
    if np.abs(segments).max() > 1e12:
        raise EvaluationError("the plant is too large to measure: a coordinate exceeds 1e12")
    return segments


def _compute_above_ground_factor(segments: FloatArray) -> float:
    """Return a steep penalty on growth below the root, without which spherical tangles win."""
    return float(np.mean(segments[:, 1, 1] > -1e-6) ** _UNDERGROUND_EXPONENT)


def _scale_to_radius(segments: FloatArray, radius: float) -> FloatArray:
    return np.asarray(segments * (radius / math.sqrt((segments**2).sum(axis=2).max())))


def _hash_voxels(points: FloatArray) -> IntArray:
    """Return a hash of the unit voxel of each point; collisions are negligible."""
    return np.asarray(np.rint(points.round(6)).astype(np.int64) @ _HASH_MULTIPLIERS)


def _hash_endpoints(segments: FloatArray) -> tuple[IntArray, IntArray]:
    """Return hashes of the segments' starts and ends, equal where they coincide."""
    scaled = segments * _ENDPOINT_RESOLUTION
    return _hash_voxels(scaled[:, 0]), _hash_voxels(scaled[:, 1])
