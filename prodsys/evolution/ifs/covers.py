"""The operators on covers: sets of many small copies that follow a shape's branches."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.evolution.ifs.coverage_fit import CoverageFitter
from prodsys.evolution.ifs.maps import LocalFrame
from prodsys.evolution.targets.image import Image

WeightedMaps = tuple[FloatArray, FloatArray]  # shapes (n, 6) and (n,)

_INITIAL_MAP_COUNT = 40
_ADDED_MAP_COUNT = 8  # by a mutation
_MAX_REPLACED_MAP_COUNT = 5  # by a mutation


class _FitSettings(NamedTuple):
    """The grid and the schedule of one gradient descent; see `CoverageFitter`."""

    max_resolution: int
    sharpness: float
    step_count: int
    learning_rate: float


_SEARCH_FIT = _FitSettings(max_resolution=192, sharpness=10, step_count=100, learning_rate=0.05)
_FINAL_FIT = _FitSettings(max_resolution=400, sharpness=20, step_count=200, learning_rate=0.02)


class CoverOperators:
    """Creates, mutates and fits covers. The grids are built on first use, as a fractal needs none.

    Parameters
    ----------
    target : Image
        The picture.
    frame : LocalFrame
        The frame of all maps, within the picture's.
    frozen_maps : ndarray of shape (m, 6)
        The first maps of every cover, which no operator changes.
    """

    def __init__(self, target: Image, frame: LocalFrame, frozen_maps: FloatArray) -> None:
        self._target, self._frame, self._frozen_maps = target, frame, frozen_maps

    @cached_property
    def _fitter(self) -> CoverageFitter:
        return self._create_fitter(_SEARCH_FIT)

    def _create_fitter(self, settings: _FitSettings) -> CoverageFitter:
        return CoverageFitter(
            self._target, self._frame, settings.max_resolution, settings.sharpness
        )

    def create_cover(self, min_map_count: int, rng: Generator) -> WeightedMaps:
        """Return a cover of at least `min_map_count` maps, placed greedily."""
        weights = np.full(len(self._frozen_maps), 1 / _INITIAL_MAP_COUNT)
        frozen = self._fitter.from_maps(self._frozen_maps, weights)
        inserted_count = max(_INITIAL_MAP_COUNT, min_map_count) - len(frozen)
        return self._to_maps(self._fitter.insert_maps(frozen, inserted_count, rng))

    def mutate_cover(
        self, maps: FloatArray, weights: FloatArray, max_map_count: int, rng: Generator
    ) -> WeightedMaps:
        """Replace the least useful maps, and add more up to `max_map_count`."""
        fitter = self._fitter
        added_count = max(min(_ADDED_MAP_COUNT, max_map_count - len(maps)), 0)
        removed_count = int(rng.integers(1, _MAX_REPLACED_MAP_COUNT + 1))
        parameters = fitter.from_maps(maps, weights)
        parameters = fitter.remove_maps(parameters, removed_count, rng, len(self._frozen_maps))
        inserted_count = len(maps) + added_count - len(parameters)
        return self._to_maps(fitter.insert_maps(parameters, inserted_count, rng))

    def fit_cover(
        self, maps: FloatArray, weights: FloatArray, is_final: bool = False
    ) -> WeightedMaps:
        """Return the cover after gradient descent; if `is_final`, a longer one on a finer grid."""
        settings = _FINAL_FIT if is_final else _SEARCH_FIT
        fitter = self._create_fitter(settings) if is_final else self._fitter
        parameters = fitter.fit(
            fitter.from_maps(maps, weights),
            settings.step_count,
            settings.learning_rate,
            len(self._frozen_maps),
        )
        return self._to_maps(parameters)

    def _to_maps(self, parameters: FloatArray) -> WeightedMaps:
        maps, weights = self._fitter.to_maps(parameters)
        maps[: len(self._frozen_maps)] = self._frozen_maps  # without rounding error
        return maps, weights
