"""Reproducible random numbers for DEAP's operators, which call the `random` module.

Seeding that module is not enough: any other thread, such as one of a Dask worker's, may draw from
it during an operator. DEAP's modules therefore get a proxy in its place. Outside
`use_deap_generator` the proxy forwards to the `random` module, so other uses of DEAP in the
process, including those in a fitness function, are unaffected.
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from deap import algorithms
from deap.tools import crossover, emo, mutation, selection
from numpy.random import Generator

_source: ContextVar[Any] = ContextVar("deap_random_source", default=random)
_global_state_lock = threading.RLock()


class _RandomProxy:
    def __getattribute__(self, name: str) -> Any:
        return getattr(_source.get(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_source.get(), name, value)


for _module in (algorithms, crossover, emo, mutation, selection):
    _module.random = _RandomProxy()


def create_deap_generator(rng: Generator) -> random.Random:
    """Return a generator of the type that DEAP needs, seeded from `rng`."""
    return random.Random(int(rng.integers(2**62)))


@contextmanager
def use_deap_generator(generator: random.Random) -> Iterator[None]:
    """Make DEAP's operators in this thread draw from `generator`."""
    token = _source.set(generator)
    try:
        yield
    finally:
        _source.reset(token)


@contextmanager
def seed_global_generators(rng: Generator) -> Iterator[None]:
    """Seed `random` and `numpy.random` for a user's DEAP operator, and restore them afterwards."""
    seed = int(rng.integers(2**32))
    with _global_state_lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
