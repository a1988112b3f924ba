"""Decomposition of traced plants into interchangeable shoots, and the stochastic grammar of them.

The *level* of a subtree is the logarithm of its total length. A *shoot* is the start of a subtree,
up to the forks at which subtrees of a lower level begin; it has a *call* for each of those. Its
*reach* is the distance from its start to the farthest point of the whole subtree.

Shoots of one level, role and colour form a class, and are the alternative successors of one module.
A module calls only lower levels, so derivation ends.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import IntArray
from prodsys.evolution.lsystems.silhouettes.grammar import (
    MIRROR,
    MOTIF_DIGITS,
    ProductionWriter,
    format_number,
)
from prodsys.evolution.lsystems.silhouettes.model import (
    Nodes,
    create_part,
    expand_model,
    find_parents,
    find_subtree_ends,
    measure_areas,
    measure_lengths,
    sum_subtrees,
    transform_nodes,
)

_LEVEL_RATIO = 2.2  # between the total lengths of consecutive levels
_MIN_SHOOT_LENGTH = 0.08  # of level 0, as a fraction of the plant's size; it is not divided further
_MIN_LENGTH_RATIO = 0.1  # to that length; all shorter subtrees share the lowest level
_MAX_TYPICAL_TURN = 60  # degrees
_TURN_MARGIN = 20  # degrees above a class's median turn, up to which a larger turn is typical too


class ShootClass(NamedTuple):
    """What the shoots that can replace each other have in common."""

    level: int  # shoots of level 0 or below call no others
    is_lateral: bool  # or else it continues an axis
    color: int


class Call(NamedTuple):
    """A reference to a class of shoots. Its sizes are absolute, so they do not drift by level."""

    shoot_class: ShootClass
    reach: float
    radius: float  # the mean over the shoot's edges


class Shoot(NamedTuple):
    """One alternative successor."""

    part: Nodes  # with unit reach and unit mean radius, heading along the real axis
    calls: tuple[Call, ...]  # a node of `part` whose `motif` is k stands for call k - 1
    density: float  # the subtree's total length over its reach
    max_radius: float


class _Decomposer:
    """Splits one plant, a model without motifs.

    Attributes
    ----------
    total_lengths, levels : ndarray of shape (nodes,)
        The drawn length and the level of each node's subtree.
    is_lateral : ndarray of bool, shape (nodes,)
        Whether the node starts a side branch, which is any child but the last.
    shoots : list of (ShootClass, Shoot)
        The shoots extracted so far.
    """

    def __init__(self, plant: Nodes, side: float) -> None:
        self.plant, self.parents = plant, find_parents(plant)
        self.ends = find_subtree_ends(self.parents)
        self.origins = plant["position"][self.parents]
        self.is_lateral = self.ends < self.ends[self.parents]
        segments = expand_model(plant)
        self.lengths, self.areas = measure_lengths(segments), measure_areas(segments)
        self.total_lengths = sum_subtrees(self.lengths, self.parents)
        mean_width = self.areas.sum() / self.lengths.sum()
        self.min_length = max(_MIN_SHOOT_LENGTH * side, 2 * mean_width)
        ratios = np.maximum(self.total_lengths / self.min_length, _MIN_LENGTH_RATIO)
        self.levels = np.floor(np.log(ratios) / math.log(_LEVEL_RATIO)).astype(np.int64)
        self.shoots: list[tuple[ShootClass, Shoot]] = []

    def extract_root(self) -> Shoot:
        """Return the plant's base, and collect every shoot above it in `shoots`."""
        children = np.flatnonzero((self.plant["depth"] == 1) & (self.total_lengths > 0)).tolist()
        nodes, calls = self._replace_children(children, heading=1j, is_mirrored=False)
        part = transform_nodes(nodes[[0, *children]], 1, -self.origins[0], 1)
        return Shoot(part, calls, density=1, max_radius=0)

    def _replace_children(
        self, children: list[int], heading: complex, is_mirrored: bool
    ) -> tuple[Nodes, tuple[Call, ...]]:
        """Extract the shoots at `children`; return the plant with calls there, and those calls.

        `heading` and `is_mirrored` are those of the shoot that bears them.
        """
        nodes, calls = self.plant.copy(), []
        for child in children:
            edges, grandchildren = self._find_section(child)
            child_heading = self._measure_heading(child, edges)
            # Right-hand branches are stored as their mirror images, so all curve the same way.
            is_right_hand = (child_heading / heading).imag < 0
            is_child_mirrored = is_right_hand if self.is_lateral[child] else is_mirrored
            calls.append(
                self._extract_shoot(edges, grandchildren, child_heading, is_child_mirrored)
            )
            nodes["position"][child] = self.origins[child] + child_heading
            nodes["motif"][child], nodes["mirrored"][child] = len(calls), is_child_mirrored
        return nodes, tuple(calls)

    def _extract_shoot(
        self, edges: IntArray, children: list[int], heading: complex, is_mirrored: bool
    ) -> Call:
        """Collect the shoot that `_find_section` gave, and its descendants; return a call to it."""
        start = edges[0]
        origin, subtree = self.origins[start], self.plant[start : self.ends[start]]
        reach = max(float(np.abs(subtree["position"] - origin).max()), 1e-6)
        radius = self.areas[edges].sum() / (2 * self.lengths[edges].sum() + 1e-9) or 1.0

        # Normalize to unit reach and radius along the real axis.
        nodes, calls = self._replace_children(children, heading, is_mirrored)
        axis = reach * heading
        body = transform_nodes(
            nodes[sorted([*edges, *children])], 1 / axis, -origin / axis, 1 / radius
        )
        part = create_part(transform_nodes(body, 1, 0, 1, is_mirrored))

        # Classify the shoot; its colour is the one with the largest area.
        color = np.bincount(self.plant["color"][edges].clip(0), self.areas[edges]).argmax()
        shoot_class = ShootClass(int(self.levels[start]), bool(self.is_lateral[start]), int(color))
        max_radius = max(self.plant[name][edges].max() for name in ("start_radius", "end_radius"))
        density = self.total_lengths[start] / reach
        self.shoots.append((shoot_class, Shoot(part, calls, density, max_radius)))
        return Call(shoot_class, reach, radius)

    def _measure_heading(self, start: int, edges: IntArray) -> complex:
        """Return the unit direction to the end of a branch, or the initial one of an axis."""
        main_axis = edges[self.ends[edges] == self.ends[start]]  # the chain of last children
        offsets = self.plant["position"][main_axis] - self.origins[start]
        distance = np.inf if self.is_lateral[start] else self.min_length / 2
        is_distant = np.abs(offsets) >= min(distance, np.abs(offsets).max())
        return cmath.exp(1j * np.angle(offsets[is_distant.argmax()]))

    def _find_section(self, start: int) -> tuple[IntArray, list[int]]:
        """Return the edges of the shoot at `start`, and the first edges of the shoots on it."""
        edges, children, index = [], [], start
        while index < self.ends[start]:
            parent = self.parents[index]
            # A child shoot starts at a fork, has a lower level and draws something.
            follows_fork = self.is_lateral[index] or index > parent + 1
            is_lower = max(self.levels[index], 0) < self.levels[start]
            if is_lower and follows_fork and self.total_lengths[index]:
                children.append(index)
                index = self.ends[index]
            else:
                edges.append(index)
                index += 1
        return np.array(edges), children


