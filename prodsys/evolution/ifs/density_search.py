"""The search for maps and weights whose invariant measure is a given density.

The search is a memetic algorithm: it combines evolution with local least-squares fits.

1. Variation removes, inserts, replaces or reorients maps. A mutation fits several random proposals
   for a new map to what the other maps leave unexplained, and keeps the best.
2. Refinement fits all maps that are not frozen. Usually it fits the collage, which is the weighted
   sum of the target's images under the maps, to the target in the Fourier domain (`fourier_fit`).
   Sometimes it fits the histogram of the attractor itself (`histogram_fit`), which is slower.
3. Fitness compares a chaos-game histogram with the target, and selection penalizes each map.

A band is a set of frequencies up to a cutoff, at which a collage is compared with the target.
`Spectrum.bands` holds four, from coarse to fine. Coarse bands can move a map far and have few
frequencies; fine bands resolve detail and cost more. A fit takes its bands in that order.

A term is the row a b c d e f p: the map (x, y) -> (ax + by + e, cx + dy + f) and its weight p.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.evolution.ifs.base import PARENT_POOL_SIZE, Genome, MapSearch, select_by_rank
from prodsys.evolution.ifs.fourier_fit import (
    FrequencyBand,
    fit_jointly,
    fit_separately,
    subtract_terms,
)
from prodsys.evolution.ifs.histogram_fit import HistogramFitter
from prodsys.evolution.ifs.histogram_jacobian import accumulate_histogram
from prodsys.evolution.ifs.map_sequences import MapSampler
from prodsys.evolution.ifs.maps import (
    MAP_COLUMNS,
    WEIGHT_COLUMN,
    LocalFrame,
    clip_spectral_norms,
    compute_norm_bounds,
    sample_orthogonal_matrices,
    splice_by_half_plane,
)
from prodsys.evolution.ifs.spectrum import Spectrum
from prodsys.evolution.individuals import Individual
from prodsys.evolution.search import Problem
from prodsys.evolution.targets.density import Density

# Fitness
_POINT_COUNT = 40_000
_PARSIMONY = 0.03  # the fraction of the error that each map must remove
_MAX_PARENT_PARSIMONY = 0.25
_ERROR_FLOOR = 0.04  # added to the error, so that the parsimony still acts on an exact fit

# Variation
_MUTATIONS = {"restart": 0.05, "remove": 0.15, "insert": 0.15, "replace": 0.25, "reorient": 0.4}
_MAX_INITIAL_EXTRA_MAPS = 3  # of a new genome, beyond the minimum
_REORIENTED_COUNTS = 1, 1, 2  # one is drawn uniformly
_SCALE_RANGE = 0.25, 0.65  # of a random map's singular values
_INSERTED_WEIGHT = 0.15
_PROPOSAL_COUNT = 16  # candidates for one new map
_MIN_PROPOSAL_WEIGHT = 0.02
_MAX_PROPOSAL_NORM = 0.8
_PROPOSAL_ITERATIONS = 3
_PROPOSAL_BAND_INDEX = 1  # proposals are fitted on the second coarsest band alone

# Refinement
_CHILD_ITERATIONS = 8
_FINAL_ITERATIONS = 30
_HISTOGRAM_PROBABILITY = 0.02  # that a refinement fits the histogram
_CROPPED_HISTOGRAM_PROBABILITY = 0.3
_COARSEST_BAND_PROBABILITY = 0.3  # that band moves maps far, and may undo a good fit
_COLLAGE_BEFORE_HISTOGRAM_PROBABILITY = 0.5  # that a collage fit precedes a histogram fit
_FINAL_BAND_COUNT = 2  # a full refinement uses this many of the finest bands

# The histogram fits: the mesh spacing, in RMS radii of the target, and the chaos-game point count.
_COARSE_SPACING, _COARSE_POINT_COUNT = 0.22, 12_000
_FINE_SPACING, _FINE_POINT_COUNT = 0.1, 80_000


class DensitySearch(MapSearch):
    """Fits collages in the Fourier domain. A term is a map and its weight, a b c d e f p."""

    population_size = 60
    niche_capacity = 10
    crossover_probability = 0.15

    def __init__(self, problem: Problem, target: Density) -> None:
        self.target, self.spectrum = target, Spectrum(target)
        frame = self.spectrum.frame
        super().__init__(problem, frame, radius=1.0)
        self._cell_frame = LocalFrame(
            frame.origin / target.cell_size, frame.unit / target.cell_size
        )
        self._sampler = MapSampler(_POINT_COUNT)
        self._coarse_fitter = HistogramFitter(
            target, frame, spacing=_COARSE_SPACING, point_count=_COARSE_POINT_COUNT
        )
        self._fine_fitter = HistogramFitter(
            target, frame, spacing=_FINE_SPACING, point_count=_FINE_POINT_COUNT
        )

    def _from_terms(self, terms: FloatArray) -> Genome:
        return self.build_genome(terms[:, MAP_COLUMNS].copy(), terms[:, WEIGHT_COLUMN])

    # Variation

    def create_genome(self, rng: Generator) -> Genome:
        extra_count = int(rng.integers(1, _MAX_INITIAL_EXTRA_MAPS + 1))
        count = min(self.min_map_count + extra_count, self.max_map_count)
        maps = np.vstack([self.frozen_maps, self._sample_maps(count - self.frozen_count, rng)])
        return self.build_genome(maps, np.ones(count))

    def mutate(self, genome: Genome, rng: Generator) -> Genome:
        terms, first = _to_terms(genome), self.frozen_count
        mutation = rng.choice(list(_MUTATIONS), p=list(_MUTATIONS.values()))
        if mutation == "restart" or len(terms) == first:
            return self.create_genome(rng)
        indices = first + rng.permutation(len(terms) - first)
        if mutation == "remove" and len(terms) > self.min_map_count:
            # The probability of removal is inversely proportional to a map's weight.
            index = first + rng.exponential(terms[first:, WEIGHT_COLUMN]).argmin()
            terms = np.delete(terms, index, axis=0)
        elif mutation == "insert" and len(terms) < self.max_map_count:
            terms[:, WEIGHT_COLUMN] *= 1 - _INSERTED_WEIGHT
            proposals = self._sample_maps(_PROPOSAL_COUNT, rng)
            terms = np.vstack([terms, self._fit_term(proposals, terms)])
        elif mutation == "replace":
            proposals = self._sample_maps(_PROPOSAL_COUNT, rng)
            terms[indices[0]] = self._fit_term(proposals, np.delete(terms, indices[0], axis=0))
        else:  # reorient, also in place of an impossible removal or insertion
            for index in indices[: rng.choice(_REORIENTED_COUNTS)]:
                proposal_count = int(rng.integers(1, _PROPOSAL_COUNT))
                proposals = self._reorient_map(terms[index], proposal_count, rng)
                terms[index] = self._fit_term(proposals, np.delete(terms, index, axis=0))
        return self._from_terms(terms)

    def mate(self, genome: Genome, other: Genome, rng: Generator) -> Genome:
        frozen, free = np.split(_to_terms(genome), [self.frozen_count])
        other_free, pivot = _to_terms(other)[self.frozen_count :], rng.choice(self.spectrum.samples)
        terms = np.vstack([frozen, splice_by_half_plane(free, other_free, pivot, rng)])
        if self.min_map_count <= len(terms) <= self.max_map_count:
            return self._from_terms(terms)
        return self.mutate(genome, rng)

    def _sample_maps(self, count: int, rng: Generator) -> FloatArray:
        """Return random maps that send the density's mean to one of its samples."""
        scaling = np.eye(2) * rng.uniform(*_SCALE_RANGE, (count, 2, 1))
        left, right = (sample_orthogonal_matrices(count, rng) for _ in range(2))
        linear = left @ scaling @ right
        return np.hstack([linear.reshape(-1, 4), rng.choice(self.spectrum.samples, count)])

    def _reorient_map(self, term: FloatArray, count: int, rng: Generator) -> FloatArray:
        """Return maps whose copies have the mean and covariance of that of `term`."""
        root, orientations = self.spectrum.covariance_root, sample_orthogonal_matrices(count, rng)
        # Whitening, an orthogonal matrix and the inverse whitening preserve the covariance.
        linear = term[:4].reshape(2, 2) @ root @ orientations @ np.linalg.inv(root)
        translations = np.tile(term[4:6], (count, 1))
        return clip_spectral_norms(np.hstack([linear.reshape(-1, 4), translations]))

    def _fit_term(self, proposals: FloatArray, others: FloatArray) -> FloatArray:
        """Return the term, fitted from one of `proposals`, that best complements `others`."""
        weight = max(1 - others[:, WEIGHT_COLUMN].sum(), _MIN_PROPOSAL_WEIGHT)
        terms = np.column_stack([proposals, np.full(len(proposals), weight)])
        # Subtracting `others` leaves the part of the target that the new term must explain.
        band = subtract_terms(self.spectrum.bands[_PROPOSAL_BAND_INDEX], others)
        errors = fit_separately(terms, band, np.array([_MAX_PROPOSAL_NORM]), _PROPOSAL_ITERATIONS)
        return np.asarray(terms[errors.argmin()])

    # Refinement

    def refine(self, genome: Genome, rng: Generator) -> Genome:
        """Fit the collage, which is fast, or the histogram, which a cropped density needs."""
        is_cropped = self.target.is_cropped
        probability = _CROPPED_HISTOGRAM_PROBABILITY if is_cropped else _HISTOGRAM_PROBABILITY
        fits_histogram = rng.random() < probability
        if not fits_histogram or rng.random() < _COLLAGE_BEFORE_HISTOGRAM_PROBABILITY:
            # Start at the coarsest band (index 0) or the next, and stop before the finest (index
            # -1), which has the most frequencies and is left to `refine_fully`.
            first_band = 0 if rng.random() <= _COARSEST_BAND_PROBABILITY else 1
            bands = self.spectrum.bands[first_band:-1]
            genome = self._fit_collage(genome, bands, _CHILD_ITERATIONS)
        return self._fit_histogram(genome, self._coarse_fitter) if fits_histogram else genome

    def _fit_collage(
        self, genome: Genome, bands: Sequence[FrequencyBand], max_iterations: int
    ) -> Genome:
        """Fit the terms that are not frozen on each of `bands` in turn."""
        terms = _to_terms(genome)
        frozen, free = terms[: self.frozen_count], terms[self.frozen_count :]
        max_norms = compute_norm_bounds(free)
        for band in bands:
            fit_jointly(free, subtract_terms(band, frozen), max_norms, max_iterations)
        return self._from_terms(terms)

    def _fit_histogram(self, genome: Genome, fitter: HistogramFitter) -> Genome:
        return self._from_terms(fitter.fit(_to_terms(genome), self.frozen_count, _CHILD_ITERATIONS))

    def refine_fully(self, genome: Genome) -> Genome:
        """Fit the collage on the finest bands, then the histogram, keeping each improvement."""
        collage = self._fit_collage(
            genome, self.spectrum.bands[-_FINAL_BAND_COUNT:], _FINAL_ITERATIONS
        )
        genome = max(genome, collage, key=self.estimate_fitness)
        fitted = self._fit_histogram(genome, self._fine_fitter)
        return max(genome, fitted, key=self.estimate_fitness)

    # Selection

    def evaluate_fitness(self, genome: Genome, seed: int) -> float:
        return self.estimate_fitness(genome)

    def estimate_fitness(self, genome: Genome) -> float:
        # The histogram has a border of one cell, which collects the points outside the target.
        masses = np.zeros(np.add(self.target.masses.shape, 2), np.float32)
        maps = self._cell_frame.to_parent(genome.maps)
        accumulate_histogram(maps, self._sampler.sample_indices(genome.weights), masses)
        return self.target.score_histogram(masses[1:-1, 1:-1])

    def penalize_size(self, genome: Genome, fitness: float, parsimony: float = _PARSIMONY) -> float:
        return -(1 + _ERROR_FLOOR - fitness) * (1 + parsimony) ** len(genome.maps)

    def select_parents(
        self, ranked: Sequence[Individual[Genome]], count: int, rng: Generator
    ) -> Sequence[Individual[Genome]]:
        """Select with a stronger parsimony, as many wrong maps outscore a few nearly right ones."""
        parsimony = rng.uniform(_PARSIMONY, _MAX_PARENT_PARSIMONY)
        ranked = sorted(
            ranked,
            key=lambda individual: (
                -self.penalize_size(individual.genome, individual.score, parsimony)
            ),
        )
        return [select_by_rank(ranked[:PARENT_POOL_SIZE], rng) for _ in range(count)]


def _to_terms(genome: Genome) -> FloatArray:
    return np.column_stack([genome.maps, genome.weights])
