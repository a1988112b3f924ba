"""Query modules, whose parameters the turtle or an environment sets after every step."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.lsystems.rewriting import compute_parameter_offsets
from prodsys.lsystems.tokens import QUERIES
from prodsys.lsystems.word import Alphabet, Word

ENVIRONMENT_QUERY = "?E"


class Queries(NamedTuple):
    """The argument of an environment function: all ``?E`` modules of a word, in order.

    Parameters
    ----------
    positions : ndarray, shape (n, 3)
        The turtle's position at each module.
    headings : ndarray, shape (n, 3)
        The turtle's heading at each module.
    parameters : ndarray, shape (n, k)
        The current parameters of each module.
    step : int
        The number of steps taken so far.
    """

    positions: FloatArray
    headings: FloatArray
    parameters: FloatArray
    step: int


Environment = Callable[[Queries], ArrayLike]  # returns all parameters (n, k), or the first (n,)


def raise_missing_environment(queries: Queries) -> ArrayLike:
    """The environment of a loaded system, until the user supplies the function."""
    raise ProdsysError(
        "the ?E modules need an environment function, which a file cannot store; supply it with "
        "replace(environment=...), or set `environment: none` to leave their parameters unchanged"
    )


def check_queries(alphabet: Alphabet) -> None:
    """Check the parameter counts of the query letters."""
    for symbol, arity in alphabet:
        if symbol in QUERIES and symbol != ENVIRONMENT_QUERY and arity > 3:
            raise ProdsysError(f"{symbol} has at most 3 parameters, x, y and z, got {arity}")
    if sum(symbol == ENVIRONMENT_QUERY for symbol, _ in alphabet) > 1:
        raise ProdsysError(f"every {ENVIRONMENT_QUERY} must have the same number of parameters")


def answer_queries(
    word: Word, frames: FloatArray, environment: Environment | None, step: int
) -> Word:
    """Set the query parameters of `word`, given the turtle's `frames` (n, 4, 3) at its queries."""
    is_query = np.array([symbol in QUERIES for symbol, _ in word.alphabet])
    positions = is_query[word.codes].nonzero()[0]
    codes, offsets = word.codes[positions], compute_parameter_offsets(word)[positions]
    is_reached = ~np.isnan(frames[:, 0, 0])
    parameters = word.parameters.copy()
    for code in is_query.nonzero()[0]:
        symbol, arity = word.alphabet[code]
        mask = is_reached & (codes == code)
        indices = offsets[mask, None] + np.arange(arity)
        if symbol != ENVIRONMENT_QUERY:
            parameters[indices] = frames[mask, QUERIES.index(symbol), :arity]
        elif environment is not None and indices.size:
            queries = Queries(frames[mask, 0], frames[mask, 1], parameters[indices], step)
            response = _check_response(environment(queries), indices.shape)
            parameters[indices[:, : response.shape[1]]] = response
    return replace(word, parameters=parameters)


def _check_response(response: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    values = np.asarray(response)
    if values.shape not in (shape, shape[:1]) or values.dtype.kind not in "biuf":
        raise ProdsysError(
            f"environment must return numbers of shape {shape[:1]} or {shape}, "
            f"got {values.dtype} of shape {values.shape}"
        )
    if not np.isfinite(values).all():
        raise EvaluationError("environment returned a value that is not finite")
    return values.reshape(shape[0], -1).astype(np.float64)
