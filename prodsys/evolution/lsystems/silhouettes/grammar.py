"""From a model to a parametric L-system that grows from its root.

The grammar has these modules, with lengths in pixels of the picture:

- ``S(l,u,v)`` is a segment of length l whose width tapers from u to v. It thickens step by step.
- ``Root`` and ``Bud<n>`` are replaced by what grows from one node of the plant, down to the next
  buds. They delay the outer parts, so that the derivation shows the plant growing.
- ``Motif<n>(s,w)`` is replaced by a shared part, at scale s and width scale w.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from prodsys.core.arrays import BoolArray, IntArray
from prodsys.evolution.lsystems.silhouettes.model import (
    INVISIBLE,
    Nodes,
    expand_model,
    find_parents,
    find_subtree_ends,
    split_parts,
    sum_paths,
    transform_nodes,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette
from prodsys.lsystems import LSystem

MIRROR = "/(180)"
MOTIF_DIGITS = 3  # decimal places in a part of unit size

_MAX_BUD_COUNT = 160  # an L-system has at most 256 different modules
_MAX_STAGE_COUNT = 9  # of buds along a path from the root
_UPRIGHT_HEADING = 90  # degrees; the turtle's initial heading
_WIDTH_RESOLUTION = 1000  # the size of the plant over the width difference that bisects a segment
_MAX_BISECTION_DEPTH = 12
_UNKNOWN_COLOR = -1
_RING_MARGIN = 1.05  # so that rounding leaves every segment its full width at the last step

# A segment is drawn no wider than g, which grows by the constant `ring` in each step, as a stem
# does by growth rings. A tapered segment is bisected until each piece has nearly one width.
_THICKENING_RULES = ["S(l,u,v) -> S(l,u,v,2*ring)", "S(l,u,v,g) -> S(l,u,v,g+ring)"]
_THICKENING_SYMBOL_COUNT = 4  # on both sides of those rules
_INTERPRETATION = [
    "S(l,u,v) -> T(l,min(u,ring),min(v,ring))",
    "S(l,u,v,g) -> T(l,min(u,g),min(v,g))",
    "T(l,u,v) : abs(u-v) > tolerance -> T(l/2,u,(u+v)/2) T(l/2,(u+v)/2,v)",
    "T(l,u,v) -> !((u+v)/2) F(l)",
]


def format_number(value: float, digits: int) -> str:
    """Round to `digits` decimal places, without trailing zeros."""
    return f"{round(float(value), digits) + 0.0:.10g}"


class ProductionWriter:
    """Writes the successors for one part of a model as lists of modules.

    Parameters
    ----------
    part : ndarray of NODE
    digits : int
        Decimal places of lengths and widths.
    has_colors : bool
        Whether to write colour changes.
    is_scaled : bool
        Whether lengths and widths are multiplied by the parameters s and w.
    """

    def __init__(self, part: Nodes, digits: int, has_colors: bool, is_scaled: bool) -> None:
        self.part, self.digits = part, digits
        self.length_factor, self.width_factor = ("*s", "*w") if is_scaled else ("", "")
        self.parents = find_parents(part)
        self.ends = find_subtree_ends(self.parents)
        # Headings are rounded before their differences are taken, so errors do not accumulate.
        offsets = part["position"] - part["position"][self.parents]
        self.lengths, self.headings = np.abs(offsets), np.angle(offsets, deg=True).round(1)
        self.headings[0] = 0 if is_scaled else _UPRIGHT_HEADING

        self.colors = np.zeros(len(part), np.int64)
        if has_colors:  # a motif may be called in any colour, so its first drawn edge sets one
            self.colors = _track_colors(part, self.parents, _UNKNOWN_COLOR if is_scaled else 0)

    def write_successor(self, root: int, buds: Mapping[int, str]) -> list[str]:
        """Return the modules for the descendants of `root`, down to the nodes in `buds`."""
        modules: list[str] = []
        open_ends: list[int] = []  # the subtree end of each open bracket
        index = root + 1
        while index < self.ends[root]:
            # Every child but the last is a branch.
            if self.ends[index] < self.ends[self.parents[index]]:
                modules.append("[")
                open_ends.append(self.ends[index])
            modules += self._write_edge(index)
            if index in buds:
                modules.append(buds[index])
            index = self.ends[index] if index in buds else index + 1
            while open_ends and open_ends[-1] <= index:
                modules.append("]")
                open_ends.pop()
        return modules

    def write_call(self, index: int, turn: float) -> Iterator[str]:
        """Yield the modules for the call at `index`, which turns by `turn` degrees."""
        call = self.part[index]
        yield from _write_turn(turn)
        if call["mirrored"]:
            yield MIRROR
        width = format_number(call["end_radius"], self.digits + 1) + self.width_factor
        yield f"Motif{call['motif']}({self.format_length(index)},{width})"

    def write_segment(self, index: int) -> str:
        """Return the module that draws the edge at `index`."""
        radii = self.part["start_radius"][index], self.part["end_radius"][index]
        widths = (
            format_number(2 * radius, min(self.digits, 2)) + self.width_factor for radius in radii
        )
        return f"S({self.format_length(index)},{','.join(widths)})"

    def format_length(self, index: int) -> str:
        """Return the length of the edge at `index` as a module's argument."""
        return format_number(self.lengths[index], self.digits) + self.length_factor

    def _write_edge(self, index: int) -> Iterator[str]:
        """Yield the turn and then the call, or the colour change and the segment or move."""
        color, parent = self.part["color"][index], self.parents[index]
        turn = (self.headings[index] - self.headings[parent] + 180) % 360 - 180
        if self.part["motif"][index]:
            yield from self.write_call(index, turn)
            return
        yield from _write_turn(turn)
        if self.colors[index] != self.colors[parent]:
            yield f"'({color})"
        yield f"f({self.format_length(index)})" if color == INVISIBLE else self.write_segment(index)


