"""Counter-based random numbers, independent of the order and the thread of the work.

A key identifies an infinite SplitMix64 sequence, any element of which can be computed directly.
Python and kernels call the same functions, so a compiled path can be compared with the reference
step sample for sample.
"""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.validation import check_integer

RngState = IntArray  # [key, counter]; storing both resumes the sequence

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)

_default_seeds: ContextVar[Iterator[int] | None] = ContextVar("default_seeds", default=None)


def resolve_seed(seed: int | None) -> int:
    """Return `seed`, validated, or else a random 32-bit seed."""
    if seed is not None:
        return check_integer("seed", seed, 0, 2**63 - 1)
    return next(seeds) if (seeds := _default_seeds.get()) else secrets.randbits(32)


@contextmanager
def use_default_seeds(first_seed: int) -> Iterator[None]:
    """Give the unseeded runs in the block consecutive seeds, starting at `first_seed`."""
    token = _default_seeds.set(itertools.count(first_seed))
    try:
        yield
    finally:
        _default_seeds.reset(token)


def create_generator(seed: int, *spawn_key: int) -> np.random.Generator:
    """Return an independent NumPy generator for each `spawn_key`, such as (island, generation)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))


@inner
def sample_bits_at(key: int, position: int) -> np.uint64:
    """Return 64 random bits. For kernels only: in Python the products overflow with a warning."""
    bits = np.uint64(key) + (np.uint64(position) + np.uint64(1)) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@kernel
def derive_key(key: int, label: int) -> int:
    """Return the key of an independent sequence for each `label`: a step, a chunk, a stream."""
    mixed_key = np.int64(sample_bits_at(key, 0))
    return np.int64(sample_bits_at(mixed_key, label) >> np.uint64(1))  # type: ignore[arg-type, return-value]


@kernel
def sample_uniform_at(key: int, position: int) -> float:
    """Return element `position` of the sequence `key`, uniform on [0, 1)."""
    return float(np.int64(sample_bits_at(key, position) >> np.uint64(11))) * 2.0**-53


@kernel
def sample_uniforms_at(key: int, positions: IntArray) -> FloatArray:
    """Return `sample_uniform_at` for each of `positions`."""
    samples = np.empty(len(positions))
    for index in range(len(positions)):
        samples[index] = sample_uniform_at(key, positions[index])
    return samples


class StepRng(NamedTuple):
    """The random number generator of one step of one run: the ``chance`` argument of a system.

    Attributes
    ----------
    seed : int
        The seed of the run.
    step : int
        The index of the step, from 0.
    """

    seed: int
    step: int

    def derive_key(self, lane: int = 0) -> int:
        """Return the key of one of the step's random streams.

        Parameters
        ----------
        lane : int, default 0
            The stream index. Stream 0 selects rules.

        Returns
        -------
        int
            A key for `sample_uniform_at`.
        """
        return derive_key(derive_key(self.seed, self.step), lane)

    def uniform(self, position: int = 0, lane: int = 0) -> float:
        """Return a random number that depends only on the seed, the step and the arguments.

        Parameters
        ----------
        position : int, default 0
            The index in the stream, usually a position in the state.
        lane : int, default 0
            The stream index. Stream 0 selects rules; use others for any other purpose.

        Returns
        -------
        float
            A sample that is uniform on [0, 1).
        """
        return sample_uniform_at(self.derive_key(lane), position)


def create_rng_state(seed: int, label: int = 0) -> RngState:
    """Return the state of a sequence that kernels read in order, with the ``next_`` functions."""
    return np.array([derive_key(seed, label), 0], dtype=np.int64)


@inner
def next_bits(rng_state: RngState) -> np.uint64:
    """Sample 64 random bits. For compiled code only.

    Parameters
    ----------
    rng_state : ndarray of int64, shape (2,)
        The generator's key and counter, such as ``population.draws``. It is advanced in place.

    Returns
    -------
    numpy.uint64
        The bits.
    """
    rng_state[1] += 1
    return sample_bits_at(rng_state[0], rng_state[1] - 1)


@inner
def next_uniform(rng_state: RngState) -> float:
    """Sample from the uniform distribution on [0, 1).

    Parameters
    ----------
    rng_state : ndarray of int64, shape (2,)
        The generator's key and counter, such as ``population.draws``. It is advanced in place.

    Returns
    -------
    float
        The sample.
    """
    rng_state[1] += 1
    return sample_uniform_at(rng_state[0], rng_state[1] - 1)


@inner
def next_below(rng_state: RngState, count: int) -> int:
    """Sample an integer uniformly from ``range(count)``.

    Parameters
    ----------
    rng_state : ndarray of int64, shape (2,)
        The generator's key and counter, such as ``population.draws``. It is advanced in place.
    count : int
        The exclusive upper bound.

    Returns
    -------
    int
        The sample.
    """
    return int(next_uniform(rng_state) * count)


@inner
def next_normal(rng_state: RngState) -> float:
    """Sample from the standard normal distribution, by the Box-Muller transform.

    Parameters
    ----------
    rng_state : ndarray of int64, shape (2,)
        The generator's key and counter, such as ``population.draws``. It is advanced in place.

    Returns
    -------
    float
        The sample.
    """
    radius = np.sqrt(-2.0 * np.log(1.0 - next_uniform(rng_state)))
    return float(radius * np.cos(2.0 * np.pi * next_uniform(rng_state)))
