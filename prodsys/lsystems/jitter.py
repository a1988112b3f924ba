"""Per-module random keys, which keep jitter and stochastic interpretation fixed as a plant grows.

A module that no rule rewrites keeps its key. So does the first module of a successor that has the
predecessor's symbol, as in ``F(l) -> F(2*l)``. Every other module derives a new key.
"""

from dataclasses import replace

import numpy as np

from prodsys.core.kernels import inner
from prodsys.core.randomness import StepRng, sample_uniform_at, sample_uniforms_at
from prodsys.lsystems.productions import Production
from prodsys.lsystems.word import Word

KEY_RANGE = 2**32
KEY_SHIFT = 30  # each key selects its own block of 2**KEY_SHIFT samples in a random stream
JITTER_STREAM = 1  # stream 0 selects rules, and expressions use streams from 2**24

_AXIOM_STEP = 2**41  # a step number that no derivation reaches


def assign_jitter_keys(word: Word, seed: int) -> Word:
    """Return the initial `word` with a key for each module."""
    stream_key = StepRng(seed, _AXIOM_STEP).derive_key(JITTER_STREAM)
    samples = sample_uniforms_at(stream_key, np.arange(len(word)))
    return replace(word, jitter_keys=(samples * KEY_RANGE).astype(np.uint32))


def find_inheriting_offset(rule: Production) -> int:
    """Return the offset of the successor module that keeps the predecessor's key, or -1."""
    symbol = rule.condition.predecessor[0].symbol
    return next((offset for offset, term in enumerate(rule.result) if term.symbol == symbol), -1)


@inner
def derive_jitter_key(stream_key: int, parent_key: int, offset: int, inheriting_offset: int) -> int:
    """Return the key of the module at `offset` in a successor."""
    if offset == inheriting_offset:
        return parent_key
    return int(sample_uniform_at(stream_key, (parent_key << KEY_SHIFT) + offset) * KEY_RANGE)
