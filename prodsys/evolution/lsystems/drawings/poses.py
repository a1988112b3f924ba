"""Grammars that are placed on a picture, and the fitting of their poses.

A grammar is a string of `genes`, in the format of that module. Points are complex, in pixels.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ByteArray, ComplexArray, FloatArray, IntArray
from prodsys.core.numerics import solve_damped_least_squares
from prodsys.evolution.lsystems.drawings import placement
from prodsys.evolution.lsystems.drawings.centerlines import Centerlines
from prodsys.evolution.lsystems.drawings.expansion import (
    compute_sample_fractions,
    encode_genes,
    locate_occurrences,
    locate_points,
)
from prodsys.evolution.lsystems.drawings.genes import APEX_SYMBOLS, has_unit_axiom, reverse_curve
from prodsys.evolution.lsystems.drawings.placement import Fields, Pose
from prodsys.evolution.lsystems.drawings.roots import Root

GENE_COST = 0.0004  # the coverage that a symbol must add to be kept
HEADING_COLUMN, ANGLE_COLUMN = 3, 4  # of the Jacobian from `placement.linearize_distances`

_MAX_ITERATIONS = 8
_DAMPING = np.array([0.1, 0.1, 1000, 1000, 1000])  # the last three move far points by many pixels
_RELATIVE_DAMPING = 1e-3
_MAX_SQUARED_RESIDUAL = 9  # square pixels; an outlier counts no more in the error
_CONVERGED_SHIFT = 20  # pixels, divided by the sample count
_ANGLE_INCREMENT = 1e-7  # radians, for a finite difference
_MEDIAN_SAMPLE_COUNT = 31
_END_FRACTIONS = np.array([0, 1 - 1e-9])  # of a drawing's length; both lie on a segment
_MIN_APEX_STEPS = 3  # of the copy that `extract_apex_copy` returns


class PosedGrammar(NamedTuple):
    """A grammar placed on a picture."""

    genes: str
    pose: Pose
    coverage: float  # the fraction of the lines drawn, beyond chance; or `placement.REJECTED`

    @property
    def fitness(self) -> float:
        """The coverage less the cost of the symbols."""
        return self.coverage - GENE_COST * len(self.genes)


def select_fittest(*grammars: PosedGrammar) -> PosedGrammar:
    """Return the first of the grammars with the highest fitness."""
    return max(grammars, key=lambda grammar: grammar.fitness)


def select_best_grammar(grammars: Sequence[str], pose: Pose, fields: Fields) -> PosedGrammar:
    """Evaluate each of `grammars`, which are strings of genes, in `pose`; return the fittest."""
    codes, bounds = _pack_genes(grammars)
    coverages = placement.measure_coverages(codes, bounds, pose, fields)
    index = int((coverages - GENE_COST * np.diff(bounds)).argmax())
    return PosedGrammar(grammars[index], pose, float(coverages[index]))


def scan_poses(
    seeds: Sequence[tuple[str, int]], angles: FloatArray, root: Root, centerlines: Centerlines
) -> PosedGrammar:
    """Return the best of `seeds` (genes and steps) at `root`, over `angles` and all scales."""
    codes, bounds = _pack_genes([seed_genes for seed_genes, _ in seeds])
    step_counts = np.array([steps for _, steps in seeds], np.int64)
    headings = (root.heading - root.tolerance, root.heading + root.tolerance)
    anchors = centerlines.get_anchors(root.position)
    coverage, index, angle, stride = placement.scan_poses(
        codes, bounds, step_counts, angles, root.position, headings, anchors, centerlines.fields
    )
    best_genes, steps = seeds[index]
    return PosedGrammar(best_genes, Pose(steps, angle, root.position, stride), coverage)


def sample_points(genes: str, steps: int, angle: float, count: int) -> ComplexArray:
    """Return `count` evenly spread points of a drawing with a stride of 1; none if it is empty."""
    points, _ = locate_points(encode_genes(genes), steps, angle, compute_sample_fractions(count))
    return np.asarray(points)


def _linearize_pose(
    genes: str, pose: Pose, fractions: FloatArray, fields: Fields
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return `placement.linearize_distances` for the points at `fractions` of the drawing."""
    codes = encode_genes(genes)
    points, headings = locate_points(codes, pose.steps, pose.angle, fractions) * pose.stride
    perturbed, _ = locate_points(codes, pose.steps, pose.angle + _ANGLE_INCREMENT, fractions)
    derivatives = (perturbed * pose.stride - points) / _ANGLE_INCREMENT
    return placement.linearize_distances(pose.root, points, headings, derivatives, fields.nearest)


