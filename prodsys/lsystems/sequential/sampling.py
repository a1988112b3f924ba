"""The random functions of sequential rewriting, shared by the kernel and the reference."""

import math

from prodsys.core.kernels import inner
from prodsys.core.randomness import RngState, derive_key, next_normal, next_uniform

MAX_TRIALS = 10_000  # up to here, a binomial sample counts its trials one by one

_RAN, _UNIFORM, _NRAN, _BRAN, _BIRAN = range(5)  # indices into `RANDOM_FUNCTIONS`
_MAX_EXPONENT = 700.0  # `math.exp` overflows near 710


@inner
def reseed(rng_state: RngState, value: float) -> float:
    """Restart the sequence as ``srand(value)`` does, and return the non-negative integer seed."""
    seed = int(abs(value) % 2.0**53)
    rng_state[0], rng_state[1] = derive_key(seed, -1), 0
    return float(seed)


@inner
def sample_function(function: int, x: float, y: float, rng_state: RngState) -> float:
    """Sample ``RANDOM_FUNCTIONS[function]``; arguments outside its domain give NaN."""
    if function == _RAN:
        return x * next_uniform(rng_state)
    if function == _UNIFORM:
        return x + (y - x) * next_uniform(rng_state)
    if function == _NRAN:
        return x + y * next_normal(rng_state)
    if function == _BRAN:
        return _sample_beta(x, y, rng_state) if 0 < x < math.inf and 0 < y < math.inf else math.nan

    # _BIRAN: the successes in x trials of probability y.
    if not (0 <= x <= MAX_TRIALS and 0 <= y <= 1):
        return math.nan
    successes = 0.0
    for _ in range(int(x)):
        successes += next_uniform(rng_state) < y
    return successes


@inner
def _sample_beta(a: float, b: float, rng_state: RngState) -> float:
    """Return X / (X + Y), where X and Y are gamma samples of the shapes `a` and `b`."""
    log_x = _sample_log_gamma(a, rng_state)
    log_y = _sample_log_gamma(b, rng_state)
    return 1 / (1 + math.exp(min(log_y - log_x, _MAX_EXPONENT)))


@inner
def _sample_log_gamma(shape: float, rng_state: RngState) -> float:
    """Return the logarithm of a gamma sample, which does not underflow for a small `shape`.

    Marsaglia and Tsang's rejection method (2000) samples ``d * v`` from Gamma(shape + 1), and the
    factor ``uniform ** (1 / shape)`` converts that to Gamma(shape).
    """
    d, v, is_accepted = shape + 2 / 3, 0.0, False
    while not is_accepted:
        normal = next_normal(rng_state)
        v = (1 + normal / math.sqrt(9 * d)) ** 3
        log_uniform = math.log(1 - next_uniform(rng_state))
        is_accepted = v > 0 and log_uniform < normal * normal / 2 + d * (1 - v + math.log(v))
    return math.log(d * v) + math.log(1 - next_uniform(rng_state)) / shape
