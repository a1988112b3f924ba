"""Initialization, mutation and crossover of grammars that are placed on a picture.

A new grammar is either grown from a random seed at a root, which suits a plant, or read along the
lines, which suits a curve. The picture's tips and its likeliest root tell which to try more often.
"""

import cmath
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.evolution.lsystems.drawings import mutations
from prodsys.evolution.lsystems.drawings.centerlines import CANDIDATE_ANGLES, Centerlines
from prodsys.evolution.lsystems.drawings.curves import CurveReader
from prodsys.evolution.lsystems.drawings.genes import normalize_genes
from prodsys.evolution.lsystems.drawings.greedy_search import extend_grammar, grow_grammar
from prodsys.evolution.lsystems.drawings.neighborhoods import list_sites
from prodsys.evolution.lsystems.drawings.poses import (
    PosedGrammar,
    reverse_grammar,
    scan_poses,
    select_best_grammar,
    select_fittest,
)
from prodsys.evolution.lsystems.drawings.roots import Root, find_roots
from prodsys.evolution.lsystems.drawings.seeds import create_seed
from prodsys.evolution.lsystems.grammar_edits import choose_weighted, find_branches
from prodsys.evolution.lsystems.reference import Reference

Mutation = Callable[[PosedGrammar, Generator], PosedGrammar | None]

MIN_MATCH_COVERAGE = 0.4  # a grammar with less does not draw the whole picture

# The probability of reading along the lines.
_MAX_CURVE_TIP_COUNT = 4  # a picture with more is probably a plant
_CURVE_PROBABILITY = 0.9
_STEM_CURVE_PROBABILITY = 0.06  # in a plant with a long stem
_DEFAULT_CURVE_PROBABILITY = 0.45

# Tolerances of a root's heading, in radians. The longer the line from a root, the smaller it is.
_STEM_TOLERANCE = 0.02  # below it, the line is a long stem
_STUB_TOLERANCE = 0.06  # above it, the line is too short to trust
_UPRIGHT_TOLERANCE = 0.01  # of a stub that is assumed to be upright
_WIDE_TOLERANCE = 0.6  # of a stub whose heading is searched for
_FITTED_TOLERANCE = 0.006  # of a grammar's pose
_FULL_SCAN_TOLERANCE = 0.05  # a root with a wider one costs more per seed, so it gets fewer seeds

_ANGLE_SAMPLE_SIZE = 10
_SEED_COUNT, _MIN_SEED_COUNT = 80, 4
_RESEED_COUNT = 300
_RESEED_ANGLE_FACTORS = {1: 4, 0.5: 1}  # with their frequencies
_RESEED_ANGLE_OFFSETS = np.radians([-0.5, 0, 0.5])

_MUTATION_ATTEMPTS = 3
_MIN_RESTART_PROBABILITY = 0.25  # that a mutation returns a new grammar
_CURVE_RESTART_FACTOR = 0.4  # times the probability of reading along the lines, added to that
_UNBRANCHED_PROBABILITY = 0.8  # that the refinement of a curve tries no branches