def extract_shoots(
    plants: Iterable[Nodes], side: float
) -> tuple[list[Shoot], dict[ShootClass, list[Shoot]]]:
    """Return the base of each plant, and the shoots of each class in order of density.

    `plants` are models without motifs, all scaled to the size `side`.
    """
    roots, classes = [], defaultdict(list)
    for plant in plants:
        decomposer = _Decomposer(plant, side)
        roots.append(decomposer.extract_root())
        for shoot_class, shoot in decomposer.shoots:
            classes[shoot_class].append(shoot)
    return roots, {key: _select_typical(classes[key]) for key in sorted(classes, reverse=True)}


def _select_typical(shoots: list[Shoot]) -> list[Shoot]:
    """Drop shoots with unusually sharp turns, which come from crossing branches; sort the rest."""
    max_turns = [_measure_max_turn(shoot.part) for shoot in shoots]
    limit = max(_MAX_TYPICAL_TURN, float(np.median(max_turns)) + _TURN_MARGIN)
    typical = (shoot for shoot, turn in zip(shoots, max_turns, strict=True) if turn <= limit)
    return sorted(typical, key=lambda shoot: shoot.density)


def _measure_max_turn(part: Nodes) -> float:
    """Return the largest angle, in degrees, between an edge and its parent."""
    parents = find_parents(part)
    offsets = part["position"] - part["position"][parents]
    offsets[0] = 1  # the initial heading
    return float(np.abs(np.angle(offsets * offsets[parents].conj(), deg=True)).max())


class ShootWriter(ProductionWriter):
    """Writes a shoot, whose calls turn through the stochastic module ``Turn``.

    `names` has the module of each class. Without `has_widths`, segments are plain ``F`` modules.
    """

    def __init__(
        self,
        shoot: Shoot,
        names: Mapping[ShootClass, str],
        is_root: bool,
        has_colors: bool,
        has_widths: bool,
    ) -> None:
        super().__init__(shoot.part, MOTIF_DIGITS, has_colors, is_scaled=not is_root)
        self.calls, self.names, self.has_widths = shoot.calls, names, has_widths
        self.turn_module = "+" if is_root else "Turn"

    def write_call(self, index: int, turn: float) -> Iterator[str]:
        call = self.calls[self.part["motif"][index] - 1]
        yield f"{self.turn_module}({format_number(turn, 0)})"
        if self.part["mirrored"][index]:
            yield MIRROR
        scale = f"{format_number(call.reach, 1)}*nran(1,jitter/50)"
        width = f",{format_number(call.radius, 1)}" if self.has_widths else ""
        yield f"{self.names[call.shoot_class]}({scale}{width})"

    def write_segment(self, index: int) -> str:
        if self.has_widths:
            return super().write_segment(index)
        return f"F({self.format_length(index)})"