def _track_colors(part: Nodes, parents: IntArray, initial_color: int) -> IntArray:
    """Return the turtle's colour after each edge, which moves and calls leave unchanged."""
    colors = part["color"].copy()
    colors[0] = initial_color
    for index in np.flatnonzero((part["color"] == INVISIBLE) | (part["motif"] > 0)):
        colors[index] = colors[parents[index]]
    return colors


def _write_turn(angle: float) -> list[str]:
    """Return the module that turns left by `angle` degrees, unless that rounds to 0."""
    sign = "+" if angle > 0 else "-"
    return [f"{sign}({format_number(abs(angle), 1)})"] if round(angle, 1) else []


def _choose_digits(side: float) -> int:
    """Return the decimal places that resolve about a thousandth of `side`."""
    return max(3 - int(math.log10(side)), 0)


def write_productions(nodes: Nodes, silhouette: Silhouette) -> dict[str, list[str]]:
    """Return the successor of each predecessor, in pixels of the picture. The axiom comes first."""
    plant, *motifs = split_parts(nodes)
    plant = transform_nodes(plant, silhouette.pixel_size, 0, silhouette.pixel_size)
    bud_indices = np.flatnonzero(_select_buds(nodes)).tolist()
    buds = {index: f"Bud{number}" for number, index in enumerate(bud_indices, 1)}
    has_colors, digits = len(silhouette.palette) > 1, _choose_digits(max(silhouette.shape))
    writer = ProductionWriter(plant, digits, has_colors, is_scaled=False)
    productions = {"Root": writer.write_successor(0, buds)}
    for index, name in buds.items():
        productions[name] = writer.write_successor(index, buds)
    for number, motif in enumerate(motifs, 1):
        writer = ProductionWriter(motif, MOTIF_DIGITS, has_colors, is_scaled=True)
        productions[f"Motif{number}(s,w)"] = writer.write_successor(0, {})
    return productions


def count_symbols(successors: Iterable[list[str]]) -> int:
    """Return the number of modules in the axiom and on both sides of all rules."""
    return 1 + _THICKENING_SYMBOL_COUNT + sum(1 + len(modules) for modules in successors)


def build_system(nodes: Nodes, silhouette: Silhouette) -> LSystem:
    """Return the L-system whose default render is the model in the picture's frame."""
    productions = write_productions(nodes, silhouette)
    steps, ring = _schedule_growth(nodes)
    root = silhouette.origin + silhouette.pixel_size * nodes["position"][0]
    height, width = silhouette.shape
    left, bottom = round(-root.real, 2), round(-root.imag, 2)
    return assemble_system(
        [f"{name} -> {' '.join(modules)}" for name, modules in productions.items()],
        ring=silhouette.pixel_size * ring,
        side=max(height, width),
        modules=[name.partition("(")[0] for name in productions],
        width_unit=1,
        palette=silhouette.palette.tolist(),
        background=silhouette.background,
        steps=steps,
        view=(left, bottom, round(left + width, 2), round(bottom + height, 2)),
    )


def assemble_system(rules: list[str], ring: float, side: float, **settings: Any) -> LSystem:
    """Return the system of `rules` and of the rules that thicken and draw segments.

    `ring` is the width that a segment gains per step, `side` the size of the plant, and `settings`
    are passed to `LSystem`.
    """
    constants = {
        "ring": float(f"{_RING_MARGIN * ring:.3g}"),
        "tolerance": float(f"{side / _WIDTH_RESOLUTION:.2g}"),
    }
    return LSystem(
        "Root",
        [*rules, *_THICKENING_RULES],
        constants=settings.pop("constants", {}) | constants,
        interpretation=_INTERPRETATION,
        interpretation_depth=_MAX_BISECTION_DEPTH,
        **settings,
    )


def _select_buds(nodes: Nodes) -> BoolArray:
    """Return which nodes of the plant are buds.

    The path length from the root is divided into equal stages, and a bud is a node in a later stage
    than its parent. If there are too many, those with the most descendants are kept.
    """
    plant = split_parts(nodes)[0]
    parents = find_parents(plant)
    distances = sum_paths(np.abs(plant["position"] - plant["position"][parents]), parents)
    stage_count = min(math.isqrt(len(plant)) + 1, _MAX_STAGE_COUNT)
    stages = (stage_count * distances / max(distances.max(), 1e-9)).astype(np.int64)
    descendant_counts = find_subtree_ends(parents) - np.arange(len(plant)) - 1
    is_bud = (stages > stages[parents]) & (descendant_counts > 1)
    if is_bud.sum() >= _MAX_BUD_COUNT:
        is_bud &= descendant_counts > np.sort(descendant_counts[is_bud])[-_MAX_BUD_COUNT]
    return np.asarray(is_bud)


def _schedule_growth(nodes: Nodes) -> tuple[int, float]:
    """Return the step count, and the least width gain per step that completes every segment."""
    is_nonterminal = nodes["motif"] > 0
    is_nonterminal[np.flatnonzero(_select_buds(nodes))] = True
    segments = expand_model(nodes)
    parents = segments["parent"].copy()
    # Each bud or call among a segment's ancestors delays its first step by one.
    delays = is_nonterminal[segments["node"]].astype(float)
    first_steps = 1 + sum_paths(delays, parents)[parents]
    steps = int(first_steps.max()) + 1
    widths = 2 * np.maximum(segments["start_radius"], segments["end_radius"])
    return steps, float((widths / (steps - first_steps + 1)).max())
