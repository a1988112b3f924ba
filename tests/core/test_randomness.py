"""Counter-based random numbers."""

import itertools

import numpy as np
import pytest
from scipy import stats

from prodsys.core.kernels import kernel
from prodsys.core.randomness import (
    StepRng,
    create_rng_state,
    next_normal,
    sample_uniform_at,
    sample_uniforms_at,
)


def test_samples_equal_splitmix64():
    assert sample_uniform_at(0, 0) == (0xE220A8397B1DCDAF >> 11) / 2**53


def test_adjacent_seeds_steps_and_streams_are_independent():
    keys = [
        StepRng(seed, step).derive_key(stream_index)
        for seed, step, stream_index in itertools.product((0, 1), repeat=3)
    ]
    samples = np.array([sample_uniforms_at(key, np.arange(20_000)) for key in keys])
    assert len(np.unique(samples)) == samples.size
    assert np.abs(np.corrcoef(samples) - np.eye(8)).max() < 0.03
    assert stats.kstest(samples.ravel(), "uniform").pvalue > 0.001


def test_rng_state_resumes_the_sequence():
    sample_normal = kernel(lambda rng_state: next_normal(rng_state))
    rng_state = create_rng_state(3)
    samples = [sample_normal(rng_state) for _ in range(5000)]
    assert (np.mean(samples), np.std(samples)) == pytest.approx((0, 1), abs=0.05)
    assert sample_normal(rng_state.copy()) == sample_normal(rng_state)
