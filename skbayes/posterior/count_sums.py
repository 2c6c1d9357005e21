"""The CDF at a small count as a sum of probabilities, far quicker than an incomplete beta or gamma."""

import numpy as np

from skbayes.model.family import CountRatio, Family, Parameters
from skbayes.support.types import Array

_MAX_COUNT = 64
_MAX_RATIO = 1e6  # With this and `_MAX_COUNT`, no sum overflows.
_COMPONENTS_PER_TERM = 6  # With fewer, the loop's overhead would outweigh the saving.


def component_cdfs(family: Family, y: Array, p: Parameters) -> Array:
    """`family.cdf` at one `y` a row, for parameters of shape (n_rows, n_components)."""
    limit = min(_MAX_COUNT, p.eta.shape[1] // _COMPONENTS_PER_TERM)
    if not limit or (ratio := family.count_ratio(p)) is None:
        return family.cdf(y[:, None], p)
    is_short = (y >= 0) & (y < limit) & ((ratio.odds * ratio.size).max(axis=1) < _MAX_RATIO)
    if family.link == "logit":
        is_short &= y < np.ravel(p.trials)
    found = np.zeros(p.eta.shape)
    if (rest := np.flatnonzero(~is_short & ~(y < 0))).size:
        found[rest] = family.cdf(y[rest, None], p.take(rest))
    if (rows := np.flatnonzero(is_short)).size:
        rows = rows[np.argsort(-y[rows])]
        log_total = np.log(_sums_over_first(y[rows], ratio.take(rows)))
        found[rows] = np.exp(np.minimum(log_total + family.log_kernel(0.0, p.take(rows)), 0.0))
    return found


def _sums_over_first(y: Array, ratio: CountRatio) -> Array:
    """P(Y <= y) / P(Y = 0) by Horner's rule. `y` descends, so that the rows at work come first."""
    totals = np.ones(ratio.odds.shape)
    for k in range(int(y[0]), 0, -1):
        rows = slice(np.count_nonzero(y >= k))
        odds, size, growth = ratio.take(rows)
        total = totals[rows]
        total *= odds
        total *= (size + growth * (k - 1)) / k
        total += 1.0
    return totals
