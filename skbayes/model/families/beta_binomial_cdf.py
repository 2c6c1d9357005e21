"""The CDF of the beta-binomial distribution, at a cost that does not grow with the trials."""

import numpy as np
from numpy.polynomial import hermite_e
from scipy import special

from skbayes.model.special import log_rising, stirling_error
from skbayes.support.types import Array, Numeric

_MAX_TERMS = 256
_NODES, _WEIGHTS = hermite_e.hermegauss(24)


def beta_binomial_cdf(count: Numeric, trials: Numeric, a: Numeric, b: Numeric) -> Array:
    """P(Y <= count): a sum from an end that is near, or else an integral."""
    count, trials, a, b = np.broadcast_arrays(count, trials, a, b)
    found, is_inside = np.array(count >= trials, float), (count >= 0) & (count < trials)
    left = trials - 1 - count
    is_low = is_inside & (count < _MAX_TERMS)
    is_high = is_inside & ~is_low & (left < _MAX_TERMS)
    if is_low.any():
        found[is_low] = _sum(*(values[is_low] for values in (count, trials, a, b)))
    if is_high.any():
        found[is_high] = 1 - _sum(*(values[is_high] for values in (left, trials, b, a)))
    if (rest := is_inside & ~is_low & ~is_high).any():
        found[rest] = _integral(count[rest] + 1, left[rest] + 1, a[rest], b[rest])
    return found.clip(0.0, 1.0)


def _sum(count: Array, trials: Array, a: Array, b: Array) -> Array:
    """Add up the probabilities from zero. The longest sums come first, so those at work are a slice."""
    order = np.argsort(-count.astype(np.int16), kind="stable")
    count, trials, a, b = count[order], trials[order], a[order], b[order]
    logs = log_rising(b, trials) - log_rising(a + b, trials) - trials * np.log1p(a / b)
    totals = np.exp(logs)
    for k, stop in enumerate(np.searchsorted(-count, -np.arange(count[0]))):
        left = trials[:stop] - k
        logs[:stop] += np.log(left / (k + 1) * (a[:stop] + k) / (b[:stop] + (left - 1)))
        totals[:stop] += np.exp(logs[:stop])
    totals[order] = totals.copy()
    return totals


def _integral(c: Array, d: Array, a: Array, b: Array) -> Array:
    """The chance that a Beta(a, b) variable is below a Beta(c, d) one, where c and d are large.

    The nodes follow the log odds of the narrower, which are nearly normal, and lean towards the other
    where the chance is small.
    """
    # The first is below the second where one less the second is below one less the first.
    flip = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = np.where(flip, [d, c, b, a], [a, b, c, d])
    variance, middle = 1 / c + 1 / d, np.log(c / d)
    lean = np.maximum(np.log(a / b) - middle, 0) * variance / (variance + 1 / a + 1 / b)
    found, peak = np.zeros(len(a)), stirling_error(c + d) - stirling_error(c) - stirling_error(d)
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum()):
        step = lean + node * np.sqrt(variance)
        log_density = peak + c * step - (c + d) * np.log1p(np.expm1(step) * c / (c + d))
        chance = special.betainc(a, b, special.expit(middle + step))
        found += weight * np.exp(log_density + node**2 / 2) * chance
    return found
