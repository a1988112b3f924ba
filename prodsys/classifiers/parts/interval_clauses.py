"""Conversion between the clauses of a written rule and the predicates of `Intervals`.

A predicate is two inclusive bounds and a mask with a bit for each accepted bin. The parameter
`bins` lists the bin of each category of `feature`.
"""

import numpy as np

from prodsys.classifiers.conditions import Clause
from prodsys.classifiers.parts.quantile_index import (
    MISSING_BIN,
    QUANTILE_COUNT,
    RARE_BIN,
    VALUE_BINS_MASK,
)
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.environments.features import Input


def create_clause(feature: Input, bins: list[int], low: float, high: float, mask: int) -> Clause:
    """Return the clause that is equivalent to a predicate on `feature`."""
    accepts_missing = bool(mask >> MISSING_BIN)
    if not feature.categories and mask & VALUE_BINS_MASK:
        return Clause(feature.name, low, high, missing=accepts_missing)
    accepted = frozenset(
        feature.categories[code]
        for code, bin_index in enumerate(bins)
        if (mask >> bin_index) & 1 and low <= code <= high
    )
    return Clause(feature.name, categories=accepted, missing=accepts_missing)


def encode_clause(feature: Input, bins: list[int], clause: Clause) -> tuple[float, float, int]:
    """Return the bounds and the mask of value bins that are equivalent to `clause`."""
    if clause.categories is None:
        return clause.low, clause.high, VALUE_BINS_MASK
    codes = [code for code, name in enumerate(feature.categories) if name in clause.categories]
    accepted_bins = [bins[code] for code in codes]
    # A mask suffices if the clause accepts none or all of the rare categories.
    if accepted_bins.count(RARE_BIN) in (0, bins.count(RARE_BIN)):
        return -np.inf, np.inf, sum(1 << bin_index for bin_index in set(accepted_bins))
    if len(codes) > 1:
        raise ProdsysError(
            f"a category of {clause.name} outside its {QUANTILE_COUNT} most frequent needs a "
            f"rule of its own, got {format_excerpt(clause)}"
        )
    return codes[0], codes[0], 1 << RARE_BIN