def fit_pose(
    genes: str,
    pose: Pose,
    fields: Fields,
    sample_count: int = 128,
    fixed_columns: Sequence[int] = (),
) -> tuple[Pose, float]:
    """Refine `pose` by iterative closest point; return it and the mean squared residual."""
    error, fractions = math.inf, compute_sample_fractions(sample_count)
    for _ in range(_MAX_ITERATIONS):
        jacobian, residuals, weights = _linearize_pose(genes, pose, fractions, fields)
        if not len(residuals):
            break
        error = float(np.minimum(residuals**2, _MAX_SQUARED_RESIDUAL).mean())
        jacobian[:, fixed_columns] = 0
        step = solve_damped_least_squares(jacobian, residuals, weights, _DAMPING, _RELATIVE_DAMPING)
        x, y, log_scale, rotation, angle = step.tolist()
        stride = pose.stride * cmath.exp(complex(log_scale, rotation))
        pose = Pose(pose.steps, pose.angle + angle, pose.root + complex(x, y), stride)
        if np.abs(jacobian @ step).max() < _CONVERGED_SHIFT / sample_count:
            break
    return pose, error


def align_grammar(genes: str, pose: Pose, fields: Fields) -> PosedGrammar:
    """Return `genes` in the pose near `pose` that fits the lines best."""
    return select_best_grammar([genes], fit_pose(genes, pose, fields)[0], fields)


def locate_ends(grammar: PosedGrammar) -> list[tuple[complex, complex]]:
    """Return the two ends of an unbranched drawing, and the direction into it from each."""
    steps, angle, root, stride = grammar.pose
    states = locate_points(encode_genes(grammar.genes), steps, angle, _END_FRACTIONS)
    points, headings = states * stride
    headings[1:] *= -1
    return list(zip((root + points).tolist(), headings.tolist(), strict=True))


def reverse_grammar(grammar: PosedGrammar, fields: Fields) -> PosedGrammar:
    """Return the same unbranched drawing, drawn from its other end."""
    genes = reverse_curve(grammar.genes)
    unit_pose = grammar.pose._replace(root=0j, stride=1 + 0j)
    root, heading = locate_ends(grammar)[1]
    _, unit_heading = locate_ends(PosedGrammar(genes, unit_pose, 0))[0]
    stride = heading / unit_heading
    return select_best_grammar([genes], grammar.pose._replace(root=root, stride=stride), fields)


def extract_apex_copy(grammar: PosedGrammar) -> PosedGrammar:
    """Return the copy of the first apex in the axiom's successor, or `grammar` if there is none."""
    genes = grammar.genes
    steps, angle, root, stride = grammar.pose
    if has_unit_axiom(genes) and steps > _MIN_APEX_STEPS:
        for predecessor, symbol, position, heading in locate_occurrences(genes, steps - 1, angle):
            if predecessor == genes[0] and symbol in APEX_SYMBOLS:
                pose = Pose(steps - 1, angle, root + stride * position, stride * heading)
                return PosedGrammar(symbol + genes[1:], pose, 0)
    return grammar


def measure_median_distance(genes: str, pose: Pose, fields: Fields) -> float:
    """Return the median distance, in pixels, from the drawing to the lines."""
    fractions = compute_sample_fractions(_MEDIAN_SAMPLE_COUNT)
    _, residuals, _ = _linearize_pose(genes, pose, fractions, fields)
    return float(np.median(np.abs(residuals))) if len(residuals) else math.inf


def _pack_genes(grammars: Sequence[str]) -> tuple[ByteArray, IntArray]:
    """Return the concatenated codes of `grammars`, and the indices that delimit them."""
    code_counts = [len(genes) + 1 for genes in grammars]
    return encode_genes("|".join(grammars)), np.cumsum([0, *code_counts], dtype=np.int64)
