"""The logs of tail probabilities, accurate where the probabilities themselves underflow.

NumPy takes the incomplete gamma and beta functions from SciPy, and turns to the expansions here only
far out. Compiled code always uses them, each on the side where it converges fast (DLMF 8.7, 8.9 and
8.17). They give NaN if they have not converged, which takes a shape of many millions.
"""

import numpy as np
from scipy import special

from skbayes.model.special import (
    LOG_SQRT_2PI,
    everywhere,
    exp,
    log,
    log1p,
    portable,
    scaled_normal_tail,
    stirling_error,
    where,
)
from skbayes.support.types import Array, Numeric

STEP = 1e-6  # Of the finite difference in the log of a shape, whose derivative has no closed form.
_MAX_TERMS, _PRECISION, _SMALLEST = 20_000, 1e-15, 1e-250
_NEAR_ONE = 1e-6


@portable
def log_normal_tail(z: Numeric) -> Numeric:
    """log P(Z > z)."""
    scaled, exponent = scaled_normal_tail(abs(z)), 0.5 * z * z
    return where(z > 0, log(scaled) - exponent, log1p(-scaled * exp(-exponent)))


@portable
def log_gamma_weight(shape: Numeric, x: Numeric) -> Numeric:
    """The log density of the log of a gamma variable, at x."""
    rest = 0.5 * log(shape) - stirling_error(shape) - LOG_SQRT_2PI
    return shape * log(x / shape) + (shape - x) + rest


@portable
def log_lower_gamma(shape: Numeric, x: Numeric) -> Numeric:
    """The log of the lower tail, by its series."""
    term = total = 1.0 / shape + 0.0 * x
    for k in range(1, _MAX_TERMS):
        term = term * x / (shape + k)
        total = total + term
        if everywhere(np.logical_not(term > _PRECISION * total)):
            return log_gamma_weight(shape, x) + log(total)
    return np.nan * total


@portable
def log_upper_gamma(shape: Numeric, x: Numeric) -> Numeric:
    """The log of the upper tail, by its continued fraction."""
    total = rising = x + 1.0 - shape
    falling = 0.0 * total
    for k in range(1, _MAX_TERMS):
        above, below = k * (shape - k), x + 2.0 * k + 1.0 - shape
        rising, falling = below + above / rising, 1.0 / (below + above * falling)
        total = total * rising * falling
        if everywhere(np.logical_not(abs(rising * falling - 1.0) > _PRECISION)):
            return log_gamma_weight(shape, x) - log(total)
    return np.nan * total


@portable
def log_lower_beta(a: Numeric, b: Numeric, x: Numeric, rest: Numeric) -> Numeric:
    """The log of the lower tail, by its continued fraction. `rest` is 1 - x."""
    size = a + b
    total = rising = 1.0 + 0.0 * (size * x)
    falling = 0.0 * total
    for k in range(_MAX_TERMS):
        place = a + 2.0 * k
        odd = -(a + k) * (size + k) * x / (place * (place + 1.0))
        even = (k + 1.0) * (b - k - 1.0) * x / ((place + 1.0) * (place + 2.0))
        rising, falling = 1.0 + odd / rising, 1.0 / (1.0 + odd * falling)
        change = rising * falling
        rising, falling = 1.0 + even / rising, 1.0 / (1.0 + even * falling)
        change = change * rising * falling
        total = total * change
        if everywhere(np.logical_not(abs(change - 1.0) > 4 * _PRECISION)):
            weight = a * log(x * size / a) + b * log(rest * size / b) + 0.5 * log(b / a / size)
            errors = stirling_error(size) - stirling_error(a) - stirling_error(b)
            return weight + errors - LOG_SQRT_2PI - log(total)
    return np.nan * total


def log_gamma_tail(shape: Numeric, x: Numeric, side: Numeric) -> Array:
    """The log probability of a standard gamma variable above x if `side` is 1, or below if -1."""
    shape, x, side = np.broadcast_arrays(shape, x, side)
    found = np.empty(x.shape)
    for own, near, far in (
        (side > 0, special.gammaincc, log_upper_gamma),
        (side < 0, special.gammainc, log_lower_gamma),
    ):
        found[own] = _log_of(near(shape[own], x[own]), far, shape[own], x[own])
    return found


def beta_cdf(a: Numeric, b: Numeric, x: Numeric, rest: Numeric) -> Array:
    """The probability of a beta variable below x. `rest` is 1 - x, with the digits that x lacks."""
    found = np.asarray(special.betainc(a, b, x))
    if np.any(rest < _NEAR_ONE):  # The complement is far slower.
        a, b, rest = np.broadcast_arrays(a, b, rest)
        near = rest < _NEAR_ONE
        found[near] = special.betaincc(b[near], a[near], rest[near])
    return found


def log_beta_cdf(a: Numeric, b: Numeric, x: Numeric, rest: Numeric) -> Array:
    """The log of `beta_cdf`."""
    return _log_of(beta_cdf(a, b, x, rest), log_lower_beta, a, b, x, rest)


def _log_of(probability: Array, expansion: Numeric, *arguments: Numeric) -> Array:
    found = np.log(np.maximum(probability, _SMALLEST), out=np.empty(probability.shape))
    if (lost := probability < _SMALLEST).any():
        found[lost] = expansion(*(values[lost] for values in np.broadcast_arrays(*arguments)))
    return found
