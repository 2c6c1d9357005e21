"""An estimate of elpd with its standard error and pointwise values."""

from dataclasses import dataclass, field

import numpy as np

from skbayes.estimators.weights import Weights
from skbayes.support.types import Array


@dataclass(frozen=True)
class ElpdEstimate:
    """The result of `waic`.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density, summed over rows, and its standard error.
    p : float
        The effective number of parameters.
    pointwise : ndarray of shape (n_rows,)
        The value for one copy of each row, and 0 for a row of weight zero.
    """

    elpd: float
    se: float
    p: float
    pointwise: Array = field(repr=False)


@dataclass(frozen=True)
class LooEstimate(ElpdEstimate):
    """The result of `loo`: the attributes of `ElpdEstimate`, and these.

    Attributes
    ----------
    pareto_k : ndarray of shape (n_rows,)
        The diagnostic of each row's final estimate; 0 where it is exact.
    n_refits, n_integrated : int
        The rows mended by a refit, and by integrating over a group effect.
    """

    pareto_k: Array = field(repr=False)
    n_refits: int
    n_integrated: int


def standard_error(values: Array, weighed: Weights, clusters: Array | None = None) -> float:
    """The standard error of a weighted sum of independent observations, or of whole `clusters`."""
    weights = weighed.total
    deviations = values - weights @ values / weights.sum()
    if clusters is None:
        total, squares = weights.sum(), (weights * weighed.each) @ deviations**2
        return float(np.sqrt(squares * total / max(total - 1, total / 2)))
    sums = np.bincount(clusters, weights * deviations)[np.bincount(clusters, weights) > 0]
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1))) if len(sums) > 1 else np.nan