class DrawingOperators:
    """The variation operators for one picture.

    Parameters
    ----------
    reference : Reference
        The picture.
    reads_curves : bool, default True
        Whether new grammars may be read along the lines, besides being grown from seeds.
    """

    def __init__(self, reference: Reference, reads_curves: bool = True) -> None:
        self.centerlines = Centerlines(reference)
        self.fields = self.centerlines.fields
        self.roots, self._root_probabilities = find_roots(self.centerlines)
        self._curve_reader = CurveReader(self.centerlines)
        self._is_curve = len(self.centerlines.tips) <= _MAX_CURVE_TIP_COUNT
        self._has_stem = not self._is_curve and self.roots[0].tolerance < _STEM_TOLERANCE
        if not reads_curves:
            self._curve_probability = 0.0
        elif self._is_curve:
            self._curve_probability = _CURVE_PROBABILITY
        elif self._has_stem:
            self._curve_probability = _STEM_CURVE_PROBABILITY
        else:
            self._curve_probability = _DEFAULT_CURVE_PROBABILITY

    def create_grammar(self, rng: Generator) -> PosedGrammar:
        """Return a grammar for the first generation."""
        # Reading is slow to set up and to compile, so it waits until seeds have failed on a plant.
        return self._restart(0 if self._has_stem else self._curve_probability, rng)

    def refine(self, grammar: PosedGrammar, rng: Generator) -> PosedGrammar:
        """Return the local optimum that greedy search reaches from `grammar`."""
        if "[" in grammar.genes or grammar.coverage <= 0:
            grammar = grow_grammar(grammar, self.fields)
        elif self._is_curve and rng.random() < _UNBRANCHED_PROBABILITY:
            grammar = extend_grammar(grammar, self.fields)
        else:  # a trunk does not tell at which end its root is
            trunks = (grammar, reverse_grammar(grammar, self.fields))
            grammar = select_fittest(*(grow_grammar(trunk, self.fields) for trunk in trunks))
        genes, angle = normalize_genes(grammar.genes, grammar.pose.angle)
        if "+" not in genes and "-" not in genes:
            angle = 0.0
        return select_best_grammar([genes], grammar.pose._replace(angle=angle), self.fields)

    def mutate(self, grammar: PosedGrammar, rng: Generator, is_exact: bool = False) -> PosedGrammar:
        """Apply a random mutation, or create a new grammar.

        If `grammar` already draws the picture, as `is_exact` says, only a shorter one is better.
        """
        is_branched = "[" in grammar.genes
        is_matching_plant = is_branched and grammar.coverage > MIN_MATCH_COVERAGE
        curve_probability = 0 if self._has_stem and is_matching_plant else self._curve_probability
        weights: dict[Mutation, float] = {
            partial(mutations.prune_branches, fields=self.fields): 3,
            partial(mutations.replace_trunk_end, fields=self.fields): 3,
            self._reseed: 5,
            self._reread_curve: 0 if is_branched else 40 * curve_probability,
        }
        if not is_exact:  # these lengthen the grammar
            weights[partial(mutations.duplicate_rule, fields=self.fields)] = 3
            weights[partial(mutations.add_apex, fields=self.fields)] = 2
            weights[partial(mutations.subdivide_units, fields=self.fields)] = 2
        if rng.random() > _MIN_RESTART_PROBABILITY + _CURVE_RESTART_FACTOR * curve_probability:
            for _ in range(_MUTATION_ATTEMPTS):
                if mutant := choose_weighted(weights, rng)(grammar, rng):
                    return mutant
        return self._restart(curve_probability, rng)

    def mate(self, grammar: PosedGrammar, other: PosedGrammar) -> PosedGrammar | None:
        """Insert the branch of `other` that fits best at the best site, if that is a gain."""
        branches = [other.genes[start:stop] for start, stop in find_branches(other.genes)]
        sites = list_sites(grammar.genes)
        children = [site.before + branch + site.after for branch in branches for site in sites]
        child = mutations.select_child(children, grammar, self.fields)
        return child if child and child.fitness > grammar.fitness else None

    def _restart(self, curve_probability: float, rng: Generator) -> PosedGrammar:
        """Return a grammar read along the lines, or the best of some random seeds at a root."""
        if rng.random() < curve_probability and (grammar := self._curve_reader.read_grammar(rng)):
            return grammar
        probabilities = self.centerlines.angle_probabilities
        angles = rng.choice(CANDIDATE_ANGLES, _ANGLE_SAMPLE_SIZE, replace=False, p=probabilities)
        return self._scan_seeds(_SEED_COUNT, angles, self._choose_root(rng), rng)

    def _choose_root(self, rng: Generator) -> Root:
        root = self.roots[rng.choice(len(self.roots), p=self._root_probabilities)]
        # A short first segment gives a rough heading, and most pictures are upright.
        if root.tolerance > _STUB_TOLERANCE and rng.random() < 0.5:
            if rng.random() < 0.5 and math.sin(root.heading) > 0:
                return Root(root.position, math.pi / 2, _UPRIGHT_TOLERANCE)
            return root._replace(tolerance=_WIDE_TOLERANCE)
        return root

    def _scan_seeds(
        self, count: int, angles: FloatArray, root: Root, rng: Generator
    ) -> PosedGrammar:
        """Return the best of up to `count` random seeds at `root`, over `angles`."""
        count = max(_MIN_SEED_COUNT, round(count * min(1, _FULL_SCAN_TOLERANCE / root.tolerance)))
        seeds = dict.fromkeys(create_seed(rng) for _ in range(count))
        return scan_poses(list(seeds), angles, root, self.centerlines)

    def _reseed(self, grammar: PosedGrammar, rng: Generator) -> PosedGrammar | None:
        """Keep only the root, heading and angle, which even a wrong grammar often has right."""
        pose = grammar.pose
        if not pose.angle:
            return None
        angles = pose.angle * choose_weighted(_RESEED_ANGLE_FACTORS, rng) + _RESEED_ANGLE_OFFSETS
        root = Root(pose.root, cmath.phase(pose.stride), _FITTED_TOLERANCE)
        return self._scan_seeds(_RESEED_COUNT, angles, root, rng)

    def _reread_curve(self, grammar: PosedGrammar, rng: Generator) -> PosedGrammar | None:
        """Keep the step length and angle, and read the curve again."""
        return self._curve_reader.read_grammar(rng, hint=grammar)
