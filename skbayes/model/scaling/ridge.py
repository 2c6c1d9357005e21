"""The sizes by which a ridge standardises its columns, so that one scale suits them all."""

import math

import numpy as np
from scipy import sparse

from skbayes.design.layout import Layout
from skbayes.model.moments import Moments
from skbayes.support.types import Array, Matrix

_MOST_IQRS = 4.0
_AMPLE_ROWS = 10  # For each column. With fewer, long tails are better shrunk than heard.
_LONG_RANGE = 8.0  # In sds. A column within this has no far rows.


def ridge_spreads(layout: Layout, moments: Moments, sds: Array, is_uncoded: Array) -> Array:
    """Scale a column that is mostly one value as if half the rows had another.

    By its own tiny sd, a rare indicator would escape the shrinkage that it needs most.
    """
    if moments.ties is None:
        raise ValueError(
            "Ridge() needs counts that were not kept of the earlier batches, which had another "
            "prior: start from a clone."
        )
    share = moments.ties.majority()[1]
    share = np.where(is_uncoded & (share > 0.5) & (share < 1) & (moments.sds[:-1] > 0), share, 0.5)
    is_indicator = [column.is_indicator for column in layout.columns]
    half = moments.spread(np.full((1, 1), 0.5 * math.sqrt(moments.total)))
    return np.where(is_indicator, half, sds / (2 * np.sqrt(share * (1 - share))))


def bulk_limits(X: Matrix, weights: Array | None, moments: Moments) -> Array:
    """The most that each column's sd may count as, so that a few far rows cannot silence the rest.

    Only under normal errors do such rows say as much about a slope as their distance suggests.
    """
    limits = np.full(X.shape[1], np.inf)
    if (ties := moments.ties) is None or moments.total < _AMPLE_ROWS * X.shape[1]:
        return limits
    is_long = ties.values[1] - ties.values[0] > _LONG_RANGE * moments.sds[:-1]
    for j in np.flatnonzero(is_long & (ties.majority()[1] <= 0.5)):
        column = X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j]
        low, high = np.quantile(column, [0.25, 0.75], method="inverted_cdf", weights=weights)
        limits[j] = _MOST_IQRS * (high - low) or np.inf
    return limits
