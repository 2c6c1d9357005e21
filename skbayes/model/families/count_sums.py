"""The CDF at a small count as a sum of probabilities, far quicker than an incomplete beta or gamma."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skbayes.model.families.family import Family, Parameters, take_rows
from skbayes.support.types import Array, Index, Numeric

_MAX_COUNT = 64
_MAX_RATIO = 1e6  # With this and `_MAX_COUNT`, no sum overflows.
_COMPONENTS_PER_TERM = 6  # With fewer, the loop's overhead would outweigh the saving.


class CountRatio(NamedTuple):
    """P(k) / P(k - 1) is ``odds * (size + growth * (k - 1)) / k``."""

    odds: Array
    size: Numeric
    growth: int

    def take(self, rows: Index) -> "CountRatio":
        """Select rows by position."""
        return CountRatio(self.odds[rows], take_rows(self.size, rows), self.growth)


def count_cdf(
    family: Family,
    y: Numeric,
    p: Parameters,
    ratio: CountRatio,
    plain: Callable[[Numeric, Parameters], Numeric],
) -> Numeric:
    """The same as ``plain(y, p)``, by sums where each row has one small y and many components."""
    is_mixture = np.ndim(p.eta) == 2 and np.shape(y) == (len(p.eta), 1)
    if not is_mixture or not (limit := min(_MAX_COUNT, p.eta.shape[1] // _COMPONENTS_PER_TERM)):
        return plain(y, p)
    y = y[:, 0]
    is_short = (y >= 0) & (y < limit) & ((ratio.odds * ratio.size).max(axis=1) < _MAX_RATIO)
    if ratio.growth < 0:
        is_short &= y < np.ravel(ratio.size)
    found = np.zeros(p.eta.shape)
    if (rest := np.flatnonzero(~is_short & ~(y < 0))).size:
        found[rest] = plain(y[rest, None], p.take(rest))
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
