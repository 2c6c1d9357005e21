"""Elementwise functions that NumPy runs on arrays and numba compiles for scalars.

The compiled sampler compiles whatever is marked `portable` as it stands, and replaces `exp`, `log`,
`log1p`, `where` and `everywhere` with its own, which vectorise.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from skbayes.support.types import Numeric

Function = TypeVar("Function", bound=Callable[..., Any])

LOG_SQRT_2PI = 0.9189385332046728
PORTABLE: list[Callable[..., Any]] = []


def portable(function: Function) -> Function:
    """Mark a function as callable from compiled code too."""
    PORTABLE.append(function)
    return function


def exp(x: Numeric) -> Numeric:
    """The exponential."""
    return np.exp(x)


def log(x: Numeric) -> Numeric:
    """The natural logarithm."""
    return np.log(x)


def where(condition: Numeric, if_true: Numeric, if_false: Numeric) -> Numeric:
    """A branch. Both sides are computed, and the one that is not chosen may be anything."""
    return np.where(condition, if_true, if_false)


def everywhere(condition: Numeric) -> bool:
    """Whether a condition holds for every entry, as when a loop may end."""
    return bool(np.all(condition))


def log1p(x: Numeric) -> Numeric:
    """log(1 + x)."""
    return np.log1p(x)


@portable
def softplus(x: Numeric) -> Numeric:
    """log(1 + exp(x)), without overflow."""
    size = abs(x)
    return log1p(exp(-size)) + 0.5 * (x + size)


@portable
def expit(x: Numeric) -> Numeric:
    """The derivative of `softplus`, with which it shares one exponential when compiled."""
    small = exp(-abs(x))
    return (small + (x > 0) * (1.0 - small)) / (1.0 + small)


@portable
def exponential_cdf(x: Numeric) -> Numeric:
    """1 - exp(-x), which keeps its digits for small x."""
    small = np.minimum(x, 1.0)
    return where(x < 2e-4, x * (1.0 - small * (1 / 2 - small / 6)), 1.0 - exp(-x))


def _tail_polynomial(t: Numeric) -> Numeric:
    z = 5.0 * (1.0 + t) / (1.0 - t)
    return (1.0 + z) * special.erfcx(z / np.sqrt(2)) / 2


_TAIL = tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(_tail_polynomial, 20)).tolist())


@portable
def _septet(t: Numeric, c: Any, rest: Numeric) -> Numeric:
    """Seven steps of Horner's rule, written out because a loop would keep rows from vectorising."""
    return c[0] + t * (
        c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * (c[5] + t * (c[6] + t * rest)))))
    )


@portable
def scaled_normal_tail(z: Numeric) -> Numeric:
    """P(Z > z) times exp(z**2 / 2), for z >= 0, to about 14 digits."""
    t = (z - 5.0) / (z + 5.0)
    return _septet(t, _TAIL[:7], _septet(t, _TAIL[7:14], _septet(t, _TAIL[14:], 0.0))) / (1.0 + z)


@portable
def stirling_error(x: Numeric) -> Numeric:
    """log Gamma(x) minus Stirling's formula.

    The asymptotic series is taken at x + 8, and carried back by the product of (x + k) / (x + 8)
    for k = 1 to 7, in which k is paired with 8 - k. No part overflows, however small x is.
    """
    r = 1.0 / (x + 8.0)
    s, base = r * r, x * r
    product = (base + 7.0 * s) * (base + 12.0 * s) * (base + 15.0 * s) * (1.0 - 4.0 * r)
    series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    return series + (x + 0.5) * log1p(8.0 / x) - 8.0 - log(product)


@portable
def stirling_error_derivative(x: Numeric) -> Numeric:
    """The derivative of `stirling_error`."""
    r = 1.0 / (x + 8.0)
    s, base = r * r, x * r
    rise = (8.0 - 14.0 * r) / (base + 7.0 * s) + (8.0 - 24.0 * r) / (base + 12.0 * s)
    rise = rise + (8.0 - 30.0 * r) / (base + 15.0 * s) + 4.0 / (1.0 - 4.0 * r)
    series = -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return series + log1p(8.0 / x) - (8.0 + 4.0 / x) * r - s * rise


def gamma_information(shape: Numeric) -> Numeric:
    """Within a few percent of ``shape**2 * trigamma(shape) - shape``."""
    return 0.5 + 1 / (2 + 6 * shape)


@portable
def log_rising(x: Numeric, n: Numeric) -> Numeric:
    """log(Gamma(x + n) / (Gamma(x) x^n)), accurate for huge x."""
    return (x + n - 0.5) * log1p(n / x) - n + stirling_error(x + n) - stirling_error(x)


@portable
def log_rising_derivative(x: Numeric, n: Numeric) -> Numeric:
    """The derivative of `log_rising` in x."""
    errors = stirling_error_derivative(x + n) - stirling_error_derivative(x)
    return log1p(n / x) - (x + n - 0.5) * n / (x * (x + n)) + errors
